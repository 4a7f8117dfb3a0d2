//! P A = L U.

use std::ops::Range;

use magma_kernels::{Diagonal, Sweeps};
use magma_macros::precisions;

use crate::{
    BatchMut, Info, Pivots, Queue, Result, Scalar,
    backend::Op,
    blas,
    matrix::{Failure, View},
    plan::{Plan, Routine},
    program::Program,
    schedule::{self, Steps},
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
    let steps = |leaf, streams_from| BlockedLu { a: factors, pivots, info, leaf, streams_from };
    if let Plan::Blocked { block, leaf, streams_from } = plan {
        return schedule::right_looking(program, &steps(leaf, streams_from), pivots.rows, factors.columns, block);
    }
    // `Plan::Bordered`: two panels, of which the second does all the work between them.
    let first = Plan::border(factors.rows);
    steps(first, Plan::NEVER_STREAMED).factor_panel(program, 0..first);
    let rest = first..factors.rows;
    let a = factors.block(rest.clone(), rest.clone());
    program.push(Op::Factor { source: a, factors: a, pivots: pivots.row_range(rest), info, first, plan });
}

struct BlockedLu {
    a: View,
    pivots: View,
    info: View,
    leaf: usize,
    streams_from: usize,
}

impl BlockedLu {
    /// Applies the row swaps of `steps` to `columns`.
    fn swap_rows(&self, program: &mut Program, steps: Range<usize>, columns: Range<usize>) {
        let (a, first) = (self.a.block(steps.start..self.a.rows, columns), steps.start);
        program.push(Op::SwapRows { a, pivots: self.pivots.row_range(steps), first, reverse: false });
    }
}

impl Steps for BlockedLu {
    const ODD_COLUMNS_FIRST: bool = true;

    /// A wide panel is the same three steps on its two halves.
    fn factor_panel(&self, program: &mut Program, panel: Range<usize>) {
        if panel.len() <= self.leaf {
            let (a, first) = (self.a.block(panel.start..self.a.rows, panel.clone()), panel.start);
            let (pivots, plan) = (self.pivots.row_range(panel), program.leaf_plan(Routine::Getrf, a, 0));
            return program.push(Op::Factor { source: a, factors: a, pivots, info: self.info, first, plan });
        }
        let (left, right) = schedule::halves(panel, self.leaf);
        self.factor_panel(program, left.clone());
        self.apply_panel(program, left.clone(), right.clone());
        self.factor_panel(program, right.clone());
        self.finish(program, left, right);
    }

    fn apply_panel(&self, program: &mut Program, panel: Range<usize>, columns: Range<usize>) {
        let (below, u12) = (panel.end..self.a.rows, self.a.block(panel.clone(), columns.clone()));
        let (l21, a22) = (self.a.block(below.clone(), panel.clone()), self.a.block(below, columns.clone()));
        let l11 = self.a.block(panel.clone(), panel.clone());
        self.swap_rows(program, panel, columns);
        if l11.rows > 1 {
            blas::solve_triangle(program, l11, u12, Sweeps::lower(Diagonal::Unit));
        }
        blas::subtract_product(program, l21, u12, a22, self.streams_from);
    }

    fn finish(&self, program: &mut Program, panel: Range<usize>, later: Range<usize>) {
        self.swap_rows(program, later, panel);
    }
}
