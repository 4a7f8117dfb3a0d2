//! A⁻¹.

use magma_kernels::Sweeps;
use magma_macros::precisions;

use super::factor;
use crate::{
    BatchMut, BatchRef, Determinants, Info, Pivots, Queue, Result, Scalar,
    backend::{DeterminantViews, Filling, Op},
    blas,
    error::require,
    matrix::View,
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
    let info = info.on(queue, factors.count)?;
    // SAFETY: the shapes agree, the queue owns all four, and the two that are written are borrowed mutably.
    unsafe {
        Program::run(queue, T::PRECISION, |program| {
            program.push(Op::ScanDiagonal { factors, pivots, determinants: None, info: Some(info) });
            write_getri(program, factors, pivots, inverse);
            program.push(Op::Fill { to: inverse, with: Filling::NanWhereFailed { info } });
        })
    }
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
    let (inverse, info) = (output(queue, a, inverse)?, info.on(queue, a.count)?);
    let determinants = determinants.map(|determinants| determinants.on(queue, a.count)).transpose()?;
    let factored = a.matrices(0..if is_fused::<T>(queue, a) { 0 } else { a.count });
    // SAFETY: the factorization writes the pivots before they are read, and they are freed in the queue's order. The
    // shapes agree, the queue owns all of them, and each is borrowed mutably.
    unsafe {
        let workspace = Pivots::uninitialised(queue, factored)?;
        let pivots = workspace.on(queue, factored)?;
        Program::run(queue, T::PRECISION, |program| write_inverse(program, a, a, pivots, inverse, info, determinants))
    }
}

/// Whether one kernel inverts the matrices `a`, without storing their factors.
pub(super) fn is_fused<T: Scalar>(queue: &Queue, a: View) -> bool {
    queue.plan(&Problem::square(Routine::Inverse, T::PRECISION, a.rows, a.count)).0 != Plan::Composed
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

pub(crate) fn write_getri(program: &mut Program, factors: View, pivots: View, inverse: View) {
    // Solving Aᵀ Xᵀ = I makes X A - I small, as LAPACK does, and leaves the identity unpermuted, with zeros to skip.
    let sweeps = Sweeps { identity: true, ..Sweeps::LU_TRANSPOSED };
    let plan = program.plan(Routine::Getri, factors, 0);
    blas::substitute(program, factors.transpose(), Some(pivots), inverse.transpose(), sweeps, plan);
}

/// `factors`, which may be `source`, and `pivots` are workspace that a fused plan does not touch.
pub(crate) fn write_inverse(
    program: &mut Program,
    source: View,
    factors: View,
    pivots: View,
    inverse: View,
    info: View,
    determinants: Option<DeterminantViews>,
) {
    match program.plan(Routine::Inverse, source, 0) {
        Plan::Composed => write_composed(program, source, factors, pivots, inverse, info, determinants),
        plan => program.push(Op::Invert { source, inverse, info, determinants, plan }),
    }
}

pub(super) fn write_composed(
    program: &mut Program,
    source: View,
    factors: View,
    pivots: View,
    inverse: View,
    info: View,
    determinants: Option<DeterminantViews>,
) {
    factor::write(program, source, factors, pivots, info);
    if determinants.is_some() {
        program.push(Op::ScanDiagonal { factors, pivots, determinants, info: None });
    }
    write_getri(program, factors, pivots, inverse);
    program.push(Op::Fill { to: inverse, with: Filling::NanWhereFailed { info } });
}
