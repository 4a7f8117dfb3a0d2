//! The BLAS that the factorizations are built on.

mod elementwise;
mod gemm;
mod herk;
mod laswp;
mod options;
mod owned;
mod substitute;
mod trsm;

pub use elementwise::*;
pub use gemm::*;
pub use herk::*;
pub use laswp::*;
pub use options::{Side, Transpose, Uplo};
pub(crate) use substitute::{solve_triangle, substitute};
pub use trsm::*;
