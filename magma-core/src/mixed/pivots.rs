//! The row interchanges of matrices of mixed sizes.

use super::table::{Table, dense_len};
use crate::{Buffer, Order, Queue, Result};

/// As [`Pivots`](crate::Pivots): min(rows, columns) values for each matrix, one matrix after another.
#[derive(Debug)]
pub struct MixedPivots {
    buffer: Buffer<i32>,
    pub(super) table: Table,
}

impl MixedPivots {
    /// Room for matrices of `shapes`. Until a factorization fills them they are 0 and swap nothing. Waits.
    pub fn new(queue: &Queue, shapes: &[(usize, usize)]) -> Result<Self> {
        let columns: Vec<_> = shapes.iter().map(|&(rows, columns)| (rows.min(columns), 1)).collect();
        let buffer = Buffer::zeros(queue, dense_len(&columns))?;
        Ok(Self { table: Table::dense(queue, &buffer, &columns, Order::ColumnMajor)?, buffer })
    }

    /// The values on the device.
    pub fn buffer(&self) -> &Buffer<i32> {
        &self.buffer
    }

    /// The values on the host. Waits for all earlier calls on the queue.
    pub fn to_vec(&self, queue: &Queue) -> Result<Vec<i32>> {
        self.buffer.to_vec(queue)
    }

    /// Gives the values to another queue, as [`Buffer::hand_over`] does.
    pub fn hand_over(&mut self, to: &Queue) -> Result<()> {
        self.buffer.hand_over(to)?;
        self.table.hand_over(to)
    }
}
