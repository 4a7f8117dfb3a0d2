//! A CUDA status with the explanation that the real driver never gives.

use cudarc::driver::sys::CUresult;

#[derive(Debug)]
pub struct Error {
    pub code: CUresult,
    /// Empty for a status that correct programs meet too, such as a lack of memory.
    pub reason: String,
}

pub type Result<T = ()> = std::result::Result<T, Error>;

impl From<CUresult> for Error {
    fn from(code: CUresult) -> Self {
        Self { code, reason: String::new() }
    }
}

/// An [`Error`] from the name of a status and a format string.
macro_rules! error {
    ($code:ident, $($reason:tt)+) => {
        $crate::error::Error { code: cudarc::driver::sys::CUresult::$code, reason: format!($($reason)+) }
    };
}

/// Returns an [`Error`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            return Err($crate::error::error!($($error)+));
        }
    };
}

pub(crate) use {ensure, error};
