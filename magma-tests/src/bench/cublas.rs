//! The peer's handle.

use anyhow::{Context, Result, ensure};
use cudarc::cublas::{CudaBlas, sys};
use magma_core::Queue;

/// cuBLAS on the stream of a queue.
pub struct Cublas(CudaBlas);

impl Cublas {
    /// Loads the library, which takes about half a second.
    pub fn new(queue: &Queue) -> Result<Self> {
        let stream =
            queue.cuda_stream().context("the peer is cuBLAS, which needs a GPU, but the device is the host")?;
        // SAFETY: this only tries to load the library.
        let present = unsafe { sys::is_culib_present() };
        ensure!(present, "the peer, cuBLAS (libcublas), was not found: put its folder on LD_LIBRARY_PATH");
        Ok(Self(CudaBlas::new(stream.clone())?))
    }

    pub(super) fn handle(&self) -> sys::cublasHandle_t {
        *self.0.handle()
    }
}
