//! A simulated GPU for tests: one shared library that stands in for the CUDA driver, NVRTC and cuBLAS.
//!
//! [`api`] holds the exported C functions. They act on one `machine`, which owns the memory and the streams and
//! postpones all work until the host waits for it. `kernel` compiles device code for the host and runs its threads as
//! fibers. `docs/simulator.md` is the manual.

pub mod api;
mod error;
mod kernel;
mod machine;
mod settings;
