//! The tester and the test matrix.

pub mod dense;
pub mod residual;
