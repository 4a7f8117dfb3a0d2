//! Owned matrices.

use crate::{
    BatchMut, BatchRef, Buffer, Layout, Queue, Result, Scalar, error::require, matrix::View, program::Program,
};

/// Matrices of one shape that own their memory. A single matrix is a batch of one.
#[derive(Debug)]
pub struct Batch<T> {
    buffer: Buffer<T>,
    layout: Layout,
}

impl<T: Scalar> Batch<T> {
    /// Copies `count` column-major matrices, stored one after another, to the device. Waits for the copy.
    pub fn from_slice(queue: &Queue, entries: &[T], rows: usize, columns: usize, count: usize) -> Result<Self> {
        Self::from_dense(queue, entries, Layout::column_major(rows, columns, count))
    }

    /// As [`from_slice`](Self::from_slice) for row-major matrices, which stay row-major, as do results made from them.
    pub fn from_row_major(queue: &Queue, entries: &[T], rows: usize, columns: usize, count: usize) -> Result<Self> {
        Self::from_dense(queue, entries, Layout::row_major(rows, columns, count))
    }

    fn from_dense(queue: &Queue, entries: &[T], layout: Layout) -> Result<Self> {
        layout.check_dimensions()?;
        let (Layout { rows, columns, count, .. }, needed) = (layout, layout.required_len());
        require!(
            entries.len() == needed,
            "`entries` has length {}, but {count} matrices of {rows} × {columns} need {needed}",
            entries.len()
        );
        Ok(Self { buffer: Buffer::from_slice(queue, entries)?, layout })
    }

    /// `count` column-major matrices of zeros.
    pub fn zeros(queue: &Queue, rows: usize, columns: usize, count: usize) -> Result<Self> {
        let layout = Layout::column_major(rows, columns, count);
        layout.check_dimensions()?;
        Ok(Self { buffer: Buffer::zeros(queue, layout.required_len())?, layout })
    }

    /// The matrices that `layout` describes in `buffer`.
    pub fn from_buffer(mut buffer: Buffer<T>, layout: Layout) -> Result<Self> {
        buffer.view_mut(layout)?;
        Ok(Self { buffer, layout })
    }

    /// `count` matrices of this shape and order, without padding.
    ///
    /// # Safety
    /// Entries must be written before they are read.
    pub(crate) unsafe fn uninitialised_like(&self, queue: &Queue, count: usize) -> Result<Self> {
        let Layout { order, rows, columns, .. } = self.layout;
        // SAFETY: the caller's promise.
        unsafe { Self::uninitialised(queue, Layout::dense(order, rows, columns, count)) }
    }

    /// # Safety
    /// `layout` must be dense, with the sides of checked views, and entries must be written before they are read.
    pub(crate) unsafe fn uninitialised(queue: &Queue, layout: Layout) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(Self { buffer: unsafe { Buffer::uninitialised(queue, layout.required_len()) }?, layout })
    }

    /// New matrices, which `write` writes.
    ///
    /// # Safety
    /// As [`uninitialised`](Self::uninitialised) and [`Program::run`], and every entry must be written.
    pub(crate) unsafe fn written(
        queue: &Queue,
        layout: Layout,
        write: impl FnOnce(&mut Program, View),
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            let result = Self::uninitialised(queue, layout)?;
            let view = result.as_ref().on(queue, "self")?;
            Program::run(queue, T::PRECISION, |program| write(program, view))?;
            Ok(result)
        }
    }

    /// The shape, and the places of the entries in [`to_vec`](Self::to_vec).
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// The memory behind the matrices.
    pub fn buffer(&self) -> &Buffer<T> {
        &self.buffer
    }

    /// A read-only view.
    pub fn as_ref(&self) -> BatchRef<'_, T> {
        self.buffer.checked_view(self.layout)
    }

    /// A view for calls that work in place.
    pub fn as_mut(&mut self) -> BatchMut<'_, T> {
        BatchMut::new(self.as_ref())
    }

    /// The entries on the host, in the batch's own layout. Waits for all earlier calls on the queue.
    pub fn to_vec(&self, queue: &Queue) -> Result<Vec<T>> {
        self.buffer.to_vec(queue)
    }

    /// Gives the matrices to another queue, as [`Buffer::hand_over`] does.
    pub fn hand_over(&mut self, to: &Queue) -> Result<()> {
        self.buffer.hand_over(to)
    }
}
