//! Why a kernel could not be compiled.

/// Why a kernel could not be compiled. The cache never fails: a fault in it costs only a compile.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No usable NVRTC is on the library path.
    #[error(
        "{cause}; install the CUDA toolkit (12 or newer) or the Python wheel `nvidia-cuda-nvrtc`, \
         and put the folder that holds libnvrtc on LD_LIBRARY_PATH"
    )]
    NvrtcMissing {
        /// What was wrong with the library.
        cause: &'static str,
    },
    /// NVRTC cannot generate code that the GPU runs.
    #[error(
        "NVRTC {}.{} cannot compile for compute capability {}.{}; use a CUDA release that supports it \
         (CUDA 13 dropped those before 7.5), or change MAGMA_ARCH if it is set",
        .version.0, .version.1, .capability.0, .capability.1
    )]
    UnsupportedCapability {
        /// The compute capability asked for.
        capability: (u32, u32),
        /// NVRTC's version.
        version: (u32, u32),
    },
    /// `MAGMA_ARCH` does not name an architecture.
    #[error("MAGMA_ARCH is `{0}`, but it must look like `sm_90` or `compute_80`")]
    InvalidArchitecture(String),
    /// NVRTC rejected the source.
    #[error("the kernel `{name}` in {header} did not compile:\n{log}")]
    Compile {
        /// The kernel's entry point.
        name: &'static str,
        /// The header that defines the kernel.
        header: &'static str,
        /// NVRTC's messages.
        log: String,
    },
    /// NVRTC failed for a reason other than the source.
    #[error("NVRTC failed with {0}")]
    Nvrtc(String),
}
