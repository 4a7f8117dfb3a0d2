//! The views that callers hold: typed, and bound to a borrow and a queue.

use std::{marker::PhantomData, ops::Range};

use crate::{Layout, Queue, Result, Scalar, backend::Owner, error::require, matrix::View};

/// A read-only view of a batch of matrices. A single matrix is a batch of one.
#[derive(Clone, Copy, Debug)]
pub struct BatchRef<'a, T> {
    view: View,
    owner: Owner,
    borrow: PhantomData<&'a T>,
}

/// A view of a batch of matrices that a call may overwrite. No two of its entries share memory.
#[derive(Debug)]
pub struct BatchMut<'a, T> {
    shared: BatchRef<'a, T>,
    borrow: PhantomData<&'a mut T>,
}

impl<'a, T: Scalar> BatchRef<'a, T> {
    /// Views host memory, for queues of [`Device::host`](crate::Device::host).
    #[cfg(feature = "host")]
    pub fn from_host(elements: &'a [T], layout: Layout) -> Result<Self> {
        Self::within(Owner::HOST, elements.as_ptr() as u64, elements.len(), layout)
    }

    /// Views memory at a raw address.
    ///
    /// # Safety
    /// Every entry of the layout must be initialised memory of the queue's device, which nothing frees or writes
    /// until the calls that use the view have finished, other than in the queue's order.
    pub unsafe fn from_raw(queue: &Queue, address: u64, layout: Layout) -> Result<Self> {
        Self::within(queue.owner(), address, isize::MAX as usize / size_of::<T>(), layout)
    }

    /// Views `layout.count` matrices through an array of their addresses. `layout.offset` is added to each, and
    /// `layout.stride` is ignored.
    ///
    /// # Safety
    /// As [`from_raw`](Self::from_raw), for the array and for every matrix. Each address must be a multiple of
    /// `size_of::<T>()`.
    pub unsafe fn from_pointers(queue: &Queue, array: u64, layout: Layout) -> Result<Self> {
        layout.check_dimensions()?;
        require!(array.is_multiple_of(8), "the array of pointers is at {array:#x}, but it must be aligned to 8 bytes");
        Ok(Self::new(queue.owner(), View::pointers(array, size_of::<T>(), layout)))
    }

    /// Views the `len` elements at `address`, which the caller has borrowed for `'a`.
    pub(crate) fn within(owner: Owner, address: u64, len: usize, layout: Layout) -> Result<Self> {
        layout.check_within(len)?;
        let alignment = align_of::<T>() as u64;
        require!(
            address.is_multiple_of(alignment),
            "the memory is at {address:#x}, but it must be aligned to {alignment} bytes"
        );
        Ok(Self::new(owner, View::strided(address, size_of::<T>(), layout)))
    }

    pub(crate) fn new(owner: Owner, view: View) -> Self {
        Self { view, owner, borrow: PhantomData }
    }

    /// Rows of each matrix.
    pub fn rows(&self) -> usize {
        self.view.rows
    }

    /// Columns of each matrix.
    pub fn columns(&self) -> usize {
        self.view.columns
    }

    /// The number of matrices.
    pub fn count(&self) -> usize {
        self.view.count
    }

    /// The same block of every matrix.
    pub fn block(self, rows: Range<usize>, columns: Range<usize>) -> Result<Self> {
        check_range("rows", &rows, self.rows())?;
        check_range("columns", &columns, self.columns())?;
        Ok(Self { view: self.view.block(rows, columns), ..self })
    }

    /// Some of the matrices.
    pub fn matrices(self, matrices: Range<usize>) -> Result<Self> {
        check_range("matrices", &matrices, self.count())?;
        Ok(Self { view: self.view.matrices(matrices), ..self })
    }

    /// The transposes, in the same memory.
    pub fn transpose(self) -> Self {
        Self { view: self.view.transpose(), ..self }
    }

