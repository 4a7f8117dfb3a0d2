//! Left-looking Cholesky, for a matrix whose lanes have whole rows of L.

use std::ops::Range;

use super::{BlockedCholesky, factor::solve_below};
use crate::{
    backend::Part,
    blas::{self, Update},
    matrix::View,
    plan::{Plan, Routine},
    program::Program,
    schedule::{LargeSteps, Operands, Steps},
};

/// Its matrix is Lᵀ, so a panel is some rows of L. Applying it completes its columns of L in the later rows, from all the
/// columns before.
pub(crate) struct CholeskyByRows(Operands);

const SUBTRACT: Update = Update::subtraction(None);

impl LargeSteps for CholeskyByRows {
    const ROUTINE: Routine = Routine::Potrf;

    fn on(operands: Operands) -> Self {
        Self(operands)
    }

    fn shape(a: View, columns: Range<usize>) -> View {
        let square = columns.start..columns.end.min(a.rows);
        a.block(square.clone(), square).transpose()
    }

    fn factor_leaf(&self, program: &mut Program, panel: Range<usize>, plan: Plan) {
        let l = self.0.a.transpose().block(0..panel.end, 0..panel.end);
        let (left, diagonal) = (l.block(panel.clone(), 0..panel.start), l.block(panel.clone(), panel.clone()));
        blas::write_triangle(program, SUBTRACT, left, left.adjoint(), diagonal, Part::HermitianLower);
        BlockedCholesky::on(Operands { a: l, ..self.0 }).factor_leaf(program, panel, plan);
    }

    fn panel_rows(_: usize, panel: Range<usize>, _: usize) -> Range<usize> {
        0..panel.end
    }
}

impl Steps for CholeskyByRows {
    fn factor_panel(&self, program: &mut Program, panel: Range<usize>) {
        let plan = program.leaf_plan(Routine::Potrf, Self::shape(self.0.a, panel.clone()), 0);
        self.factor_leaf(program, panel, plan);
    }

    fn apply_panel(&self, program: &mut Program, panel: Range<usize>, rows: Range<usize>) {
        let (own, later) = (self.0.panels.transpose().row_range(panel.clone()), self.0.a.transpose().row_range(rows));
        let (before, l21) = (0..panel.start, later.column_range(panel.clone()));
        SUBTRACT.write(program, later.column_range(before.clone()), own.column_range(before).adjoint(), l21, Part::All);
        solve_below(program, own.column_range(panel), l21);
    }
}
