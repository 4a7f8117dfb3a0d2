//! The view that algorithms and backends share, with its scalar type and lifetime erased.

use std::ops::Range;

use crate::{Layout, Order};

/// Matrix k starts `offset` bytes past `address + k * stride`, or, if `indirect`, past the pointer stored there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct View {
    pub address: u64,
    /// In bytes.
    pub stride: u64,
    /// In bytes, and 0 unless `indirect`.
    pub offset: u64,
    pub indirect: bool,
    /// Bytes per element.
    pub size: usize,
    pub rows: usize,
    pub columns: usize,
    pub count: usize,
    /// In elements.
    pub ld: usize,
    pub order: Order,
    /// Elements are conjugated as they are read. Never set on a view that is written.
    pub conjugate: bool,
    /// Set if the matrices differ in size. Only a GPU takes such a view, and only whole or transposed.
    pub members: Option<Members>,
}

/// Makes a [`View`] a selection from a [mixed batch](crate::mixed). Its `address` and `stride` are then those of the
/// batch's table, and its `rows` and `columns` are bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Members {
    /// The address of `count` matrix numbers, as `u32`. They select from the uniform views of an operation too.
    pub list: u64,
    /// Every matrix is aligned to whole elements.
    pub aligned: bool,
}

// The address arithmetic wraps, because the offset and stride of an empty view are not bounded by any memory.
impl View {
    pub fn strided(address: u64, size: usize, layout: Layout) -> Self {
        let Layout { rows, columns, count, order, ld, stride, offset } = layout;
        let (address, stride) = (address.wrapping_add(bytes(offset, size)), bytes(stride, size));
        Self {
            address,
            stride,
            offset: 0,
            indirect: false,
            size,
            rows,
            columns,
            count,
            ld,
            order,
            conjugate: false,
            members: None,
        }
    }

    pub fn pointers(array: u64, size: usize, layout: Layout) -> Self {
        let offset = bytes(layout.offset, size);
        Self { address: array, stride: 8, offset, indirect: true, ..Self::strided(0, size, layout) }
    }

    pub fn is_empty(&self) -> bool {
        self.rows == 0 || self.columns == 0 || self.count == 0
    }

    pub fn block(mut self, rows: Range<usize>, columns: Range<usize>) -> Self {
        debug_assert!(rows.end <= self.rows && columns.end <= self.columns);
        let (minor, major) = self.order.minor_major(rows.start, columns.start);
        let start = if self.indirect { &mut self.offset } else { &mut self.address };
        *start = start.wrapping_add(bytes(minor + major * self.ld, self.size));
        Self { rows: rows.len(), columns: columns.len(), ..self }
    }

    pub fn row_range(self, rows: Range<usize>) -> Self {
        self.block(rows, 0..self.columns)
    }

    pub fn column_range(self, columns: Range<usize>) -> Self {
        self.block(0..self.rows, columns)
    }

    pub fn matrices(self, matrices: Range<usize>) -> Self {
        debug_assert!(matrices.end <= self.count);
        let address = self.address.wrapping_add(self.stride.wrapping_mul(matrices.start as u64));
        Self { address, count: matrices.len(), ..self }
    }

    /// A view with `columns` more in front, which lead nowhere. So a part of a matrix is indexed like the whole.
    pub fn after(mut self, columns: usize) -> Self {
        let (minor, major) = self.order.minor_major(0, columns);
        let start = if self.indirect { &mut self.offset } else { &mut self.address };
        *start = start.wrapping_sub(bytes(minor + major * self.ld, self.size));
        Self { columns: columns + self.columns, ..self }
    }

    /// The diagonal of a square, as one row of a column-major matrix.
    pub fn diagonal(self) -> Self {
        Self { rows: 1, ld: self.ld + 1, order: Order::ColumnMajor, ..self }
    }

    /// Where a column of a strided matrix starts, or a row in row-major order.
    pub fn line_address(&self, matrix: usize, line: usize) -> u64 {
        self.address + matrix as u64 * self.stride + bytes(line * self.ld, self.size)
    }

    /// The first `count` times `rows` rows of one strided matrix, as a batch.
    pub fn stacked(self, rows: usize, count: usize) -> Self {
        let (minor, major) = self.order.minor_major(rows, 0);
        Self { rows, count, stride: bytes(minor + major * self.ld, self.size), ..self }
    }

    pub fn transpose(self) -> Self {
        Self { rows: self.columns, columns: self.rows, order: self.order.transpose(), ..self }
    }

    pub fn conjugated(self) -> Self {
        Self { conjugate: !self.conjugate, ..self }
    }

    pub fn adjoint(self) -> Self {
        self.transpose().conjugated()
    }

    /// A batch of one repeated `count` times; any other batch as it is.
    pub fn broadcast(self, count: usize) -> Self {
        if self.count == 1 { Self { stride: 0, count, ..self } } else { self }
    }
}

fn bytes(elements: usize, size: usize) -> u64 {
    elements.wrapping_mul(size) as u64
}
