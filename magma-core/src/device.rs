//! Where work runs.

use std::sync::Arc;

use crate::{Queue, Result, backend::cuda::CudaDevice};

/// What plans need to know about a GPU.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gpu {
    /// The driver's name for it, such as `NVIDIA H100 80GB HBM3`.
    pub name: String,
    /// The compute capability that kernels are compiled for, such as `(9, 0)`.
    pub capability: (u32, u32),
    /// The most shared memory that one block may have.
    pub shared_bytes: usize,
    /// The number of multiprocessors.
    pub multiprocessors: usize,
    /// The most blocks in a cluster, or 0 if the GPU or the compiler has none that the kernels can use.
    pub cluster_blocks: usize,
}

impl Gpu {
    /// A GPU that need not be there, with the limits that the CUDA programming guide gives for its capability, and
    /// the multiprocessors of a common model.
    pub fn described(name: &str, capability: (u32, u32)) -> Self {
        let kib = match capability {
            (7, 0 | 2) => 96,
            (7, _) => 64,
            (8, 0 | 7) => 163,
            (8 | 12, _) => 99,
            (9..=11, _) => 227,
            _ => 48,
        };
        let multiprocessors = match capability {
            (8, 0) => 108,
            (9..=10, _) => 132,
            _ => 40,
        };
        let cluster_blocks = Self::most_in_cluster(capability, multiprocessors);
        Self { name: name.into(), capability, shared_bytes: kib << 10, multiprocessors, cluster_blocks }
    }

    /// Eight blocks are portable. A data-centre chip takes 16 if one of its eight groups of multiprocessors has as many,
    /// which is sure when they have over 14 on average: they come in pairs.
    pub(crate) fn most_in_cluster(capability: (u32, u32), multiprocessors: usize) -> usize {
        match capability {
            (9..=10, _) if multiprocessors > 8 * 14 => 16,
            (9.., _) => multiprocessors.min(8),
            _ => 0,
        }
    }

    /// Whether it has FP64 tensor cores that keep up with its FP32 units: the data-centre chips since Ampere.
    pub(crate) fn has_fast_tensor_cores(&self) -> bool {
        matches!(self.capability, (8..=10, 0))
    }
}

/// A GPU or the host's CPU.
#[derive(Clone)]
pub struct Device(pub(crate) Kind);

#[derive(Clone)]
pub(crate) enum Kind {
    Cuda(Arc<CudaDevice>),
    #[cfg(feature = "host")]
    Host,
}

impl Device {
    /// The first GPU, or the host if there is no NVIDIA driver or no GPU.
    ///
    /// # Errors
    /// A GPU that is there but cannot be used, say for lack of NVRTC, is an error and not a reason to run slowly.
    pub fn best() -> Result<Self> {
        #[cfg(feature = "host")]
        if Self::cuda_count()? == 0 {
            return Ok(Self::host());
        }
        Self::cuda(0)
    }

    /// The GPU with this CUDA ordinal, in its primary context.
    ///
    /// # Errors
    /// [`Error::Unavailable`](crate::Error::Unavailable) without a driver or such a GPU,
    /// [`Error::Compiler`](crate::Error::Compiler) without NVRTC, and [`Error::Table`](crate::Error::Table) if one of
    /// the user's tuning tables is malformed.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Ok(Self(Kind::Cuda(CudaDevice::open(ordinal)?)))
    }

    /// The number of GPUs: 0 without an NVIDIA driver.
    pub fn cuda_count() -> Result<usize> {
        CudaDevice::count()
    }

    /// The CPU, through LAPACK. Its calls finish before they return.
    #[cfg(feature = "host")]
    pub fn host() -> Self {
        Self(Kind::Host)
    }

    /// A new queue; on a GPU, with a stream of its own.
    pub fn queue(&self) -> Result<Queue> {
        Ok(match &self.0 {
            Kind::Cuda(gpu) => Queue::new(self.clone(), Arc::new(gpu.new_queue()?)),
            #[cfg(feature = "host")]
            Kind::Host => Queue::new(self.clone(), Arc::new(crate::backend::host::Host)),
        })
    }

    /// The GPU's description, or `None` for the host.
    pub fn gpu(&self) -> Option<&Gpu> {
        self.as_cuda().map(|device| &device.gpu)
    }

    /// The GPU's name, or `host`.
    pub fn name(&self) -> &str {
        self.gpu().map_or("host", |gpu| &gpu.name)
    }

    /// Waits for the whole device, and gives memory back to the driver. The library otherwise keeps what its buffers
    /// have freed, for the next ones.
    pub fn trim_memory(&self) -> Result<()> {
        self.as_cuda().map_or(Ok(()), CudaDevice::trim_memory)
    }

    /// Whether it can use the memory of `other` directly.
    pub(crate) fn reaches(&self, other: &Self) -> Result<bool> {
        self.as_cuda().zip(other.as_cuda()).map_or(Ok(true), |(own, other)| own.reach(other))
    }

    /// Whether both are the same GPU, or the host.
    pub(crate) fn is(&self, other: &Self) -> bool {
        self.as_cuda().map(std::ptr::from_ref) == other.as_cuda().map(std::ptr::from_ref)
    }

    pub(crate) fn as_cuda(&self) -> Option<&CudaDevice> {
        match &self.0 {
            Kind::Cuda(device) => Some(device),
            #[cfg(feature = "host")]
            Kind::Host => None,
        }
    }
}

impl std::fmt::Debug for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Device").field(&self.name()).finish()
    }
}
