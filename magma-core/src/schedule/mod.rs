//! The order of a blocked factorization's steps, written once for every decomposition.

mod dealt;
mod lanes;
pub(crate) mod large;
pub(crate) mod slabs;
pub(crate) mod sweeps;
mod timeline;

use std::{iter::once, ops::Range};

pub(crate) use dealt::{Dealt, share};
pub(crate) use lanes::{Lanes, Store};
pub(crate) use large::{LargeSteps, Operands, factor};
pub(crate) use timeline::Space;

use crate::program::Program;

/// A blocked factorization of a batch. Ranges are columns.
pub(crate) trait Steps {
    /// The width of the first of the panels that share `rank` columns. The others have `block`, or what is left.
    fn first_width(&self, _rank: usize, block: usize) -> usize {
        block
    }

    /// Factors `panel`, to which all earlier panels have been applied.
    fn factor_panel(&self, program: &mut Program, panel: Range<usize>);

    /// Applies the factored `panel` to `columns` on its right.
    fn apply_panel(&self, program: &mut Program, panel: Range<usize>, columns: Range<usize>);

    /// Completes a panel, once the later ones have been factored.
    fn finish(&self, _program: &mut Program, _panel: Range<usize>, _later: Range<usize>) {}
}

/// Factors the first `rank` of `columns` columns, `block` at a time, and applies each panel to all on its right.
pub(crate) fn right_looking(program: &mut Program, steps: &impl Steps, rank: usize, columns: usize, block: usize) {
    let first = steps.first_width(rank, block).min(rank);
    let panels =
        once(0..first).chain((first..rank).step_by(block).map(|start| start..rank.min(start.saturating_add(block))));
    for panel in panels.clone() {
        steps.factor_panel(program, panel.clone());
        steps.apply_panel(program, panel.clone(), panel.end..columns);
    }
    for panel in panels {
        steps.finish(program, panel.clone(), panel.end..rank);
    }
}

/// The width of a first panel after which all are whole, so that what is left of a square matrix fills whole warps and
/// whole tiles of gemm.
pub(crate) fn odd_columns(rank: usize, block: usize) -> usize {
    rank.saturating_sub(1) % block + 1
}

/// Where a recursion splits `len > leaf`: near the middle, with whole leaves in the first part.
pub(crate) fn split(len: usize, leaf: usize) -> usize {
    len.div_ceil(leaf) / 2 * leaf
}

/// The halves of at least two `columns`: as [`split`] has them or, within a leaf, with a power of two first.
pub(crate) fn halves(columns: Range<usize>, leaf: usize) -> (Range<usize>, Range<usize>) {
    let len = columns.len();
    assert!(len > 1, "one column always has a kernel");
    let middle = columns.start + if len > leaf { split(len, leaf) } else { len.next_power_of_two() / 2 };
    (columns.start..middle, middle..columns.end)
}
