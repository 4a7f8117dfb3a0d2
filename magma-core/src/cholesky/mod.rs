//! Cholesky, and what follows from it.
//!
//! Only the lower case is written. The upper triangle of A is the lower triangle of Aᵀ, which is conj(A): the
//! transposed view gets a factor L with conj(A) = L Lᴴ, and so leaves U = Lᵀ with A = Uᴴ U.

mod by_rows;
mod determinant;
mod factor;
mod inverse;
mod owned;
mod solve;

pub(crate) use by_rows::CholeskyByRows;
pub use determinant::*;
pub use factor::*;
pub use inverse::*;
pub use owned::Cholesky;
pub use solve::*;
