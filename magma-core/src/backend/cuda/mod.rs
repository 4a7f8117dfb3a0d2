//! The CUDA backend: a device with its kernels and memory pool, and queues on its streams.

mod blas;
mod device;
#[cfg(feature = "host")]
mod hybrid;
mod lane;
mod launch;
mod lines;
mod lower;
mod queue;
mod run;
mod staging;
mod tools;

use cudarc::driver::{
    CudaStream, DriverError,
    sys::{CUresult, CUstreamCaptureStatus},
};
pub(crate) use device::CudaDevice;
use itertools::Itertools;
use magma_kernels::Kernel;
pub(crate) use queue::CudaQueue;

use crate::{Error, Gpu, Precision, Result, backend::Op};

/// The distinct kernels that `ops` run on `gpu`.
pub(crate) fn kernels(gpu: &Gpu, precision: Precision, ops: &[Op]) -> Vec<Kernel> {
    ops.iter().filter_map(|op| lower::lower(gpu, precision, op).kernel()).unique().collect()
}

pub(crate) fn is_capturing(stream: &CudaStream) -> Result<bool> {
    Ok(stream.capture_status()? != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        let cause = error.error_string().map_or("no description".into(), |text| text.to_string_lossy());
        let remedy = if error.0 == CUresult::CUDA_ERROR_OUT_OF_MEMORY { ": free some of the GPU's memory" } else { "" };
        Self::Device(format!("the CUDA driver reports {:?} ({cause}){remedy}", error.0))
    }
}
