//! Owned memory of a device.

use std::marker::PhantomData;

use bytemuck::Pod;

use crate::{BatchMut, BatchRef, Error, Layout, Queue, Result, Scalar, error::require, matrix::View};

/// Elements in a device's memory. They belong to one queue and are freed in its order, so a buffer may be dropped
/// while calls that use it are still running.
#[derive(Debug)]
pub struct Buffer<T> {
    queue: Queue,
    address: u64,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    /// `len` zeros.
    pub fn zeros(queue: &Queue, len: usize) -> Result<Self> {
        // SAFETY: the memory is ours, and it is written before anyone can read it.
        unsafe {
            let buffer = Self::uninitialised(queue, len)?;
            if buffer.bytes() > 0 {
                queue.backend.zero(buffer.address, buffer.bytes())?;
            }
            Ok(buffer)
        }
    }

    /// A copy of host data. Waits for the copy.
    pub fn from_slice(queue: &Queue, elements: &[T]) -> Result<Self> {
        // SAFETY: all of it is written on the next line.
        let mut buffer = unsafe { Self::uninitialised(queue, elements.len()) }?;
        buffer.write(queue, elements)?;
        Ok(buffer)
    }

    /// # Safety
    /// Elements must be written before they are read.
    pub(crate) unsafe fn uninitialised(queue: &Queue, len: usize) -> Result<Self> {
        let address = match len.saturating_mul(size_of::<T>()) {
            0 => 0,
            bytes if bytes <= isize::MAX as usize => queue.backend.allocate(bytes)?,
            bytes => return Err(Error::OutOfMemory { device: queue.device().name().into(), bytes }),
        };
        Ok(Self { queue: queue.clone(), address, len, element: PhantomData })
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The address of the first element on the device, or 0 if there is none.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// Overwrites all elements with host data. Waits for the copy.
    pub fn write(&mut self, queue: &Queue, elements: &[T]) -> Result<()> {
        self.check_range(queue, 0, elements.len())?;
        require!(
            elements.len() == self.len,
            "`elements` has length {}, but the buffer has {}",
            elements.len(),
            self.len
        );
        if self.bytes() == 0 {
            return Ok(());
        }
        // SAFETY: the lengths are equal, and the call waits for the copy.
        unsafe { queue.backend.upload(self.address, bytemuck::cast_slice(elements)) }
    }

    /// Copies the elements from `start` on into `elements`. Waits for all earlier calls on the queue.
    pub fn read(&self, queue: &Queue, start: usize, elements: &mut [T]) -> Result<()> {
        self.check_range(queue, start, elements.len())?;
        if size_of_val(elements) == 0 {
            return queue.synchronize();
        }
        // SAFETY: the range lies in the buffer, and the call waits for the copy.
        unsafe { queue.backend.download(bytemuck::cast_slice_mut(elements), self.address_of(start)) }
    }

    /// All elements, on the host. Waits for all earlier calls on the queue.
    pub fn to_vec(&self, queue: &Queue) -> Result<Vec<T>> {
        let mut elements = host_zeros(self.len)?;
        self.read(queue, 0, &mut elements)?;
        Ok(elements)
    }

    /// Copies all of `source` to the elements from `start` on.
    pub fn copy_from(&mut self, queue: &Queue, start: usize, source: &Self) -> Result<()> {
        queue.check_owns("source", source.queue.owner())?;
        self.check_range(queue, start, source.len)?;
        if source.bytes() == 0 {
            return Ok(());
        }
        // SAFETY: two distinct buffers, in range, and both freed in the order of this queue.
        unsafe { queue.backend.copy(self.address_of(start), source.address, source.bytes()) }
    }

    /// Gives the buffer to another queue of the same device, whose later calls wait for the earlier ones of its
    /// present queue.
    pub fn hand_over(&mut self, to: &Queue) -> Result<()> {
        to.backend.wait_for(&*self.queue.backend)?;
        self.queue = to.clone();
        Ok(())
    }

    /// The buffer as `count` contiguous vectors, once `queue` is known to own it. `name` is the argument's.
    pub(crate) fn vectors(&self, queue: &Queue, name: &str, len: usize, count: usize) -> Result<View> {
        debug_assert_eq!(len * count, self.len);
        queue.check_owns(name, self.queue.owner())?;
        Ok(View::strided(self.address, size_of::<T>(), Layout::column_major(len, 1, count)))
    }

    fn check_range(&self, queue: &Queue, start: usize, len: usize) -> Result<()> {
        let end = start.saturating_add(len);
        require!(end <= self.len, "the range is {start}..{end}, but the buffer has {} elements", self.len);
        queue.check_owns("self", self.queue.owner())
    }

    fn address_of(&self, index: usize) -> u64 {
        self.address + (index * size_of::<T>()) as u64
    }
}

pub(crate) fn host_zeros<T: Pod>(len: usize) -> Result<Vec<T>> {
    let bytes = len.saturating_mul(size_of::<T>());
    bytemuck::try_zeroed_vec(len).map_err(|()| Error::OutOfMemory { device: "host".into(), bytes })
}

impl<T> Buffer<T> {
    fn bytes(&self) -> usize {
        self.len * size_of::<T>()
    }
}

impl<T: Scalar> Buffer<T> {
    /// The elements as a batch of matrices.
    pub fn view(&self, layout: Layout) -> Result<BatchRef<'_, T>> {
        BatchRef::within(self.queue.owner(), self.address, self.len, layout)
    }

    /// The elements as a batch of matrices to overwrite.
    pub fn view_mut(&mut self, layout: Layout) -> Result<BatchMut<'_, T>> {
        BatchMut::disjoint(self.view(layout)?, layout)
    }

    /// [`view`](Self::view) for a layout that has been checked.
    pub(super) fn checked_view(&self, layout: Layout) -> BatchRef<'_, T> {
        BatchRef::new(self.queue.owner(), View::strided(self.address, size_of::<T>(), layout))
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        if self.bytes() > 0 {
            // SAFETY: allocated with this size on this device, and every call that used it was on this queue or
            // precedes a hand-over to it.
            unsafe { self.queue.backend.free(self.address, self.bytes()) }
        }
    }
}
