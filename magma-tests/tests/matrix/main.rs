//! The test matrix: every routine, precision, layout and kind of plan, on the device that `MAGMA_TEST_DEVICE` names.
//! `docs/testing.md` is its manual.

mod behaviour;
mod harness;
mod lu;
mod plans;
mod templates;
