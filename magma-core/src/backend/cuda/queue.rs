//! A queue on a CUDA stream.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use cudarc::driver::{CudaStream, result, sys};
use parking_lot::Mutex;

use super::{CudaDevice, lane::Lane, run::run, tools::Tools};
use crate::{
    Error, Layout, Precision, Result,
    backend::{Backend, Direction, Op, Owner, Setting},
    matrix::View,
};

/// From this size on, copies repay the pinning of the staging memory.
const STAGED_BYTES: usize = 32 << 20;

pub(crate) struct CudaQueue {
    pub(super) device: Arc<CudaDevice>,
    pub stream: Arc<CudaStream>,
    owner: Owner,
    tools: Mutex<Option<Tools>>,
}

impl Drop for CudaQueue {
    fn drop(&mut self) {
        self.device.spare_tools.lock().extend(self.tools.get_mut().take());
    }
}

impl CudaQueue {
    pub(super) fn new(device: Arc<CudaDevice>, stream: Arc<CudaStream>) -> Self {
        static QUEUES: AtomicU64 = AtomicU64::new(1);
        Self { device, stream, owner: Owner(QUEUES.fetch_add(1, Ordering::Relaxed)), tools: Mutex::new(None) }
    }

    /// The stream, with its context made current.
    pub(super) fn bind(&self) -> Result<sys::CUstream> {
        self.device.context.bind_to_thread()?;
        Ok(self.stream.cu_stream())
    }

    /// Copies between an address of the host and one of the device, on all cores.
    ///
    /// # Safety
    /// Both must have `bytes`, and what is written must be the caller's alone.
    unsafe fn stage(&self, addresses: [u64; 2], bytes: usize, direction: Direction) -> Result<()> {
        let [host, device] = addresses.map(|address| View::strided(address, 1, Layout::column_major(bytes, 1, 1)));
        // SAFETY: the caller's promise. A transfer has no use for the precision.
        unsafe { self.run(Precision::S, &[Op::Transfer { host, device, direction }], Setting::default()) }
    }

    /// A call holds no lock on them, as it may call back. One that comes meanwhile gets others.
    pub(super) fn take_tools(&self) -> Tools {
        self.tools.lock().take().or_else(|| self.device.spare_tools.lock().pop()).unwrap_or_default()
    }

    pub(super) fn keep_tools(&self, tools: Tools) {
        let mut own = self.tools.lock();
        // A queue that has started cuBLAS keeps it, for its captures.
        let has_blas = own.as_ref().is_some_and(|own| own.blas.is_some());
        let spare = if has_blas { Some(tools) } else { own.replace(tools) };
        drop(own);
        spare.into_iter().for_each(|spare| self.device.spare_tools.lock().push(spare));
    }
}

impl Backend for CudaQueue {
    fn owner(&self) -> Owner {
        self.owner
    }

    fn as_cuda(&self) -> Option<&CudaQueue> {
        Some(self)
    }

    fn free_bytes(&self) -> Result<Option<usize>> {
        self.device.free_bytes().map(Some)
    }

    fn allocate(&self, bytes: usize) -> Result<u64> {
        self.device.allocate(bytes, &self.stream)
    }

    unsafe fn free(&self, address: u64, _: usize) {
        // SAFETY: the caller's promise. It fails only after a device fault or in a broken capture, which other calls
        // report.
        let _ = self.bind().map(|stream| unsafe { result::free_async(address, stream) });
    }

    unsafe fn zero(&self, address: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        Ok(unsafe { result::memset_d8_async(address, 0, bytes, self.bind()?) }?)
    }

    unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        Ok(unsafe { result::memcpy_dtod_async(to, from, bytes, self.bind()?) }?)
    }

    unsafe fn upload(&self, to: u64, from: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise, and `from` outlives the copy because of the wait.
        unsafe {
            match from.len() {
                STAGED_BYTES.. => self.stage([from.as_ptr() as u64, to], from.len(), Direction::Upload)?,
                _ => result::memcpy_htod_async(to, from, self.bind()?)?,
            }
        }
        self.synchronize()
    }

    unsafe fn download(&self, to: &mut [u8], from: u64) -> Result<()> {
        // SAFETY: the caller's promise, and `to` outlives the copy because of the wait.
        unsafe {
            match to.len() {
                STAGED_BYTES.. => self.stage([to.as_mut_ptr() as u64, from], to.len(), Direction::Download)?,
                _ => result::memcpy_dtoh_async(to, from, self.bind()?)?,
            }
        }
        self.synchronize()
    }

    fn wait_for(&self, other: &dyn Backend) -> Result<()> {
        let same_device =
            other.as_cuda().map(|other| &other.stream).filter(|stream| *stream.context() == self.device.context);
        let refusal = || Error::Argument("`to` is a queue of another device: copy the data through the host".into());
        Ok(self.stream.join(same_device.ok_or_else(refusal)?)?)
    }

    fn synchronize(&self) -> Result<()> {
        Ok(self.stream.synchronize()?)
    }

    fn prepare(&self, precision: Precision, ops: &[Op]) -> Result<()> {
        Lane::load(self, precision, ops.iter()).map(drop)
    }

    unsafe fn run(&self, precision: Precision, ops: &[Op], setting: Setting) -> Result<()> {
        let others = setting.lanes.iter().map(|lane| lane.as_cuda().expect("lanes are of one kind"));
        // SAFETY: the caller's promise.
        unsafe { run(&Vec::from_iter([self].into_iter().chain(others)), precision, ops, setting) }
    }
}
