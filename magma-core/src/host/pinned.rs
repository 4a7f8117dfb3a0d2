//! Host memory that GPUs reach without the CPU.

use std::{
    ops::{Deref, DerefMut},
    ptr::NonNull,
    sync::Arc,
};

use cudarc::driver::{CudaContext, DriverError, result, sys};

use crate::{Error, Queue, Result, Scalar, matrix::host_zeros};

/// A slice in pinned memory, which crosses the bus at its full rate. It cannot be paged out, and making it takes time, so
/// it pays where it is used more than once. For a queue of the host it is ordinary memory.
#[derive(Debug)]
pub struct Pinned<T> {
    elements: NonNull<[T]>,
    /// That it is pinned in.
    context: Option<Arc<CudaContext>>,
}

// SAFETY: it owns its elements, as a `Box` does.
unsafe impl<T: Send> Send for Pinned<T> {}
// SAFETY: likewise.
unsafe impl<T: Sync> Sync for Pinned<T> {}

impl<T: Scalar> Pinned<T> {
    /// `len` zeros, for every GPU if `queue` is on one.
    pub fn zeros(queue: &Queue, len: usize) -> Result<Self> {
        let Some(context) = queue.cuda_stream().map(|stream| stream.context()).filter(|_| len > 0) else {
            return Ok(Self { elements: Box::leak(host_zeros(len)?.into_boxed_slice()).into(), context: None });
        };
        let bytes = len.saturating_mul(size_of::<T>());
        let no_room = Error::OutOfMemory { device: "host".into(), bytes };
        context.bind_to_thread()?;
        // SAFETY: the context is current, and zeros are scalars.
        unsafe {
            let start = match result::malloc_host(bytes.min(isize::MAX as usize), sys::CU_MEMHOSTALLOC_PORTABLE) {
                Err(DriverError(sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => return Err(no_room),
                start => NonNull::new(start?.cast::<T>()).ok_or(no_room)?,
            };
            start.write_bytes(0, len);
            Ok(Self { elements: NonNull::slice_from_raw_parts(start, len), context: Some(context.clone()) })
        }
    }
}

impl<T> Deref for Pinned<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: they are initialised, and live as long as `self`.
        unsafe { self.elements.as_ref() }
    }
}

impl<T> DerefMut for Pinned<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: likewise, and `self` is borrowed mutably.
        unsafe { self.elements.as_mut() }
    }
}

impl<T> Drop for Pinned<T> {
    fn drop(&mut self) {
        // SAFETY: it came from the one allocator or the other, and calls are done with a slice when they return. Freeing
        // fails only after a device fault, which other calls report.
        unsafe {
            match &self.context {
                Some(context) => {
                    _ = context.bind_to_thread().and_then(|()| result::free_host(self.elements.as_ptr().cast()))
                }
                None => drop(Box::from_raw(self.elements.as_ptr())),
            }
        }
    }
}
