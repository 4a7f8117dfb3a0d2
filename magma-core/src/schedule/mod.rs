//! The order of a blocked factorization's steps, written once for every decomposition.

use std::ops::Range;

use crate::program::Program;

/// A blocked factorization of a batch. Ranges are columns.
pub(crate) trait Steps {
    /// Factors `panel`, to which all earlier panels have been applied.
    fn factor_panel(&self, program: &mut Program, panel: Range<usize>);

    /// Applies the factored `panel` to `columns` on its right.
    fn apply_panel(&self, program: &mut Program, panel: Range<usize>, columns: Range<usize>);

    /// Completes `panel`, once the panels in `later` have been factored.
    fn finish(&self, program: &mut Program, panel: Range<usize>, later: Range<usize>);
}

/// Factors the first `rank` of `columns` columns, `block` at a time, and applies each panel to all on its right.
pub(crate) fn right_looking(program: &mut Program, steps: &impl Steps, rank: usize, columns: usize, block: usize) {
    // The odd columns go first, so that what is left of a square matrix fills whole warps and whole tiles of gemm.
    let ends = (0..rank.div_ceil(block)).rev().map(|later| rank - later * block);
    let panels = ends.map(|end| end.saturating_sub(block)..end);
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
