//! Matrices of mixed sizes, and views of them.

use std::marker::PhantomData;

use super::table::{Table, dense_len};
use crate::{Buffer, Order, Queue, Result, Scalar, error::require};

/// The place and the shape of one matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawMatrix {
    /// Of its first entry, on the device.
    pub address: u64,
    /// Its rows.
    pub rows: usize,
    /// Its columns.
    pub columns: usize,
    /// The leading dimension, as in a [`Layout`](crate::Layout).
    pub ld: usize,
}

/// Matrices that each have their own shape, and all have one [`Order`].
///
/// Making one sorts the shapes and copies them to the device, and waits for that. Calls then do neither.
#[derive(Debug)]
pub struct MixedBatch<T> {
    /// Empty if the memory is the caller's.
    buffer: Buffer<T>,
    table: Table,
}

/// A read-only view of a [`MixedBatch`].
#[derive(Clone, Copy, Debug)]
pub struct MixedRef<'a, T> {
    pub(super) table: &'a Table,
    borrow: PhantomData<&'a T>,
}

/// A view of a [`MixedBatch`] that a call may overwrite.
#[derive(Debug)]
pub struct MixedMut<'a, T> {
    pub(super) table: &'a Table,
    borrow: PhantomData<&'a mut T>,
}

impl<T: Scalar> MixedBatch<T> {
    /// Copies column-major matrices, stored one after another, to the device. `shapes` are their rows and columns.
    pub fn from_slice(queue: &Queue, entries: &[T], shapes: &[(usize, usize)]) -> Result<Self> {
        Self::from_buffer(queue, Buffer::from_slice(queue, entries)?, shapes, Order::ColumnMajor)
    }

    /// As [`from_slice`](Self::from_slice) for row-major matrices, which stay row-major.
    pub fn from_row_major(queue: &Queue, entries: &[T], shapes: &[(usize, usize)]) -> Result<Self> {
        Self::from_buffer(queue, Buffer::from_slice(queue, entries)?, shapes, Order::RowMajor)
    }

    /// Column-major matrices of zeros.
    pub fn zeros(queue: &Queue, shapes: &[(usize, usize)]) -> Result<Self> {
        Self::from_buffer(queue, Buffer::zeros(queue, dense_len(shapes))?, shapes, Order::ColumnMajor)
    }

    /// The matrices that fill `entries`, one after another.
    pub fn from_buffer(queue: &Queue, entries: Buffer<T>, shapes: &[(usize, usize)], order: Order) -> Result<Self> {
        let (len, needed) = (entries.len(), dense_len(shapes));
        require!(len == needed, "`entries` has length {len}, but the matrices of `shapes` need {needed}");
        entries.vectors(queue, "entries", 1, len)?;
        Ok(Self { table: Table::dense(queue, &entries, shapes, order)?, buffer: entries })
    }

    /// Matrices in the caller's memory. The batch has none of its own, so [`to_vec`](Self::to_vec) gives nothing.
    ///
    /// # Safety
    /// Each matrix must meet the conditions of [`BatchRef::from_raw`](crate::BatchRef::from_raw). If the batch is ever
    /// written, each must meet those of [`BatchMut::from_raw`](crate::BatchMut::from_raw), and none may overlap another.
    pub unsafe fn from_raw(queue: &Queue, matrices: &[RawMatrix], order: Order) -> Result<Self> {
        Ok(Self { table: Table::new::<T>(queue, matrices.to_vec(), order)?, buffer: Buffer::zeros(queue, 0)? })
    }

    /// The place and the shape of each matrix.
    pub fn matrices(&self) -> &[RawMatrix] {
        &self.table.matrices
    }

    /// The order of all of them.
    pub fn order(&self) -> Order {
        self.table.order
    }

    /// The memory behind the matrices.
    pub fn buffer(&self) -> &Buffer<T> {
        &self.buffer
    }

    /// Overwrites all entries with those of `source`, and keeps the shapes.
    pub fn copy_from(&mut self, queue: &Queue, source: &Buffer<T>) -> Result<()> {
        let (len, needed) = (source.len(), self.buffer.len());
        require!(len == needed, "`source` has length {len}, but the batch has {needed} entries");
        self.buffer.copy_from(queue, 0, source)
    }

    /// A read-only view.
    pub fn as_ref(&self) -> MixedRef<'_, T> {
        MixedRef { table: &self.table, borrow: PhantomData }
    }

    /// A view for calls that work in place.
    pub fn as_mut(&mut self) -> MixedMut<'_, T> {
        MixedMut { table: &self.table, borrow: PhantomData }
    }

    /// The entries on the host, matrix after matrix. Waits for all earlier calls on the queue.
    pub fn to_vec(&self, queue: &Queue) -> Result<Vec<T>> {
        self.buffer.to_vec(queue)
    }

    /// Gives the matrices to another queue, as [`Buffer::hand_over`] does.
    pub fn hand_over(&mut self, to: &Queue) -> Result<()> {
        self.buffer.hand_over(to)?;
        self.table.hand_over(to)
    }
}

impl<T> MixedRef<'_, T> {
    /// The number of matrices.
    pub fn count(&self) -> usize {
        self.table.matrices.len()
    }
}

impl<T> MixedMut<'_, T> {
    /// The number of matrices.
    pub fn count(&self) -> usize {
        self.table.matrices.len()
    }

    /// A read-only view of the same matrices.
    pub fn as_ref(&self) -> MixedRef<'_, T> {
        MixedRef { table: self.table, borrow: PhantomData }
    }

    /// A shorter borrow, to pass to a call without giving this view up.
    pub fn as_mut(&mut self) -> MixedMut<'_, T> {
        MixedMut { table: self.table, borrow: PhantomData }
    }
}
