//! One matrix on several GPUs.
//!
//! A [`Distributed`] matrix is dealt in blocks to the [lanes](crate::Queue::with_lanes) of a queue. Each function does
//! what its namesake at the crate's root does, in the order of all the lanes, and returns at once. Pivots, `tau` and
//! `info` are on the first lane.
//!
//! ```
//! use magma_core::{
//!     Device, Info, Layout, Pivots, Transpose,
//!     distributed::{self, Distributed, Distribution},
//! };
//!
//! // With more GPUs, the other lanes would be queues of those.
//! let device = Device::best()?;
//! let queue = device.queue()?.with_lanes(&[device.queue()?])?;
//! let (square, column) = (Layout::column_major(2, 2, 1), Layout::column_major(2, 1, 1));
//! let mut a = Distributed::scatter(&queue, Distribution::by_columns(1), &[1.0, 2.0, 3.0, 4.0], square)?;
//! let mut b = Distributed::scatter(&queue, Distribution::by_columns(1), &[4.0, 6.0], column)?;
//! let (mut pivots, mut info) = (Pivots::new(&queue, 2, 2, 1)?, Info::new(&queue, 1)?);
//! distributed::getrf(&queue, &mut a, &mut pivots, &mut info)?;
//! distributed::getrs(&queue, Transpose::No, &a, &pivots, &mut b)?;
//! info.check(&queue)?;
//! assert_eq!(b.to_vec(&queue)?, [1.0, 1.0]);
//! # Ok::<(), magma_core::Error>(())
//! ```

mod factor;
mod matrix;
mod products;
mod solve;

pub use factor::*;
pub use matrix::{Blocks, Distributed, Distribution};
pub use products::*;
pub use solve::*;
