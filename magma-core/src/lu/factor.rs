//! P A = L U.

use std::ops::Range;

use magma_kernels::{Diagonal, Sweeps};
use magma_macros::precisions;

use crate::{
    BatchMut, Info, Order, Pivots, Queue, Result, Scalar,
    backend::{Op, Part},
    blas::{self, Update},
    matrix::{Failure, View},
    plan::{Plan, Routine},
    program::Program,
    schedule::{self, LargeSteps, Operands, Steps},
};

/// Factors each m × n matrix as P A = L U, with partial pivoting: LAPACK's `getrf`.
///
/// `a` is overwritten by U and by L without its unit diagonal. Each pivot is the first entry of largest |re| + |im|.
/// `info` becomes the first column whose pivot is exactly zero, from 1, or 0; the factorization carries on past it.
///
/// # Errors
/// `pivots` or `info` is for another shape, or an argument belongs to another queue.
///
/// ```
/// use magma_core::{Batch, Device, Info, Pivots, getrf};
///
/// let queue = Device::best()?.queue()?;
/// let mut a = Batch::from_slice(&queue, &[1.0, 2.0, 3.0, 4.0], 2, 2, 1)?;
/// let (mut pivots, mut info) = (Pivots::new(&queue, 2, 2, 1)?, Info::new(&queue, 1)?);
/// getrf(&queue, a.as_mut(), &mut pivots, &mut info)?;
/// assert_eq!(a.to_vec(&queue)?, [2.0, 0.5, 4.0, 1.0]);
/// assert_eq!(pivots.to_vec(&queue)?, [2, 2]);
/// # Ok::<(), magma_core::Error>(())
/// ```
#[precisions]
pub fn getrf<T: Scalar>(queue: &Queue, a: BatchMut<'_, T>, pivots: &mut Pivots, info: &mut Info) -> Result<()> {
    let a = a.as_ref().on(queue, "a")?;
    let (pivots, info) = (pivots.on(queue, a)?, info.output(queue, a.count, Failure::Singular)?);
    // SAFETY: the shapes agree, the queue owns all three, and each is borrowed mutably.
    unsafe { Program::run(queue, T::PRECISION, |program| write(program, a, a, pivots, info)) }
}

/// Factors `source` into `factors`, which may be the same view.
pub(crate) fn write(program: &mut Program, source: View, factors: View, pivots: View, info: View) {
    if factors.is_empty() {
        return program.find_zero_on_diagonal(factors, info);
    }
    let plan = program.plan(Routine::Getrf, factors, 0);
    if plan.is_leaf() {
        return program.push(Op::Factor { source, factors, pivots, info, first: 0, plan });
    }
    if source != factors {
        program.push(Op::copy(source, factors));
    }
    let operands = |a| Operands::new(a, Some(pivots), Some(info));
    let (n, suits_rows) = (factors.columns, factors.order == Order::ColumnMajor && program.is_on_gpu());
    if matches!(plan, Plan::Large { by_rows: true, .. }) && suits_rows && factors.rows == n {
        program.push(Op::Mirror { a: factors });
        schedule::factor::<BlockedLu>(program, operands(factors.transpose()), 0..n, plan);
        return program.push(Op::Mirror { a: factors });
    }
    if plan.is_for_large() {
        return schedule::factor::<BlockedLu>(program, operands(factors), 0..n, plan);
    }
    let large = BlockedLu::on(operands(factors));
    let steps = |border, leaf, streams_from| BlockedLu { border, leaf, streams_from: Some(streams_from), ..large };
    let rank = pivots.rows;
    if let Plan::Blocked { block, leaf, streams_from } = plan {
        let border = Some(rank % block).filter(|&odd| odd <= Plan::MAX_BORDER && rank > block).unwrap_or(0);
        return schedule::right_looking(program, &steps(border, leaf, streams_from), rank, factors.columns, block);
    }
    let steps = steps(Plan::border(rank), rank, Plan::NEVER_STREAMED);
    steps.factor_planned_leaf(program, 0..steps.border);
    steps.factor_leaf(program, steps.border..rank, plan);
}

