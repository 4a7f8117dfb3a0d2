//! A X = B.

use magma_kernels::Sweeps;
use magma_macros::precisions;

use super::write_potrf;
use crate::{
    BatchMut, BatchRef, Info, Queue, Result, Scalar, Uplo,
    backend::Op,
    blas,
    matrix::{Failure, View},
    plan::{Plan, Routine},
    program::Program,
};

/// Solves with the factors of [`potrf`](crate::potrf), and overwrites `b` by X: LAPACK's `potrs`.
///
/// There is a factorization for each matrix of `b`, or one for all of them. As in LAPACK, X means nothing where the
/// factorization failed: look at its `info`.
///
/// # Errors
/// `factors` is not square, the shapes disagree, or an argument belongs to another queue.
///
/// ```
/// use magma_core::{Batch, Device, Uplo, potrs};
///
/// let queue = Device::best()?.queue()?;
/// let factors = Batch::from_slice(&queue, &[2.0, 1.0, 0.0, 4.0], 2, 2, 1)?;
/// let mut b = Batch::from_slice(&queue, &[6.0, 19.0, 4.0, 2.0], 2, 1, 2)?;
/// potrs(&queue, Uplo::Lower, factors.as_ref(), b.as_mut())?;
/// assert_eq!(b.to_vec(&queue)?, [1.0, 1.0, 1.0, 0.0]);
/// # Ok::<(), magma_core::Error>(())
/// ```
#[precisions]
pub fn potrs<T: Scalar>(queue: &Queue, uplo: Uplo, factors: BatchRef<'_, T>, b: BatchMut<'_, T>) -> Result<()> {
    solve_with_factors(queue, uplo, factors, None, b)
}

/// [`potrs`], with NaN for X where `info` is given and not 0.
pub(super) fn solve_with_factors<T: Scalar>(
    queue: &Queue,
    uplo: Uplo,
    factors: BatchRef<'_, T>,
    info: Option<&Info>,
    b: BatchMut<'_, T>,
) -> Result<()> {
    let (factors, b) = (factors.square_on(queue, "factors")?, b.as_ref().on(queue, "b")?);
    let info = info.map(|info| info.on(queue, factors.count)).transpose()?;
    let factors = factors.broadcast(b.count);
    b.check_right_hand_sides(factors)?;
    // SAFETY: the shapes agree, the queue owns all of them, and `b` alone is written and is borrowed mutably.
    unsafe {
        Program::run(queue, T::PRECISION, |program| {
            write_potrs(program, uplo, factors, b);
            if let Some(info) = info {
                program.spoil_failed(b, info);
            }
        })
    }
}

/// Factors `a` as [`potrf`](crate::potrf) does, and overwrites `b` by the solution of A X = B: LAPACK's `posv`.
///
/// Where `info` is not 0, X is NaN.
///
/// # Errors
/// `a` is not square, the shapes disagree, or an argument belongs to another queue.
///
/// ```
/// use magma_core::{Batch, Device, Info, Uplo, posv};
///
/// let queue = Device::best()?.queue()?;
/// let mut a = Batch::from_slice(&queue, &[4.0, 2.0, 2.0, 17.0], 2, 2, 1)?;
/// let mut b = Batch::from_slice(&queue, &[6.0, 19.0], 2, 1, 1)?;
/// let mut info = Info::new(&queue, 1)?;
/// posv(&queue, Uplo::Upper, a.as_mut(), b.as_mut(), &mut info)?;
/// info.check(&queue)?;
/// assert_eq!(b.to_vec(&queue)?, [1.0, 1.0]);
/// # Ok::<(), magma_core::Error>(())
/// ```
#[precisions]
pub fn posv<T: Scalar>(
    queue: &Queue,
    uplo: Uplo,
    a: BatchMut<'_, T>,
    b: BatchMut<'_, T>,
    info: &mut Info,
) -> Result<()> {
    let (a, b) = (a.as_ref().square_on(queue, "a")?, b.as_ref().on(queue, "b")?);
    b.check_right_hand_sides(a)?;
    let info = info.output(queue, a.count, Failure::NotPositiveDefinite)?;
    // SAFETY: the shapes agree, the queue owns all three, and each is borrowed mutably.
    unsafe { Program::run(queue, T::PRECISION, |program| write_posv(program, uplo, a, b, info)) }
}

pub(crate) fn write_potrs(program: &mut Program, uplo: Uplo, factors: View, b: View) {
    let l = if uplo == Uplo::Lower { factors } else { factors.adjoint() };
    let plan = program.plan(Routine::Potrs, l, b.columns);
    blas::substitute(program, l, None, b, Sweeps::CHOLESKY, plan);
}

pub(crate) fn write_posv(program: &mut Program, uplo: Uplo, a: View, b: View, info: View) {
    let (l, plan) = (uplo.as_lower(a), program.plan(Routine::Posv, a, b.columns));
    if plan == Plan::Composed || b.is_empty() {
        write_potrf(program, l, l, info);
        write_potrs(program, uplo, a, b);
        program.spoil_failed(b, info);
    } else {
        let x_conjugate = uplo == Uplo::Upper;
        program.push(Op::Cholesky { source: l, factors: l, info, first: 0, x: Some(b), x_conjugate, plan });
    }
}
