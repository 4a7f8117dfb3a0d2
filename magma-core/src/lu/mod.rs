//! LU with partial pivoting, and what follows from it.

mod determinant;
pub(crate) mod factor;
pub(crate) mod inverse;
mod owned;
mod pivots;
pub(crate) mod solve;

pub use determinant::*;
pub use factor::*;
pub use inverse::*;
pub use owned::{Inverse, Lu};
pub use pivots::Pivots;
pub use solve::*;
