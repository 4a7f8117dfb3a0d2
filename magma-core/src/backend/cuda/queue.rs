//! A queue on a CUDA stream.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use cudarc::driver::{CudaStream, result, sys};
use parking_lot::Mutex;

use super::{
    CudaDevice,
    blas::{Blas, Gemm},
    lower::{self, Step},
};
use crate::{
    Error, Precision, Result,
    backend::{Backend, Op, Owner},
};

pub(crate) struct CudaQueue {
    device: Arc<CudaDevice>,
    stream: Arc<CudaStream>,
    owner: Owner,
    /// cuBLAS takes half a second to load, so it waits for the first gemm.
    blas: Mutex<Option<Blas>>,
}

impl Drop for CudaQueue {
    fn drop(&mut self) {
        self.device.spare_blas.lock().extend(self.blas.get_mut().take());
    }
}

/// Memory that is freed in the order of its stream.
struct Workspace<'a> {
    address: u64,
    stream: &'a CudaStream,
}

impl Drop for Workspace<'_> {
    fn drop(&mut self) {
        // SAFETY: it came from the pool, and work on other streams has joined this one.
        unsafe { free(self.stream, self.address) }
    }
}

/// # Safety
/// `address` must be an allocation that nothing uses after the work now on `stream`.
unsafe fn free(stream: &CudaStream, address: u64) {
    // SAFETY: the caller's promise. It fails only after a device fault or in a broken capture, which other calls
    // report.
    let _ = stream.context().bind_to_thread().and_then(|()| unsafe { result::free_async(address, stream.cu_stream()) });
}

impl CudaQueue {
    pub(super) fn new(device: Arc<CudaDevice>, stream: Arc<CudaStream>) -> Self {
        static QUEUES: AtomicU64 = AtomicU64::new(1);
        Self { device, stream, owner: Owner(QUEUES.fetch_add(1, Ordering::Relaxed)), blas: Mutex::new(None) }
    }

    /// The stream, with its context made current.
    fn bind(&self) -> Result<sys::CUstream> {
        self.device.context.bind_to_thread()?;
        Ok(self.stream.cu_stream())
    }

    /// The steps of `ops`, and the function of each step that has a kernel.
    fn load(&self, precision: Precision, ops: &[Op]) -> Result<(Vec<Step>, Vec<sys::CUfunction>)> {
        let steps: Vec<_> = ops.iter().map(|op| lower::lower(&self.device.gpu, precision, op)).collect();
        let functions = self.device.functions(steps.iter().filter_map(Step::kernel))?;
        Ok((steps, functions))
    }
}

fn gemms(steps: &[Step]) -> impl Iterator<Item = &Gemm> {
    steps.iter().filter_map(|step| if let Step::Gemm(gemm) = step { Some(gemm) } else { None })
}

impl Backend for CudaQueue {
    fn owner(&self) -> Owner {
        self.owner
    }

    fn stream(&self) -> Option<&Arc<CudaStream>> {
        Some(&self.stream)
    }

    fn allocate(&self, bytes: usize) -> Result<u64> {
        self.device.allocate(bytes, &self.stream)
    }

    unsafe fn free(&self, address: u64, _: usize) {
        // SAFETY: the caller's promise.
        unsafe { free(&self.stream, address) }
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
        unsafe { result::memcpy_htod_async(to, from, self.bind()?) }?;
        self.synchronize()
    }

    unsafe fn download(&self, to: &mut [u8], from: u64) -> Result<()> {
        // SAFETY: the caller's promise, and `to` outlives the copy because of the wait.
        unsafe { result::memcpy_dtoh_async(to, from, self.bind()?) }?;
        self.synchronize()
    }

    fn wait_for(&self, other: &dyn Backend) -> Result<()> {
        let same_device = other.stream().filter(|stream| *stream.context() == self.device.context);
        let refusal = || Error::Argument("`to` is a queue of another device: copy the data through the host".into());
        Ok(self.stream.join(same_device.ok_or_else(refusal)?)?)
    }

    fn synchronize(&self) -> Result<()> {
        Ok(self.stream.synchronize()?)
    }

    fn prepare(&self, precision: Precision, ops: &[Op]) -> Result<()> {
        let (steps, _) = self.load(precision, ops)?;
        if gemms(&steps).next().is_some() {
            Blas::ready(&mut self.blas.lock(), &self.device, &self.stream)?;
        }
        Ok(())
    }

    unsafe fn run(&self, precision: Precision, ops: &[Op]) -> Result<()> {
        self.bind()?;
        let (steps, functions) = self.load(precision, ops)?;
        let mut lock = gemms(&steps).next().map(|_| self.blas.lock());
        let blas = lock.as_mut().map(|slot| Blas::ready(slot, &self.device, &self.stream)).transpose()?;
        let bytes = gemms(&steps).map(Gemm::workspace_bytes).max();
        let address = bytes.map(|bytes| self.allocate(bytes)).transpose()?;
        let workspace = address.map(|address| Workspace { address, stream: &self.stream });

        let mut functions = functions.into_iter();
        for step in &steps {
            let function = step.kernel().and_then(|_| functions.next());
            // SAFETY: the caller's promise covers the views, and the workspace is freed after the last step.
            unsafe {
                match (step, function, blas.zip(workspace.as_ref())) {
                    (Step::Kernel(launch), Some(function), _) => launch.enqueue(function, &self.stream)?,
                    (Step::Gemm(gemm), addresses, Some((blas, workspace))) => {
                        if let Some(function) = addresses {
                            for (view, array) in gemm.operands().into_iter().zip(gemm.arrays(workspace.address)) {
                                lower::addresses(view, array).enqueue(function, &self.stream)?;
                            }
                        }
                        blas.run(gemm, &self.stream, workspace.address)?;
                    }
                    _ => unreachable!("every step has been given what it needs"),
                }
            }
        }
        Ok(())
    }
}
