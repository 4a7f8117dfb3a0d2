//! A X = B.

use magma_kernels::Sweeps;
use magma_macros::precisions;

use super::factor;
use crate::{
    BatchMut, BatchRef, Info, Pivots, Queue, Result, Scalar, Transpose,
    backend::Op,
    blas,
    matrix::{Failure, View},
    plan::{Plan, Routine},
    program::Program,
};

/// Overwrites `b` by the solution of op(A) X = B, from the results of [`getrf`](crate::getrf): LAPACK's `getrs`.
///
/// There is a factorization for each matrix of `b`, or one for all of them. As in LAPACK, the factors of a singular
/// matrix lead to a division by zero and no error: look at the factorization's `info`.
///
/// # Errors
/// `factors` is not square, the shapes disagree, or an argument belongs to another queue.
///
/// ```
/// use magma_core::{Batch, Device, Transpose, getrs};
///
/// let queue = Device::best()?.queue()?;
/// let lu = Batch::from_slice(&queue, &[1.0, 2.0, 3.0, 4.0], 2, 2, 1)?.lu(&queue)?;
/// let mut b = Batch::from_slice(&queue, &[3.0, 7.0, 1.0, 3.0], 2, 1, 2)?;
/// getrs(&queue, Transpose::Yes, lu.factors().as_ref(), lu.pivots(), b.as_mut())?;
/// assert_eq!(b.to_vec(&queue)?, [1.0, 1.0, 1.0, 0.0]);
/// # Ok::<(), magma_core::Error>(())
/// ```
#[precisions]
pub fn getrs<T: Scalar>(
    queue: &Queue,
    transpose: Transpose,
    factors: BatchRef<'_, T>,
    pivots: &Pivots,
    b: BatchMut<'_, T>,
) -> Result<()> {
    solve(queue, transpose, factors, pivots, None, b)
}

/// [`getrs`], with NaN for X where `info` is given and not 0.
pub(super) fn solve<T: Scalar>(
    queue: &Queue,
    transpose: Transpose,
    factors: BatchRef<'_, T>,
    pivots: &Pivots,
    info: Option<&Info>,
    b: BatchMut<'_, T>,
) -> Result<()> {
    let (factors, b) = (factors.square_on(queue, "factors")?, b.as_ref().on(queue, "b")?);
    let pivots = pivots.on(queue, factors)?.broadcast(b.count);
    let info = info.map(|info| info.on(queue, factors.count)).transpose()?;
    let factors = factors.broadcast(b.count);
    b.check_right_hand_sides(factors)?;
    // SAFETY: the shapes agree, the queue owns all of them, and `b` alone is written and is borrowed mutably.
    unsafe {
        Program::run(queue, T::PRECISION, |program| {
            write_getrs(program, transpose, factors, pivots, b);
            if let Some(info) = info {
                program.spoil_failed(b, info);
            }
        })
    }
}

/// Factors `a` as [`getrf`](crate::getrf) does, and overwrites `b` by the solution of A X = B: LAPACK's `gesv`.
///
/// Where `info` is not 0, X is NaN.
///
/// # Errors
/// `a` is not square, the shapes disagree, or an argument belongs to another queue.
///
/// ```
/// use magma_core::{Batch, Device, Info, Pivots, gesv};
///
/// let queue = Device::best()?.queue()?;
/// let mut a = Batch::from_slice(&queue, &[1.0, 2.0, 3.0, 4.0], 2, 2, 1)?;
/// let mut b = Batch::from_slice(&queue, &[4.0, 6.0], 2, 1, 1)?;
/// let (mut pivots, mut info) = (Pivots::new(&queue, 2, 2, 1)?, Info::new(&queue, 1)?);
/// gesv(&queue, a.as_mut(), &mut pivots, b.as_mut(), &mut info)?;
/// info.check(&queue)?;
/// assert_eq!(b.to_vec(&queue)?, [1.0, 1.0]);
/// # Ok::<(), magma_core::Error>(())
/// ```
#[precisions]
pub fn gesv<T: Scalar>(
    queue: &Queue,
    a: BatchMut<'_, T>,
    pivots: &mut Pivots,
    b: BatchMut<'_, T>,
    info: &mut Info,
) -> Result<()> {
    let (a, b) = (a.as_ref().square_on(queue, "a")?, b.as_ref().on(queue, "b")?);
    b.check_right_hand_sides(a)?;
    let (pivots, info) = (pivots.on(queue, a)?, info.output(queue, a.count, Failure::Singular)?);
    // SAFETY: the shapes agree, the queue owns all four, and each is borrowed mutably.
    unsafe { Program::run(queue, T::PRECISION, |program| write_gesv(program, a, pivots, b, info)) }
}

pub(crate) fn write_getrs(program: &mut Program, transpose: Transpose, factors: View, pivots: View, b: View) {
    let sweeps = if transpose == Transpose::No { Sweeps::LU } else { Sweeps::LU_TRANSPOSED };
    let plan = program.plan(Routine::Getrs, factors, b.columns);
    blas::substitute(program, transpose.of(factors), Some(pivots), b, sweeps, plan);
}

pub(crate) fn write_gesv(program: &mut Program, a: View, pivots: View, b: View, info: View) {
    match program.plan(Routine::Gesv, a, b.columns) {
        Plan::Composed => {
            factor::write(program, a, a, pivots, info);
            write_getrs(program, Transpose::No, a, pivots, b);
            program.spoil_failed(b, info);
        }
        plan => program.push(Op::FactorAndSolve { a, pivots, info, x: b, plan }),
    }
}
