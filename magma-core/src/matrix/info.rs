//! The status of each matrix of a batch.

use crate::{Buffer, Error, Queue, Result, error::require, matrix::View};

/// LAPACK's `info` for each matrix, on the device: 0, or the first column whose pivot failed, counted from 1.
#[derive(Debug)]
pub struct Info {
    buffer: Buffer<i32>,
    failure: Failure,
}

/// What a value other than 0 means, which depends on the routine that wrote it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Failure {
    Singular,
    NotPositiveDefinite,
}

impl Info {
    /// Room for `count` matrices, all 0.
    pub fn new(queue: &Queue, count: usize) -> Result<Self> {
        Ok(Self { buffer: Buffer::zeros(queue, count)?, failure: Failure::Singular })
    }

    /// # Safety
    /// The values must be written before they are read.
    pub(crate) unsafe fn uninitialised(queue: &Queue, count: usize, failure: Failure) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(Self { buffer: unsafe { Buffer::uninitialised(queue, count) }?, failure })
    }

    /// The values on the device.
    pub fn buffer(&self) -> &Buffer<i32> {
        &self.buffer
    }

    /// The values on the host. Waits for all earlier calls on the queue.
    pub fn to_vec(&self, queue: &Queue) -> Result<Vec<i32>> {
        self.buffer.to_vec(queue)
    }

    /// Waits, and returns an error for the first matrix that failed: [`Error::NotPositiveDefinite`] if a Cholesky
    /// factorization was the last call to write the values, and otherwise [`Error::Singular`].
    pub fn check(&self, queue: &Queue) -> Result<()> {
        let Some((matrix, info)) = self.to_vec(queue)?.into_iter().enumerate().find(|&(_, info)| info != 0) else {
            return Ok(());
        };
        let column = info as usize - 1;
        Err(match self.failure {
            Failure::Singular => Error::Singular { matrix, column },
            Failure::NotPositiveDefinite => Error::NotPositiveDefinite { matrix, column },
        })
    }

    /// Gives the values to another queue, as [`Buffer::hand_over`] does.
    pub fn hand_over(&mut self, to: &Queue) -> Result<()> {
        self.buffer.hand_over(to)
    }

    /// As [`on`](Self::on), for a call that writes the values. It must be the call's last check.
    pub(crate) fn output(&mut self, queue: &Queue, count: usize, failure: Failure) -> Result<View> {
        self.on(queue, count).inspect(|_| self.failure = failure)
    }

    /// The erased view, once the values are known to be for `count` matrices on `queue`.
    pub(crate) fn on(&self, queue: &Queue, count: usize) -> Result<View> {
        require!(self.buffer.len() == count, "`info` is for {} matrices, but the batch has {count}", self.buffer.len());
        self.buffer.vectors(queue, "info", 1, count)
    }
}
