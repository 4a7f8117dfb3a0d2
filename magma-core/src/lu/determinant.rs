//! det A, as a sign and a logarithm so that it cannot overflow.

use magma_macros::precisions;

use crate::{
    BatchRef, Buffer, Pivots, Queue, Result, Scalar,
    backend::{DeterminantViews, Op},
    error::require,
    program::Program,
};

/// det A = sign × exp(logarithm) for each matrix, on the device. A singular matrix has sign 0 and logarithm -∞.
#[derive(Debug)]
pub struct Determinants<T: Scalar> {
    /// det A / |det A|: ±1, or a complex number of modulus 1.
    pub signs: Buffer<T>,
    /// ln |det A|.
    pub logarithms: Buffer<T::Real>,
}

impl<T: Scalar> Determinants<T> {
    /// Room for `count` matrices.
    pub fn new(queue: &Queue, count: usize) -> Result<Self> {
        Ok(Self { signs: Buffer::zeros(queue, count)?, logarithms: Buffer::zeros(queue, count)? })
    }

    pub(super) fn on(&self, queue: &Queue, count: usize) -> Result<DeterminantViews> {
        for len in [self.signs.len(), self.logarithms.len()] {
            require!(len == count, "`determinants` is for {len} matrices, but the batch has {count}");
        }
        Ok(DeterminantViews {
            signs: Some(self.signs.vectors(queue, "determinants", 1, count)?),
            logarithms: self.logarithms.vectors(queue, "determinants", 1, count)?,
        })
    }
}

/// The sign and log-determinant of each matrix, from the factors and pivots of [`getrf`](crate::getrf).
///
/// # Errors
/// `factors` is not square, the shapes disagree, or an argument belongs to another queue.
///
/// ```
/// use magma_core::{Batch, Determinants, Device, logdet};
///
/// let queue = Device::best()?.queue()?;
/// let lu = Batch::from_slice(&queue, &[0.0, 1.0, 1.0, 0.0], 2, 2, 1)?.lu(&queue)?;
/// let mut determinants = Determinants::new(&queue, 1)?;
/// logdet(&queue, lu.factors().as_ref(), lu.pivots(), &mut determinants)?;
/// assert_eq!(determinants.signs.to_vec(&queue)?, [-1.0]);
/// assert_eq!(determinants.logarithms.to_vec(&queue)?, [0.0]);
/// # Ok::<(), magma_core::Error>(())
/// ```
#[precisions]
pub fn logdet<T: Scalar>(
    queue: &Queue,
    factors: BatchRef<'_, T>,
    pivots: &Pivots,
    determinants: &mut Determinants<T>,
) -> Result<()> {
    let factors = factors.square_on(queue, "factors")?;
    let (pivots, determinants) = (pivots.on(queue, factors)?, Some(determinants.on(queue, factors.count)?));
    let scan = Op::ScanDiagonal { factors, pivots: Some(pivots), determinants, info: None };
    // SAFETY: the shapes agree, the queue owns all of them, and the determinants are borrowed mutably.
    unsafe { Program::run(queue, T::PRECISION, |program| program.push(scan)) }
}
