//! Memory and leaf operations, on a GPU or the host. Backends never choose algorithms.

pub mod cuda;
#[cfg(feature = "host")]
pub mod host;
mod op;

pub(crate) use magma_kernels::Part;
pub(crate) use op::{DeterminantViews, Direction, Filling, Op, Ordering, Place, Track};

use crate::{Precision, Result, Trace, queue::Progress};

/// Names the queue whose order protects some memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Owner(u64);

impl Owner {
    /// All host queues are one owner: their calls finish before they return, so borrows alone prevent races.
    #[cfg(feature = "host")]
    pub const HOST: Self = Self(0);
}

/// What a call has beside its queue and its operations.
#[derive(Clone, Copy, Default)]
pub(crate) struct Setting<'a> {
    /// The lanes after the first, which are of its kind.
    pub lanes: &'a [&'a dyn Backend],
    pub trace: Option<&'a Trace>,
    pub progress: Option<&'a Progress>,
}

/// One queue of a device. Sizes in bytes are never 0.
pub(crate) trait Backend: Send + Sync {
    fn owner(&self) -> Owner;

    fn as_cuda(&self) -> Option<&cuda::CudaQueue>;

    /// What a call may allocate without leaving the device's libraries short. The host sets no limit.
    fn free_bytes(&self) -> Result<Option<usize>>;

    /// Uninitialised memory, aligned to at least 16 bytes.
    fn allocate(&self, bytes: usize) -> Result<u64>;

    /// # Safety
    /// `address` and `bytes` must be those of an allocation of this device that only earlier calls on this queue use.
    unsafe fn free(&self, address: u64, bytes: usize);

    /// # Safety
    /// The range must be memory that this queue owns.
    unsafe fn zero(&self, address: u64, bytes: usize) -> Result<()>;

    /// # Safety
    /// Both ranges must be memory that this queue owns, and they must not overlap.
    unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()>;

    /// Copies from the host and waits.
    ///
    /// # Safety
    /// The range must be memory that this queue owns.
    unsafe fn upload(&self, to: u64, from: &[u8]) -> Result<()>;

    /// Copies to the host and waits.
    ///
    /// # Safety
    /// The range must be initialised memory that this queue owns.
    unsafe fn download(&self, to: &mut [u8], from: u64) -> Result<()>;

    /// Makes later calls wait for the earlier calls of `other`; an error if that is on another device.
    fn wait_for(&self, other: &dyn Backend) -> Result<()>;

    fn synchronize(&self) -> Result<()>;

    /// Compiles and loads what `ops` need, without touching their memory.
    fn prepare(&self, precision: Precision, ops: &[Op]) -> Result<()>;

    /// Runs `ops` in order. Any error but a device fault comes before the first of them has started.
    ///
    /// # Safety
    /// Their views must have the shapes that [`Op`] states, in memory that their lane owns. A view that is written
    /// must overlap no other view of its operation, except where `Op` allows it.
    unsafe fn run(&self, precision: Precision, ops: &[Op], setting: Setting) -> Result<()>;
}

/// A call's own memory, in parts. It is freed in the order of its queue.
pub(crate) struct Allocation<'a, const N: usize> {
    backend: &'a dyn Backend,
    bytes: usize,
    pub starts: [u64; N],
}

impl<'a, const N: usize> Allocation<'a, N> {
    /// Parts are a multiple of 256 bytes apart, which keeps the alignment that cuBLAS needs.
    pub fn in_parts(backend: &'a dyn Backend, sizes: [usize; N]) -> Result<Self> {
        let sizes = sizes.map(|size| size.next_multiple_of(256));
        let bytes = sizes.iter().sum();
        let mut next = if bytes > 0 { backend.allocate(bytes)? } else { 0 };
        let take = |size| {
            let end = next + size as u64;
            std::mem::replace(&mut next, end)
        };
        Ok(Self { backend, bytes, starts: sizes.map(take) })
    }
}

impl<const N: usize> Drop for Allocation<'_, N> {
    fn drop(&mut self) {
        if self.bytes > 0 {
            // SAFETY: only the call that has just been enqueued uses it.
            unsafe { self.backend.free(self.starts[0], self.bytes) }
        }
    }
}
