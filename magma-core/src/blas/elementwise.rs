//! Copying, filling and adding matrices.

use magma_macros::precisions;

use crate::{
    BatchMut, BatchRef, Queue, Result, Scalar, Transpose, Uplo,
    backend::{Filling, Op, Part},
    c64,
    program::Program,
    scalar::widen,
};

/// Copies a triangle of `a` to `b`, or all of it without a `part`: LAPACK's `lacpy`.
///
/// The two may differ in order. `a` has a matrix for every matrix of `b`, or one for all of them.
///
/// # Errors
/// The shapes disagree, or an argument belongs to another queue.
///
/// ```
/// use magma_core::{Batch, Device, Uplo, lacpy};
///
/// let queue = Device::best()?.queue()?;
/// let a = Batch::from_row_major(&queue, &[1.0, 2.0, 3.0, 4.0], 2, 2, 1)?;
/// let mut b = Batch::zeros(&queue, 2, 2, 1)?;
/// lacpy(&queue, Some(Uplo::Lower), a.as_ref(), b.as_mut())?;
/// assert_eq!(b.to_vec(&queue)?, [1.0, 3.0, 0.0, 4.0]);
/// # Ok::<(), magma_core::Error>(())
/// ```
#[precisions]
pub fn lacpy<T: Scalar>(queue: &Queue, part: Option<Uplo>, a: BatchRef<'_, T>, b: BatchMut<'_, T>) -> Result<()> {
    let to = b.as_ref().on(queue, "b")?;
    let from = a.repeated_on(queue, "a", "b", to.count)?;
    to.check_shape("b", from.rows, from.columns)?;
    let copy = Op::Combine { alpha: c64::ONE, from, beta: c64::ZERO, to, part: part.map_or(Part::All, Uplo::part) };
    // SAFETY: the shapes agree, the queue owns both, and `b` alone is written and is borrowed mutably.
    unsafe { Program::run(queue, T::PRECISION, |program| program.push(copy)) }
}

/// Sets the diagonal of `a` to `diagonal`, and the rest of a triangle, or of the matrix without a `part`, to
/// `off_diagonal`: LAPACK's `laset`.
///
/// # Errors
/// `a` belongs to another queue.
///
/// ```
/// use magma_core::{Batch, Device, Uplo, laset};
///
/// let queue = Device::best()?.queue()?;
/// let mut a = Batch::zeros(&queue, 2, 2, 1)?;
/// laset(&queue, Some(Uplo::Upper), 7.0, 1.0, a.as_mut())?;
/// assert_eq!(a.to_vec(&queue)?, [1.0, 0.0, 7.0, 1.0]);
/// # Ok::<(), magma_core::Error>(())
/// ```
#[precisions]
pub fn laset<T: Scalar>(
    queue: &Queue,
    part: Option<Uplo>,
    off_diagonal: T,
    diagonal: T,
    a: BatchMut<'_, T>,
) -> Result<()> {
    let with = Filling::Constant { off_diagonal: widen(off_diagonal), diagonal: widen(diagonal) };
    let fill = Op::Fill { to: a.as_ref().on(queue, "a")?, part: part.map_or(Part::All, Uplo::part), with };
    // SAFETY: the queue owns `a`, which is borrowed mutably.
    unsafe { Program::run(queue, T::PRECISION, |program| program.push(fill)) }
}

/// Overwrites `b` by α op(A) + β B: MAGMA's `geadd2`, with a transpose.
///
/// `a` has a matrix for every matrix of `b`, or one for all of them. β = 0 does not read B, and α = 0 does not read A.
///
/// # Errors
/// The shapes disagree, or an argument belongs to another queue.
///
/// ```
/// use magma_core::{Batch, Device, Transpose, geadd};
///
/// let queue = Device::best()?.queue()?;
/// let a = Batch::from_slice(&queue, &[1.0, 2.0, 3.0, 4.0], 2, 2, 1)?;
/// let mut b = Batch::from_slice(&queue, &[1.0; 4], 2, 2, 1)?;
/// geadd(&queue, Transpose::Yes, 2.0, a.as_ref(), -1.0, b.as_mut())?;
/// assert_eq!(b.to_vec(&queue)?, [1.0, 5.0, 3.0, 7.0]);
/// # Ok::<(), magma_core::Error>(())
/// ```
#[precisions]
pub fn geadd<T: Scalar>(
    queue: &Queue,
    transpose: Transpose,
    alpha: T,
    a: BatchRef<'_, T>,
    beta: T,
    b: BatchMut<'_, T>,
) -> Result<()> {
    let to = b.as_ref().on(queue, "b")?;
    let from = transpose.of(a.repeated_on(queue, "a", "b", to.count)?);
    to.check_shape("b", from.rows, from.columns)?;
    let add = Op::Combine { alpha: widen(alpha), from, beta: widen(beta), to, part: Part::All };
    // SAFETY: the shapes agree, the queue owns both, and `b` alone is written and is borrowed mutably.
    unsafe { Program::run(queue, T::PRECISION, |program| program.push(add)) }
}
