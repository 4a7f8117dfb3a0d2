//! Where the elements of a batch lie.

use crate::{Order, Result, error::require};

/// The most rows or columns, which leaves kernels room to round them up in 32 bits.
const MAX_DIMENSION: usize = 1 << 30;

/// The shape of a batch and the places of its elements, all counted in elements.
///
/// Entry (i, j) of matrix k is at `offset + k * stride + i + j * ld` in column-major order, and at
/// `offset + k * stride + i * ld + j` in row-major order. Change a dense layout with struct update syntax:
///
/// ```
/// use magma_core::Layout;
/// let padded = Layout { ld: 8, stride: 48, ..Layout::column_major(6, 6, 1000) };
/// assert_eq!(padded.index(2, 1, 3), 2 * 48 + 1 + 3 * 8);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// Rows of each matrix, at most 2^30.
    pub rows: usize,
    /// Columns of each matrix, at most 2^30.
    pub columns: usize,
    /// The number of matrices.
    pub count: usize,
    /// Whether columns or rows are contiguous.
    pub order: Order,
    /// The leading dimension: from one column to the next, or from row to row in row-major order. Under 2^31.
    pub ld: usize,
    /// From one matrix to the next. In a read-only view, 0 repeats one matrix.
    pub stride: usize,
    /// The place of the first entry.
    pub offset: usize,
}

impl Layout {
    /// LAPACK's order, without padding.
    pub fn column_major(rows: usize, columns: usize, count: usize) -> Self {
        let stride = rows.saturating_mul(columns);
        Self { rows, columns, count, order: Order::ColumnMajor, ld: rows, stride, offset: 0 }
    }

    /// C's and NumPy's order, without padding.
    pub fn row_major(rows: usize, columns: usize, count: usize) -> Self {
        Self::dense(Order::RowMajor, rows, columns, count)
    }

    /// Either order, without padding.
    pub fn dense(order: Order, rows: usize, columns: usize, count: usize) -> Self {
        Self { order, ld: order.minor_major(rows, columns).0, ..Self::column_major(rows, columns, count) }
    }

    /// The place of an entry.
    pub fn index(&self, matrix: usize, row: usize, column: usize) -> usize {
        let (minor, major) = self.order.minor_major(row, column);
        self.offset + matrix * self.stride + minor + major * self.ld
    }

    /// The number of elements that memory needs to hold the batch, or `usize::MAX` if no memory could.
    pub fn required_len(&self) -> usize {
        if self.is_empty() {
            return 0;
        }
        self.stride.saturating_mul(self.count - 1).saturating_add(self.offset).saturating_add(self.matrix_span())
    }

    fn is_empty(&self) -> bool {
        self.rows == 0 || self.columns == 0 || self.count == 0
    }

    /// From the first entry of a matrix to just past its last.
    fn matrix_span(&self) -> usize {
        let (minor, major) = self.order.minor_major(self.rows, self.columns);
        self.ld.saturating_mul(major - 1).saturating_add(minor)
    }

    pub(crate) fn check_dimensions(&self) -> Result<()> {
        let Self { rows, columns, ld, .. } = *self;
        require!(
            rows.max(columns) <= MAX_DIMENSION,
            "the matrices are {rows} × {columns}, but each side must be at most {MAX_DIMENSION}"
        );
        let (name, _) = self.order.minor_major("rows", "columns");
        let (minor, _) = self.order.minor_major(rows, columns);
        require!(ld >= minor, "`ld` is {ld}, but it must be at least `{name}` ({minor})");
        require!(ld <= i32::MAX as usize, "`ld` is {ld}, but it must be at most {}", i32::MAX);
        Ok(())
    }

    pub(crate) fn check_within(&self, len: usize) -> Result<()> {
        self.check_dimensions()?;
        let Self { rows, columns, count, .. } = *self;
        let needed = self.required_len();
        require!(
            needed <= len,
            "the memory has {len} elements, but {count} matrices of {rows} × {columns} in this layout need {needed}"
        );
        Ok(())
    }

    /// Matrices that are written must follow one another, or interleave their columns (rows, in row-major order).
    pub(crate) fn check_disjoint(&self) -> Result<()> {
        if self.is_empty() || self.count == 1 {
            return Ok(());
        }
        let (minor, _) = self.order.minor_major(self.rows, self.columns);
        let (stride, span) = (self.stride, self.matrix_span());
        let interleaved = stride >= minor && stride.saturating_mul(self.count - 1) <= self.ld - minor;
        require!(
            stride >= span || interleaved,
            "`stride` is {stride}, but matrices that are written must not overlap: make it at least {span}"
        );
        Ok(())
    }
}