pub(crate) struct BlockedLu {
    a: View,
    panels: View,
    pivots: View,
    info: View,
    /// The few columns that do not fill a panel. They join the first, which spares a pass over the whole matrix.
    border: usize,
    leaf: usize,
    streams_from: Option<usize>,
}

impl BlockedLu {
    fn panel(&self, columns: Range<usize>) -> View {
        self.a.block(columns.start..self.a.rows, columns)
    }

    /// Factors `columns` in the planner's one kernel.
    fn factor_planned_leaf(&self, program: &mut Program, columns: Range<usize>) {
        self.factor_leaf(program, columns.clone(), program.leaf_plan(Routine::Getrf, self.panel(columns), 0));
    }

    /// Applies the row swaps of `steps` to `columns`.
    fn swap_rows(&self, program: &mut Program, steps: Range<usize>, columns: Range<usize>) {
        let (a, first) = (self.a.block(steps.start..self.a.rows, columns), steps.start);
        program.push(Op::SwapRows { a, pivots: self.pivots.row_range(steps), first, reverse: false });
    }
}

impl Steps for BlockedLu {
    fn first_width(&self, rank: usize, block: usize) -> usize {
        if self.border > 0 { self.border + block } else { schedule::odd_columns(rank, block) }
    }

    /// A wide panel is the same three steps on its two halves.
    fn factor_panel(&self, program: &mut Program, panel: Range<usize>) {
        let past_border =
            if panel.start == 0 && panel.end > self.border { self.border..panel.end } else { panel.clone() };
        let middle = if past_border.len() > self.leaf {
            schedule::halves(past_border, self.leaf).0.end
        } else if past_border == panel {
            return self.factor_planned_leaf(program, panel);
        } else if let Plan::Tiled(shape) = program.leaf_plan(Routine::Getrf, self.panel(past_border.clone()), 0) {
            self.factor_planned_leaf(program, 0..self.border);
            return self.factor_leaf(program, past_border, Plan::Bordered(shape));
        } else {
            self.border
        };
        let (left, right) = (panel.start..middle, middle..panel.end);
        self.factor_panel(program, left.clone());
        self.apply_panel(program, left.clone(), right.clone());
        self.factor_panel(program, right.clone());
        self.finish(program, left, right);
    }

    fn apply_panel(&self, program: &mut Program, panel: Range<usize>, columns: Range<usize>) {
        let (below, u12) = (panel.end..self.a.rows, self.a.block(panel.clone(), columns.clone()));
        let (l21, a22) = (self.panels.block(below.clone(), panel.clone()), self.a.block(below, columns.clone()));
        let l11 = self.panels.block(panel.clone(), panel.clone());
        self.swap_rows(program, panel, columns);
        if l11.rows > 1 {
            blas::solve_triangle(program, l11, u12, Sweeps::lower(Diagonal::Unit));
        }
        Update::subtraction(self.streams_from).write(program, l21, u12, a22, Part::All);
    }

    fn finish(&self, program: &mut Program, panel: Range<usize>, later: Range<usize>) {
        self.swap_rows(program, later, panel);
    }
}

impl LargeSteps for BlockedLu {
    const ROUTINE: Routine = Routine::Getrf;

    fn on(Operands { a, panels, records, info, .. }: Operands) -> Self {
        Self { a, panels, pivots: records, info, border: 0, leaf: usize::MAX, streams_from: None }
    }

    fn factor_leaf(&self, program: &mut Program, panel: Range<usize>, plan: Plan) {
        let (a, first, pivots) = (self.panel(panel.clone()), panel.start, self.pivots.row_range(panel));
        program.push(Op::Factor { source: a, factors: a, pivots, info: self.info, first, plan });
    }

    fn rows(m: usize, columns: Range<usize>) -> (Range<usize>, usize) {
        (0..m, columns.end.min(m))
    }
}
