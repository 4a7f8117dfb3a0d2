//! Dense linear algebra on NVIDIA GPUs, for a million tiny matrices or a few large ones.
//!
//! ```
//! use magma_core::{Batch, Device};
//!
//! let queue = Device::best()?.queue()?;
//! // Two systems of order 2, column by column.
//! let a = Batch::from_slice(&queue, &[1.0, 2.0, 3.0, 4.0, 2.0, 0.0, 0.0, 4.0], 2, 2, 2)?;
//! let mut b = Batch::from_slice(&queue, &[4.0, 6.0, 2.0, 8.0], 2, 1, 2)?;
//! let lu = a.lu(&queue)?;
//! lu.solve(&queue, b.as_mut())?;
//! lu.check(&queue)?;
//! assert_eq!(b.to_vec(&queue)?, [1.0, 1.0, 1.0, 2.0]);
//! # Ok::<(), magma_core::Error>(())
//! ```
//!
//! There are two layers. [`Batch`], [`Lu`], [`Cholesky`] and [`Qr`] own their memory. The functions with the names of
//! LAPACK and the BLAS, such as [`getrf`] and [`gemm()`], work in place on views ([`BatchRef`], [`BatchMut`]). Calls
//! are enqueued on a [`Queue`] and return at once; only those that take or return host data wait, such as the ones in
//! [`host`], and those whose [plan](plan::Plan::Large) gives the CPU their panels.
//!
//! [`distributed`] spreads one matrix over several GPUs, and [`host`] also takes more data than they hold.

// Lets `#[precisions]` name this crate in the same way from inside and outside.
extern crate self as magma_core;

mod backend;
mod blas;
mod cholesky;
mod device;
pub mod distributed;
mod error;
pub mod host;
mod lu;
mod matrix;
pub mod mixed;
pub mod plan;
mod program;
mod qr;
mod queue;
mod scalar;
mod schedule;
mod trace;

pub use blas::*;
pub use cholesky::*;
pub use cudarc;
pub use device::{Device, Gpu};
pub use error::{Error, Result};
pub use lu::*;
pub use magma_kernels::{Diagonal, Order};
pub use matrix::{Batch, BatchMut, BatchRef, Borrowed, BorrowedMut, Buffer, Info, Layout};
pub use qr::*;
pub use queue::Queue;
pub use scalar::{Precision, Scalar, c32, c64};
pub use trace::{Span, Timeline, Trace};