    /// The erased view, once `queue` is known to own it. `name` is the argument's.
    pub(crate) fn on(&self, queue: &Queue, name: &str) -> Result<View> {
        queue.check_owns(name, self.owner).map(|()| self.view)
    }

    /// As [`on`](Self::on), for an input beside the `count` matrices of the argument `other`.
    pub(crate) fn repeated_on(&self, queue: &Queue, name: &str, other: &str, count: usize) -> Result<View> {
        let own = self.count();
        require!(
            own == count || own == 1,
            "`{name}` has {own} matrices, but it must have one or as many as `{other}` ({count})"
        );
        Ok(self.on(queue, name)?.broadcast(count))
    }

    /// As [`on`](Self::on), for an argument that must be square.
    pub(crate) fn square_on(&self, queue: &Queue, name: &str) -> Result<View> {
        self.view.check_square(name)?;
        self.on(queue, name)
    }
}

impl<'a, T: Scalar> BatchMut<'a, T> {
    /// Views host memory, for queues of [`Device::host`](crate::Device::host).
    #[cfg(feature = "host")]
    pub fn from_host(elements: &'a mut [T], layout: Layout) -> Result<Self> {
        Self::disjoint(BatchRef::within(Owner::HOST, elements.as_mut_ptr() as u64, elements.len(), layout)?, layout)
    }

    /// Views memory at a raw address.
    ///
    /// # Safety
    /// As [`BatchRef::from_raw`]. Nothing else may read the entries either, other than in the queue's order, and no
    /// other argument of a call may overlap them.
    pub unsafe fn from_raw(queue: &Queue, address: u64, layout: Layout) -> Result<Self> {
        // SAFETY: the caller's promise.
        Self::disjoint(unsafe { BatchRef::from_raw(queue, address, layout) }?, layout)
    }

    /// Views matrices through an array of their addresses, as [`BatchRef::from_pointers`] does.
    ///
    /// # Safety
    /// As [`BatchRef::from_pointers`] and [`from_raw`](Self::from_raw). The matrices must not overlap one another.
    pub unsafe fn from_pointers(queue: &Queue, array: u64, layout: Layout) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { BatchRef::from_pointers(queue, array, layout) }.map(Self::new)
    }

    /// `shared` must view memory that the caller has borrowed mutably for `'a`.
    pub(crate) fn disjoint(shared: BatchRef<'a, T>, layout: Layout) -> Result<Self> {
        layout.check_disjoint().map(|()| Self::new(shared))
    }

    pub(crate) fn new(shared: BatchRef<'a, T>) -> Self {
        Self { shared, borrow: PhantomData }
    }

    /// A read-only view of the same matrices, which also gives their shape.
    pub fn as_ref(&self) -> BatchRef<'_, T> {
        self.shared
    }

    /// A shorter borrow, to pass to a call without giving this view up.
    pub fn as_mut(&mut self) -> BatchMut<'_, T> {
        BatchMut::new(self.shared)
    }

    /// The same block of every matrix.
    pub fn block(self, rows: Range<usize>, columns: Range<usize>) -> Result<Self> {
        self.shared.block(rows, columns).map(Self::new)
    }

    /// Some of the matrices.
    pub fn matrices(self, matrices: Range<usize>) -> Result<Self> {
        self.shared.matrices(matrices).map(Self::new)
    }

    /// The columns before `column`, and the rest: A and B of a stored [A B].
    pub fn split_columns(self, column: usize) -> Result<(Self, Self)> {
        let (all, rows) = (self.shared, 0..self.shared.rows());
        Ok((Self::new(all.block(rows.clone(), 0..column)?), Self::new(all.block(rows, column..all.columns())?)))
    }

    /// The transposes, in the same memory.
    pub fn transpose(self) -> Self {
        Self::new(self.shared.transpose())
    }
}

fn check_range(name: &str, range: &Range<usize>, len: usize) -> Result<()> {
    require!(range.start <= range.end && range.end <= len, "`{name}` is {range:?}, but it must lie within 0..{len}");
    Ok(())
}
