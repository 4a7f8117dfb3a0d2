//! Matrices of different sizes in one call: MAGMA's `vbatched`.
//!
//! The functions do to each matrix what their namesakes at the crate's root do. Every argument has one matrix for each
//! matrix of the others, and any of them may be empty.
//!
//! ```
//! use magma_core::{Device, Info, Transpose, mixed::{self, MixedBatch, MixedPivots}};
//!
//! let queue = Device::best()?.queue()?;
//! // Systems of order 2 and 1.
//! let shapes = [(2, 2), (1, 1)];
//! let mut a = MixedBatch::from_slice(&queue, &[1.0, 2.0, 3.0, 4.0, 2.0], &shapes)?;
//! let mut b = MixedBatch::from_slice(&queue, &[4.0, 6.0, 8.0], &[(2, 1), (1, 1)])?;
//! let (mut pivots, mut info) = (MixedPivots::new(&queue, &shapes)?, Info::new(&queue, 2)?);
//! mixed::getrf(&queue, a.as_mut(), &mut pivots, &mut info)?;
//! mixed::getrs(&queue, Transpose::No, a.as_ref(), &pivots, b.as_mut())?;
//! info.check(&queue)?;
//! assert_eq!(b.to_vec(&queue)?, [1.0, 1.0, 4.0]);
//! # Ok::<(), magma_core::Error>(())
//! ```

mod batch;
mod call;
mod pivots;
mod routines;
mod table;

pub use batch::{MixedBatch, MixedMut, MixedRef, RawMatrix};
pub(crate) use call::plan;
pub use pivots::MixedPivots;
pub use routines::*;
