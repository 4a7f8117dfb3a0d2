//! Starts a kernel.

use cudarc::driver::{CudaStream, result, sys};
use magma_kernels::{Kernel, args::Args};

use crate::Result;

/// A kernel with its arguments, on a one-dimensional grid of any length.
#[derive(Clone, Copy)]
pub struct Launch {
    pub kernel: Kernel,
    pub args: Args,
    pub blocks: usize,
    pub threads: usize,
    pub shared_bytes: usize,
}

impl Launch {
    /// # Safety
    /// `function` must be the loaded kernel, its context current, and the arguments' memory valid in the order of
    /// `stream`.
    pub unsafe fn enqueue(&self, function: sys::CUfunction, stream: &CudaStream) -> Result<()> {
        const MAX_GRID: usize = i32::MAX as usize;
        for first_block in (0..self.blocks).step_by(MAX_GRID) {
            let grid = ((self.blocks - first_block).min(MAX_GRID) as u32, 1, 1);
            let (block, shared_bytes) = ((self.threads as u32, 1, 1), self.shared_bytes as u32);
            let mut parameters = [(&raw const self.args).cast_mut().cast(), (&raw const first_block).cast_mut().cast()];
            // SAFETY: the caller's promise. The driver copies the parameters before it returns.
            unsafe { result::launch_kernel(function, grid, block, shared_bytes, stream.cu_stream(), &mut parameters) }?;
        }
        Ok(())
    }
}
