//! op(A) X = α B, for a triangular A.

use magma_kernels::Sweeps;
use magma_macros::precisions;

use super::solve_triangle;
use crate::{
    BatchMut, BatchRef, Diagonal, Queue, Result, Scalar, Side, Transpose, Uplo,
    backend::{Filling, Op, Part},
    c64,
    matrix::View,
    program::Program,
    scalar::widen,
};

/// Overwrites `b` by the solution of op(A) X = α B or, from the right, of X op(A) = α B: the BLAS's `trsm`.
///
/// A is the triangle `uplo` of `a`, whose other entries have no effect. There is an A for each matrix of `b`, or one
/// for all of them. A zero on its diagonal leads to a division by zero and no error. α = 0 reads neither A nor B.
///
/// # Errors
/// `a` is not square, the shapes disagree, or an argument belongs to another queue.
///
/// ```
/// use magma_core::{Batch, Device, Diagonal, Side, Transpose, Uplo, trsm};
///
/// let queue = Device::best()?.queue()?;
/// let a = Batch::from_slice(&queue, &[2.0, 1.0, f64::NAN, 4.0], 2, 2, 1)?;
/// let mut b = Batch::from_slice(&queue, &[2.0, 9.0], 2, 1, 1)?;
/// trsm(&queue, Side::Left, Uplo::Lower, Transpose::No, Diagonal::Stored, 1.0, a.as_ref(), b.as_mut())?;
/// assert_eq!(b.to_vec(&queue)?, [1.0, 2.0]);
/// # Ok::<(), magma_core::Error>(())
/// ```
#[precisions]
#[allow(clippy::too_many_arguments)]
pub fn trsm<T: Scalar>(
    queue: &Queue,
    side: Side,
    uplo: Uplo,
    transpose: Transpose,
    diagonal: Diagonal,
    alpha: T,
    a: BatchRef<'_, T>,
    b: BatchMut<'_, T>,
) -> Result<()> {
    let (a, b) = (a.square_on(queue, "a")?, b.as_ref().on(queue, "b")?);
    let a = a.broadcast(b.count);
    b.check_beside("b", side, "A", a)?;
    // SAFETY: the shapes agree, the queue owns both, and `b` alone is written and is borrowed mutably.
    unsafe {
        Program::run(queue, T::PRECISION, |program| {
            if alpha.is_zero() {
                return program.push(Op::Fill { to: b, part: Part::All, with: Filling::ZERO });
            }
            if alpha != T::one() {
                program.push(Op::Combine { alpha: c64::ZERO, from: b, beta: widen(alpha), to: b, part: Part::All });
            }
            write_trsm(program, side, uplo, transpose, diagonal, a, b);
        })
    }
}

/// [`trsm`](crate::trsm()) for α = 1.
pub(crate) fn write_trsm(
    program: &mut Program,
    side: Side,
    uplo: Uplo,
    transpose: Transpose,
    diagonal: Diagonal,
    a: View,
    b: View,
) {
    let (triangle, x) = (side.as_left(transpose.of(a)), side.as_left(b));
    let is_lower = (uplo == Uplo::Lower) ^ (transpose != Transpose::No) ^ (side == Side::Right);
    let sweep = if is_lower { Sweeps::lower(diagonal) } else { Sweeps::upper(diagonal) };
    solve_triangle(program, triangle, x, sweep);
}
