//! A⁻¹.

use std::ops::Range;

use magma_kernels::{Diagonal, Sweeps};
use magma_macros::precisions;

use super::factor;
use crate::{
    BatchMut, BatchRef, Determinants, Info, Pivots, Queue, Result, Scalar,
    backend::{DeterminantViews, Filling, Op, Part},
    blas,
    error::require,
    matrix::{Failure, View, parts},
    plan::{Plan, Problem, Routine},
    program::Program,
};

/// Writes A⁻¹ to `inverse` from the factors and pivots of [`getrf`](crate::getrf): LAPACK's `getri`, out of place.
///
/// As in LAPACK, it is X A - I that is small, and `info` becomes the first column where U's diagonal is zero, from 1,
/// or 0. Where it is not 0, the inverse is NaN.
///
/// # Errors
/// `factors` is not square, the shapes disagree, or an argument belongs to another queue.
///
/// ```
/// use magma_core::{Batch, Device, Info, getri};
///
/// let queue = Device::best()?.queue()?;
/// let lu = Batch::from_slice(&queue, &[1.0, 2.0, 3.0, 4.0], 2, 2, 1)?.lu(&queue)?;
/// let (mut inverse, mut info) = (Batch::zeros(&queue, 2, 2, 1)?, Info::new(&queue, 1)?);
/// getri(&queue, lu.factors().as_ref(), lu.pivots(), inverse.as_mut(), &mut info)?;
/// assert_eq!(inverse.to_vec(&queue)?, [-2.0, 1.0, 1.5, -0.5]);
/// # Ok::<(), magma_core::Error>(())
/// ```
#[precisions]
pub fn getri<T: Scalar>(
    queue: &Queue,
    factors: BatchRef<'_, T>,
    pivots: &Pivots,
    inverse: BatchMut<'_, T>,
    info: &mut Info,
) -> Result<()> {
    let factors = factors.square_on(queue, "factors")?;
    let (pivots, inverse) = (pivots.on(queue, factors)?, output(queue, factors, inverse)?);
    let info = info.output(queue, factors.count, Failure::Singular)?;
    // SAFETY: the shapes agree, the queue owns all four, and the two that are written are borrowed mutably.
    unsafe { Program::run(queue, T::PRECISION, |program| write_getri(program, factors, pivots, inverse, info)) }
}

/// Writes A⁻¹ to `inverse` straight from `a`, and det A to `determinants` if they are given.
///
/// `a` serves as workspace, so what it holds afterwards is unspecified; [`Batch::inverse`](crate::Batch::inverse)
/// keeps it. `info` is that of [`getrf`](crate::getrf), and where it is not 0, the inverse is NaN.
///
/// # Errors
/// `a` is not square, the shapes disagree, an argument belongs to another queue, or the pivots find no memory.
///
/// ```
/// use magma_core::{Batch, Device, Info, invert};
///
/// let queue = Device::best()?.queue()?;
/// let mut a = Batch::from_slice(&queue, &[1.0, 2.0, 3.0, 4.0], 2, 2, 1)?;
/// let (mut inverse, mut info) = (Batch::zeros(&queue, 2, 2, 1)?, Info::new(&queue, 1)?);
/// invert(&queue, a.as_mut(), inverse.as_mut(), None, &mut info)?;
/// assert_eq!(inverse.to_vec(&queue)?, [-2.0, 1.0, 1.5, -0.5]);
/// # Ok::<(), magma_core::Error>(())
/// ```
#[precisions]
pub fn invert<T: Scalar>(
    queue: &Queue,
    a: BatchMut<'_, T>,
    inverse: BatchMut<'_, T>,
    determinants: Option<&mut Determinants<T>>,
    info: &mut Info,
) -> Result<()> {
    let a = a.as_ref().square_on(queue, "a")?;
    let inverse = output(queue, a, inverse)?;
    let determinants = determinants.map(|determinants| determinants.on(queue, a.count)).transpose()?;
    let plan = plan::<T>(queue, a);
    let factored = a.matrices(0..if plan == Plan::Composed { a.count } else { 0 });
    // SAFETY: the factorization writes the pivots before they are read, and they are freed in the queue's order. The
    // shapes agree, the queue owns all of them, and each is borrowed mutably.
    unsafe {
        let workspace = Pivots::uninitialised(queue, factored)?;
        let info = info.output(queue, a.count, Failure::Singular)?;
        let lu = Factorization { factors: a, pivots: workspace.on(queue, factored)?, info, determinants };
        Program::run(queue, T::PRECISION, |program| write_inverse(program, plan, a, lu, inverse))
    }
}

/// The plan for inverting `a`, on which the workspace depends.
pub(super) fn plan<T: Scalar>(queue: &Queue, a: View) -> Plan {
    queue.planner().choose(&Problem::square(Routine::Inverse, T::PRECISION, a.rows, a.count)).plan
}

