//! What can go wrong.

/// The result of a call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed call. Apart from [`Error::Device`], it is found before the first launch, so the inputs are untouched.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument breaks a rule. The text names the argument, its value and the rule.
    #[error("{0}")]
    Argument(String),
    /// The driver, a library or the device asked for is not there. The text names the remedy.
    #[error("{0}")]
    Unavailable(String),
    /// An allocation failed.
    #[error("{device} has no room for {bytes} more bytes: free some of its memory, or split the batch")]
    OutOfMemory {
        /// The device's name.
        device: String,
        /// The size of the allocation.
        bytes: usize,
    },
    /// A call on host memory has too little of a device's memory, even out of core.
    #[error("the call may take {budget} bytes of a device's memory, but it needs at least {least}")]
    Budget {
        /// That of [`Queue::with_memory`](crate::Queue::with_memory), or else what is free.
        budget: usize,
        /// The least that would do.
        least: usize,
    },
    /// NVRTC is missing or rejected a kernel.
    #[error(transparent)]
    Compiler(#[from] magma_kernels::Error),
    /// The driver or cuBLAS reported a fault, which may be that they found no memory for their own code.
    #[error("{0}")]
    Device(String),
    /// A tuning table cannot be read. The text names the file, the line and the cause.
    #[error("{0}")]
    Table(String),
    /// A pivot, or an entry on the diagonal of a triangular factor, is exactly zero. Only
    /// [`Info::check`](crate::Info::check) and its callers return this.
    #[error("matrix {matrix} is singular: the pivot of column {column} is zero (both counted from 0)")]
    Singular {
        /// The first singular matrix of the batch, from 0.
        matrix: usize,
        /// Its first column with a zero pivot, from 0.
        column: usize,
    },
    /// A Cholesky factorization failed. Only [`Info::check`](crate::Info::check) and its callers return this.
    #[error(
        "matrix {matrix} is not positive definite: the pivot of column {column} is not positive (both counted from 0)"
    )]
    NotPositiveDefinite {
        /// The first such matrix of the batch, from 0.
        matrix: usize,
        /// The last column of its first leading minor that is not positive definite, from 0.
        column: usize,
    },
}

/// Returns [`Error::Argument`] with the formatted text unless the condition holds.
macro_rules! require {
    ($condition:expr, $($text:tt)+) => {
        if !$condition {
            return Err($crate::Error::Argument(format!($($text)+)));
        }
    };
}
pub(crate) use require;
