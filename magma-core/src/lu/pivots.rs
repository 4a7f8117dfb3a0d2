//! The row interchanges of a batch of LU factorizations.

use crate::{Buffer, Queue, Result, error::require, matrix::View};

/// LAPACK's `ipiv` for each matrix of a batch, one after another on the device: at step j, row j was swapped with
/// row `ipiv[j]`, both counted from 1. No value can lead outside a matrix.
#[derive(Debug)]
pub struct Pivots {
    buffer: Buffer<i32>,
    rows: usize,
    steps: usize,
    count: usize,
}

impl Pivots {
    /// Room for `count` matrices of `rows` × `columns`. Until a factorization fills them they are 0 and swap nothing.
    pub fn new(queue: &Queue, rows: usize, columns: usize, count: usize) -> Result<Self> {
        let steps = rows.min(columns);
        Ok(Self { buffer: Buffer::zeros(queue, steps.saturating_mul(count))?, rows, steps, count })
    }

    /// The pivots of factorizations made elsewhere. Waits for the copy.
    pub fn from_slice(queue: &Queue, ipiv: &[i32], rows: usize, columns: usize, count: usize) -> Result<Self> {
        let steps = rows.min(columns);
        let needed = steps.saturating_mul(count);
        require!(ipiv.len() == needed, "`ipiv` has length {}, but {count} matrices need {needed}", ipiv.len());
        for (index, &row) in ipiv.iter().enumerate() {
            let least = index % steps + 1;
            require!(
                usize::try_from(row).is_ok_and(|row| (least..=rows).contains(&row)),
                "`ipiv[{index}]` is {row}, but it must be from {least} to {rows}"
            );
        }
        Ok(Self { buffer: Buffer::from_slice(queue, ipiv)?, rows, steps, count })
    }

    /// # Safety
    /// They must be written before they are read.
    pub(crate) unsafe fn uninitialised(queue: &Queue, a: View) -> Result<Self> {
        let (rows, steps, count) = (a.rows, a.rows.min(a.columns), a.count);
        // SAFETY: the caller's promise.
        Ok(Self { buffer: unsafe { Buffer::uninitialised(queue, steps * count) }?, rows, steps, count })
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
        self.buffer.hand_over(to)
    }

    /// The erased view, once they are known to suit the rows of `a`. One set is repeated for the whole batch.
    pub(crate) fn for_rows_on(&self, queue: &Queue, a: View) -> Result<View> {
        let Self { rows, steps, count, .. } = *self;
        require!(rows == a.rows, "`pivots` is for matrices with {rows} rows, but `a` has {}", a.rows);
        require!(
            count == a.count || count == 1,
            "`pivots` is for {count} matrices, but it must be for one or as many as `a` has ({})",
            a.count
        );
        Ok(self.buffer.vectors(queue, "pivots", steps, count)?.broadcast(a.count))
    }

    /// The erased view, once they are known to be for the matrices `a` on `queue`.
    pub(crate) fn on(&self, queue: &Queue, a: View) -> Result<View> {
        let Self { rows, steps, count, .. } = *self;
        require!(
            (rows, steps, count) == (a.rows, a.rows.min(a.columns), a.count),
            "`pivots` is for {count} matrices with {rows} rows and {steps} pivots, but the batch has {} of {} × {}",
            a.count,
            a.rows,
            a.columns
        );
        self.buffer.vectors(queue, "pivots", steps, count)
    }
}
