//! The peers' handles.

use anyhow::{Context, Result, ensure};
use cudarc::{
    cublas::{self, CudaBlas},
    cusolver::{self, DnHandle},
};
use magma_core::Queue;

use super::{Call, methods};
use crate::case::Case;

/// NVIDIA's libraries on the stream of a queue.
pub struct Vendor {
    cublas: CudaBlas,
    cusolver: Option<DnHandle>,
}

impl Vendor {
    /// Loads cuBLAS, and cuSOLVER if one of `cases` needs it. Each takes about half a second.
    pub fn new(queue: &Queue, cases: &[Case]) -> Result<Self> {
        const ADVICE: &str = "put its folder on LD_LIBRARY_PATH";
        let stream = queue.cuda_stream().context("the peer needs a GPU, but the device is the host")?;
        // SAFETY: this only tries to load the library.
        ensure!(unsafe { cublas::sys::is_culib_present() }, "the peer, cuBLAS (libcublas), was not found: {ADVICE}");
        // This also makes the stream's context current, which cuSOLVER relies on.
        let cublas = CudaBlas::new(stream.clone())?;
        if !cases.iter().flat_map(methods).flatten().any(|call| matches!(call, Call::Potrf | Call::Potrs)) {
            return Ok(Self { cublas, cusolver: None });
        }
        // SAFETY: as above.
        let present = unsafe { cusolver::sys::is_culib_present() };
        ensure!(present, "Cholesky's peer, cuSOLVER (libcusolver), or a library that it needs was not found: {ADVICE}");
        Ok(Self { cublas, cusolver: Some(DnHandle::new(stream.clone()).context("cuSOLVER did not start")?) })
    }

    pub(super) fn cublas(&self) -> cublas::sys::cublasHandle_t {
        *self.cublas.handle()
    }

    pub(super) fn cusolver(&self) -> Result<cusolver::sys::cusolverDnHandle_t> {
        self.cusolver.as_ref().map(DnHandle::cu).context("cuSOLVER was not loaded for this case")
    }
}
