//! A caller's cudarc memory, lent to a queue.

use std::marker::PhantomData;

use bytemuck::Pod;
use cudarc::driver::{CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, SyncOnDrop};

use crate::{
    BatchMut, BatchRef, Error, Layout, Queue, Result, Scalar, backend::Owner, backend::cuda::is_capturing,
    error::require,
};

/// Anyone may implement cudarc's pointer traits without `unsafe`, so only its own types are trusted.
mod sealed {
    pub trait Memory {}
}
impl<U> sealed::Memory for CudaSlice<U> {}
impl<U> sealed::Memory for CudaView<'_, U> {}
impl<U> sealed::Memory for CudaViewMut<'_, U> {}

/// A `CudaSlice` or `CudaView` that calls may read. Dropping it tells cudarc's event tracking about those calls.
pub struct Borrowed<'a, T> {
    owner: Owner,
    address: u64,
    len: usize,
    element: PhantomData<&'a T>,
    _tracking: SyncOnDrop<'a>,
}

/// A `CudaSlice` or `CudaViewMut` that calls may overwrite.
pub struct BorrowedMut<'a, T>(Borrowed<'a, T>);

impl<'a, T: Scalar> Borrowed<'a, T> {
    /// Borrows memory that was allocated on the queue's stream. Its bytes are read as `T`, so a slice of reals can
    /// hold complex numbers.
    ///
    /// cudarc's event tracking cannot be captured in a graph. Borrow before a capture begins and drop after it ends.
    pub fn new<U: Pod>(queue: &'a Queue, slice: &'a (impl DevicePtr<U> + sealed::Memory)) -> Result<Self> {
        let stream = same_stream(queue, slice.stream())?;
        Ok(Self::from_parts(queue, slice.num_bytes(), slice.device_ptr(stream)))
    }

    fn from_parts(queue: &Queue, bytes: usize, (address, _tracking): (u64, SyncOnDrop<'a>)) -> Self {
        Self { owner: queue.owner(), address, len: bytes / size_of::<T>(), element: PhantomData, _tracking }
    }

    /// The memory as a batch of matrices.
    pub fn view(&self, layout: Layout) -> Result<BatchRef<'_, T>> {
        BatchRef::within(self.owner, self.address, self.len, layout)
    }
}

impl<'a, T: Scalar> BorrowedMut<'a, T> {
    /// As [`Borrowed::new`].
    pub fn new<U: Pod>(queue: &'a Queue, slice: &'a mut (impl DevicePtrMut<U> + sealed::Memory)) -> Result<Self> {
        let stream = same_stream(queue, slice.stream())?;
        Ok(Self(Borrowed::from_parts(queue, slice.num_bytes(), slice.device_ptr_mut(stream))))
    }

    /// The memory as a batch of matrices.
    pub fn view(&self, layout: Layout) -> Result<BatchRef<'_, T>> {
        self.0.view(layout)
    }

    /// The memory as a batch of matrices to overwrite.
    pub fn view_mut(&mut self, layout: Layout) -> Result<BatchMut<'_, T>> {
        BatchMut::disjoint(self.0.view(layout)?, layout)
    }
}

/// cudarc frees a slice in the order of its own stream, so only there does it outlive the calls that use it.
fn same_stream<'a>(queue: &'a Queue, of_slice: &CudaStream) -> Result<&'a CudaStream> {
    let stream = queue.cuda_stream().ok_or_else(|| Error::Argument("the host cannot borrow GPU memory".into()))?;
    require!(
        **stream == *of_slice,
        "`slice` was allocated on another stream: use `Queue::from_cuda_stream` with that one, or allocate it on \
         `queue.cuda_stream()`"
    );
    require!(
        !(stream.context().is_managing_stream_synchronization() && is_capturing(stream)?),
        "`slice` cannot be borrowed during a capture, which cudarc's event tracking would break: borrow it before"
    );
    Ok(stream)
}
