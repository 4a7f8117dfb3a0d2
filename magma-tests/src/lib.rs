//! The tester and the test matrix.

pub mod dense;
pub mod generate;
pub mod residual;
