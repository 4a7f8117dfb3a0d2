//! The scalars of a batch of QR factorizations.

use crate::{Buffer, Queue, Result, Scalar, error::require, matrix::View};

/// LAPACK's `tau` for each matrix of a batch, one after another on the device: reflector j is I - `tau[j]` v vᴴ.
#[derive(Debug)]
pub struct Tau<T> {
    buffer: Buffer<T>,
    reflectors: usize,
    count: usize,
}

impl<T: Scalar> Tau<T> {
    /// Room for `count` matrices with `reflectors` each: min(m, n) for m × n. Until a factorization fills them they
    /// are 0 and reflect nothing.
    pub fn new(queue: &Queue, reflectors: usize, count: usize) -> Result<Self> {
        Ok(Self { buffer: Buffer::zeros(queue, reflectors.saturating_mul(count))?, reflectors, count })
    }

    /// The scalars of factorizations made elsewhere. Waits for the copy.
    pub fn from_slice(queue: &Queue, values: &[T], reflectors: usize, count: usize) -> Result<Self> {
        let needed = reflectors.saturating_mul(count);
        require!(values.len() == needed, "`values` has length {}, but {count} matrices need {needed}", values.len());
        Ok(Self { buffer: Buffer::from_slice(queue, values)?, reflectors, count })
    }

    /// # Safety
    /// They must be written before they are read.
    pub(crate) unsafe fn uninitialised(queue: &Queue, a: View) -> Result<Self> {
        let (reflectors, count) = (a.rows.min(a.columns), a.count);
        // SAFETY: the caller's promise.
        Ok(Self { buffer: unsafe { Buffer::uninitialised(queue, reflectors * count) }?, reflectors, count })
    }

    /// The values on the device.
    pub fn buffer(&self) -> &Buffer<T> {
        &self.buffer
    }

    /// The values on the host. Waits for all earlier calls on the queue.
    pub fn to_vec(&self, queue: &Queue) -> Result<Vec<T>> {
        self.buffer.to_vec(queue)
    }

    /// Gives the values to another queue, as [`Buffer::hand_over`] does.
    pub fn hand_over(&mut self, to: &Queue) -> Result<()> {
        self.buffer.hand_over(to)
    }

    /// The erased view, once they are known to be for a factorization of the matrices `a` on `queue`.
    pub(crate) fn on(&self, queue: &Queue, a: View) -> Result<View> {
        let (tau, View { rows, columns, .. }) = (self.leading_on(queue, a)?, a);
        require!(
            tau.rows == rows.min(columns),
            "`tau` has {} reflectors, but matrices of {rows} × {columns} need {}",
            tau.rows,
            rows.min(columns)
        );
        Ok(tau)
    }

    /// As [`on`](Self::on), but they may be for the leading columns alone.
    pub(crate) fn leading_on(&self, queue: &Queue, a: View) -> Result<View> {
        let (&Self { reflectors, count, .. }, View { rows, columns, .. }) = (self, a);
        require!(count == a.count, "`tau` is for {count} matrices, but the batch has {}", a.count);
        require!(
            reflectors <= rows.min(columns),
            "`tau` has {reflectors} reflectors, but matrices of {rows} × {columns} hold at most {}",
            rows.min(columns)
        );
        self.buffer.vectors(queue, "tau", reflectors, count)
    }
}
