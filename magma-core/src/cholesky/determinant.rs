//! ln det A.

use magma_macros::precisions;

use crate::{
    BatchRef, Buffer, Queue, Result, Scalar,
    backend::{DeterminantViews, Op},
    error::require,
    program::Program,
};

/// ln det A = 2 Σ ln |l_jj| for each matrix, from either triangle's factors of [`potrf`](crate::potrf).
///
/// It means nothing where the factorization's `info` is not 0.
///
/// # Errors
/// `factors` is not square, `logarithms` has another length than the batch, or an argument belongs to another queue.
///
/// ```
/// use magma_core::{Batch, Buffer, Device, cholesky_logdet};
///
/// let queue = Device::best()?.queue()?;
/// let factors = Batch::from_slice(&queue, &[2.0, 1.0, 0.0, 3.0], 2, 2, 1)?;
/// let mut logarithms = Buffer::zeros(&queue, 1)?;
/// cholesky_logdet::<f64>(&queue, factors.as_ref(), &mut logarithms)?;
/// assert!((logarithms.to_vec(&queue)?[0] - 36_f64.ln()).abs() < 1e-14);
/// # Ok::<(), magma_core::Error>(())
/// ```
#[precisions]
pub fn cholesky_logdet<T: Scalar>(
    queue: &Queue,
    factors: BatchRef<'_, T>,
    logarithms: &mut Buffer<T::Real>,
) -> Result<()> {
    let (factors, len) = (factors.square_on(queue, "factors")?, logarithms.len());
    require!(len == factors.count, "`logarithms` is for {len} matrices, but the batch has {}", factors.count);
    let logarithms = logarithms.vectors(queue, "logarithms", 1, len)?;
    let determinants = Some(DeterminantViews { signs: None, logarithms });
    let scan = Op::ScanDiagonal { factors, pivots: None, determinants, info: None };
    // SAFETY: the shapes agree, the queue owns both, and the logarithms are borrowed mutably.
    unsafe { Program::run(queue, T::PRECISION, |program| program.push(scan)) }
}