fn output<T: Scalar>(queue: &Queue, a: View, inverse: BatchMut<'_, T>) -> Result<View> {
    let inverse = inverse.as_ref().square_on(queue, "inverse")?;
    require!(
        (inverse.rows, inverse.count) == (a.rows, a.count),
        "`inverse` has {} matrices of order {}, but it must have {} of order {}",
        inverse.count,
        inverse.rows,
        a.count,
        a.rows
    );
    Ok(inverse)
}

pub(crate) fn write_getri(program: &mut Program, factors: View, pivots: View, inverse: View, info: View) {
    program.find_zero_on_diagonal(factors, info);
    write_from_factors(program, factors, pivots, inverse, info);
}

/// [`write_getri`] where `info` is known.
pub(super) fn write_from_factors(program: &mut Program, factors: View, pivots: View, inverse: View, info: View) {
    // Solving Aᵀ Xᵀ = I makes X A - I small, as LAPACK does, and leaves the identity unpermuted, with zeros to skip.
    let sweeps = Sweeps { identity: true, ..Sweeps::LU_TRANSPOSED };
    let plan = program.plan(Routine::Getri, factors, 0);
    blas::substitute(program, factors.transpose(), Some(pivots), inverse.transpose(), sweeps, plan);
    program.spoil_failed(inverse, info);
}

/// The same solve, over the factors themselves, by blocks of `width`. `workspace` has 2 n `width` contiguous elements
/// for each matrix.
pub(super) fn write_in_place(program: &mut Program, lu: Factorization, workspace: View, width: usize) {
    let Factorization { factors, pivots, info, .. } = lu;
    let (t, n) = (factors.transpose(), factors.rows);
    // The halves of the workspace as matrices in the order of `t`, which makes the copies plain.
    let half = |index: usize, rows, columns| View {
        rows,
        columns,
        order: t.order,
        ld: t.order.minor_major(rows, columns).0,
        ..workspace.row_range(index * n * width..(index + 1) * n * width)
    };
    let (tall, wide, diagonals) = (half(0, n, width), half(0, width, n), half(1, n, width));
    let blocks = parts(n, width);
    let saved_diagonal = |block: &Range<usize>| diagonals.block(block.clone(), 0..block.len());
    // A block column of the lower triangle's inverse depends on no column to its left.
    for block in blocks.clone() {
        let (below, x) = (block.start..n, tall.block(block.start..n, 0..block.len()));
        program.push(Op::copy(t.block(block.clone(), block.clone()), saved_diagonal(&block)));
        program.push(Op::Fill { to: x, part: Part::All, with: Filling::IDENTITY });
        blas::solve_triangle(program, t.block(below.clone(), below.clone()), x, Sweeps::lower(Diagonal::Stored));
        program.push(Op::copy(x, t.block(below, block)));
    }
    // Each block row of the upper triangle moves aside, and makes way for the solution.
    for block in blocks.rev() {
        let (upper, x) = (t.block(block.clone(), block.end..n), t.row_range(block.clone()));
        let moved = wide.block(0..block.len(), block.end..n);
        program.push(Op::copy(upper, moved));
        program.push(Op::Fill { to: upper, part: Part::All, with: Filling::ZERO });
        blas::subtract_product(program, moved, t.row_range(block.end..n), x, Plan::NEVER_STREAMED);
        blas::solve_triangle(program, saved_diagonal(&block), x, Sweeps::upper(Diagonal::Unit));
    }
    program.push(Op::SwapRows { a: t, pivots, first: 0, reverse: true });
    program.spoil_failed(factors, info);
}

/// Where `getrf` and the determinants go for an inverse.
#[derive(Clone, Copy)]
pub(crate) struct Factorization {
    /// It may be the source.
    pub factors: View,
    pub pivots: View,
    pub info: View,
    pub determinants: Option<DeterminantViews>,
}

impl Factorization {
    pub(super) fn write(self, program: &mut Program, source: View) {
        let Self { factors, pivots, info, determinants } = self;
        factor::write(program, source, factors, pivots, info);
        if determinants.is_some() {
            program.push(Op::ScanDiagonal { factors, pivots: Some(pivots), determinants, info: None });
        }
    }
}

/// A fused `plan` touches neither factors nor pivots.
pub(crate) fn write_inverse(program: &mut Program, plan: Plan, source: View, lu: Factorization, inverse: View) {
    let Factorization { factors, pivots, info, determinants } = lu;
    if plan != Plan::Composed {
        return program.push(Op::Invert { source, inverse, info, determinants, plan });
    }
    lu.write(program, source);
    write_from_factors(program, factors, pivots, inverse, info);
}
