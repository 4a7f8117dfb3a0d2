//! Memory and leaf operations, on a GPU or the host. Backends never choose algorithms.

pub mod cuda;
#[cfg(feature = "host")]
pub mod host;
mod op;

use std::sync::Arc;

use cudarc::driver::CudaStream;
pub(crate) use magma_kernels::Part;
pub(crate) use op::{DeterminantViews, Filling, Op};

use crate::{Precision, Result};

/// Names the queue whose order protects some memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Owner(u64);

impl Owner {
    /// All host queues are one owner: their calls finish before they return, so borrows alone prevent races.
    #[cfg(feature = "host")]
    pub const HOST: Self = Self(0);
}

/// One queue of a device. Sizes in bytes are never 0.
pub(crate) trait Backend: Send + Sync {
    fn owner(&self) -> Owner;

    fn stream(&self) -> Option<&Arc<CudaStream>>;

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
    /// Their views must have the shapes that [`Op`] states, in memory that this queue owns. A view that is written
    /// must overlap no other view of its operation, except where `Op` allows it.
    unsafe fn run(&self, precision: Precision, ops: &[Op]) -> Result<()>;
}
