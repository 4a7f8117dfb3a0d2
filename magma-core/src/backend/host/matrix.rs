//! One matrix of a batch, in host memory.

use std::ops::Range;

use crate::{Order, Scalar, matrix::View};

/// Like a `&[Cell<T>]` with a shape: copies alias and may write. Blocks of a matrix interleave, so they cannot be
/// slices. Work that is split over threads gives each its own block to write.
#[derive(Clone, Copy)]
pub struct Matrix<T> {
    start: *mut T,
    rows: usize,
    columns: usize,
    ld: usize,
    order: Order,
    conjugate: bool,
}

// SAFETY: `Matrix::of` makes its caller rule out data races.
unsafe impl<T: Send> Send for Matrix<T> {}
// SAFETY: likewise.
unsafe impl<T: Sync> Sync for Matrix<T> {}

impl<T: Copy> Matrix<T> {
    /// Matrix `k` of `view`.
    ///
    /// # Safety
    /// It must be host memory that holds `T` and outlives every copy of the result. It must be writable if it is
    /// written, an entry must be written before it is read, and threads must not race for an entry.
    #[inline]
    pub unsafe fn of(view: &View, k: usize) -> Self {
        debug_assert!(k < view.count && view.size == size_of::<T>());
        let &View { rows, columns, ld, order, conjugate, .. } = view;
        let mut address = view.address.wrapping_add(view.stride.wrapping_mul(k as u64));
        if view.indirect && !view.is_empty() {
            // SAFETY: an indirect view that is not empty has a pointer for each matrix.
            address = unsafe { (address as *const u64).read_unaligned() };
        }
        Self { start: address.wrapping_add(view.offset) as *mut T, rows, columns, ld, order, conjugate }
    }

    pub fn rows(self) -> usize {
        self.rows
    }

    pub fn columns(self) -> usize {
        self.columns
    }

    pub fn is_empty(self) -> bool {
        self.rows == 0 || self.columns == 0
    }

    pub fn is_column_major(self) -> bool {
        self.order == Order::ColumnMajor
    }

    pub fn is_conjugated(self) -> bool {
        self.conjugate
    }

    /// The first entry and the leading dimension, which a `Layout` keeps within 32 bits.
    pub fn as_fortran(self) -> (*mut T, i32) {
        (self.start, self.ld as i32)
    }

    #[inline]
    pub fn block(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        assert!(rows.end <= self.rows && columns.end <= self.columns);
        Self { start: self.place(rows.start, columns.start), rows: rows.len(), columns: columns.len(), ..self }
    }

    #[inline]
    pub fn split_rows(self, row: usize) -> (Self, Self) {
        (self.block(0..row, 0..self.columns), self.block(row..self.rows, 0..self.columns))
    }

    #[inline]
    pub fn split_columns(self, column: usize) -> (Self, Self) {
        (self.block(0..self.rows, 0..column), self.block(0..self.rows, column..self.columns))
    }

    pub fn transpose(self) -> Self {
        Self { rows: self.columns, columns: self.rows, order: self.order.transpose(), ..self }
    }

    pub fn conjugated(self) -> Self {
        Self { conjugate: !self.conjugate, ..self }
    }

    /// The entry as it is stored, without conjugation.
    #[inline]
    pub fn read(self, row: usize, column: usize) -> T {
        assert!(row < self.rows && column < self.columns);
        // SAFETY: the entry is within the matrix.
        unsafe { self.place(row, column).read() }
    }

    #[inline]
    pub fn write(self, row: usize, column: usize, value: T) {
        assert!(row < self.rows && column < self.columns);
        // SAFETY: the entry is within the matrix.
        unsafe { self.place(row, column).write(value) }
    }

    #[inline]
    pub fn swap_rows(self, first: usize, second: usize) {
        for column in 0..self.columns {
            let held = self.read(first, column);
            self.write(first, column, self.read(second, column));
            self.write(second, column, held);
        }
    }

    /// Sets each entry to `entry(row, column)`, in the order of memory.
    #[inline]
    pub fn fill(self, entry: impl Fn(usize, usize) -> T) {
        let set = |row, column| self.write(row, column, entry(row, column));
        if self.is_column_major() {
            (0..self.columns).for_each(|column| (0..self.rows).for_each(|row| set(row, column)));
        } else {
            (0..self.rows).for_each(|row| (0..self.columns).for_each(|column| set(row, column)));
        }
    }

    #[inline]
    fn place(self, row: usize, column: usize) -> *mut T {
        let (row_step, column_step) = if self.is_column_major() { (1, self.ld) } else { (self.ld, 1) };
        // An empty block may start outside the memory.
        self.start.wrapping_add(row * row_step + column * column_step)
    }
}

impl<T: Scalar> Matrix<T> {
    /// The entry, conjugated if the view says so.
    #[inline]
    pub fn get(self, row: usize, column: usize) -> T {
        let stored = self.read(row, column);
        if self.conjugate { stored.conj() } else { stored }
    }

    pub fn set_identity(self) {
        self.fill(|row, column| if row == column { T::one() } else { T::zero() });
    }
}
