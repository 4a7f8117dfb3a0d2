//! The test matrix: every routine, precision, layout and kind of plan, on the device that `MAGMA_TEST_DEVICE` names.
//! `docs/testing.md` is its manual.

mod behaviour;
mod blas;
mod boundaries;
mod cases;
mod cholesky;
mod harness;
mod lanes;
mod large;
mod lu;
mod mixed;
mod plans;
mod properties;
mod qr;
mod scale;
mod tables;
mod templates;
