//! The status of each matrix of a batch.

use crate::{Buffer, Error, Queue, Result, error::require, matrix::View};

/// LAPACK's `info` for each matrix, on the device: 0, or the first column with a zero pivot, counted from 1.
#[derive(Debug)]
pub struct Info(pub(crate) Buffer<i32>);

impl Info {
    /// Room for `count` matrices, all 0.
    pub fn new(queue: &Queue, count: usize) -> Result<Self> {
        Buffer::zeros(queue, count).map(Self)
    }

    /// The values on the device.
    pub fn buffer(&self) -> &Buffer<i32> {
        &self.0
    }

    /// The values on the host. Waits for all earlier calls on the queue.
    pub fn to_vec(&self, queue: &Queue) -> Result<Vec<i32>> {
        self.0.to_vec(queue)
    }

    /// Waits, and returns [`Error::Singular`] for the first matrix that failed.
    pub fn check(&self, queue: &Queue) -> Result<()> {
        match self.to_vec(queue)?.into_iter().enumerate().find(|&(_, info)| info != 0) {
            Some((matrix, info)) => Err(Error::Singular { matrix, column: info as usize - 1 }),
            None => Ok(()),
        }
    }

    /// Gives the values to another queue, as [`Buffer::hand_over`] does.
    pub fn hand_over(&mut self, to: &Queue) -> Result<()> {
        self.0.hand_over(to)
    }

    pub(crate) fn on(&self, queue: &Queue, count: usize) -> Result<View> {
        require!(self.0.len() == count, "`info` is for {} matrices, but the batch has {count}", self.0.len());
        self.0.vectors(queue, "info", 1, count)
    }
}
