//! The order of a blocked factorization's steps, written once for every decomposition.

use std::ops::Range;

use crate::program::Program;

/// A blocked factorization of a batch. Ranges are columns.
pub(crate) trait Steps {
    /// Whether the columns that do not fill a panel go first, so that what is left of a square matrix fills whole warps
    /// and whole tiles of gemm. Otherwise they go last.
    const ODD_COLUMNS_FIRST: bool;

    /// Factors `panel`, to which all earlier panels have been applied.
    fn factor_panel(&self, program: &mut Program, panel: Range<usize>);

    /// Applies the factored `panel` to `columns` on its right.
    fn apply_panel(&self, program: &mut Program, panel: Range<usize>, columns: Range<usize>);

    /// Completes a panel, once the later ones have been factored.
    fn finish(&self, _program: &mut Program, _panel: Range<usize>, _later: Range<usize>) {}
}

/// Factors the first `rank` of `columns` columns, `block` at a time, and applies each panel to all on its right.
pub(crate) fn right_looking<S: Steps>(program: &mut Program, steps: &S, rank: usize, columns: usize, block: usize) {
    let first_end = if S::ODD_COLUMNS_FIRST { rank.saturating_sub(1) % block + 1 } else { block };
    let ends = (0..rank.div_ceil(block)).map(|earlier| first_end + earlier * block);
    let panels = ends.map(|end| end.saturating_sub(block)..end.min(rank));
    for panel in panels.clone() {
        steps.factor_panel(program, panel.clone());
        steps.apply_panel(program, panel.clone(), panel.end..columns);
    }
    for panel in panels {
        steps.finish(program, panel.clone(), panel.end..rank);
    }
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
