//! The device code, its compiler and its cache.
//!
//! Kernels are CUDA C++ templates in `cuda/`, embedded in this crate. A [`Kernel`] names an instance, and a
//! [`Compiler`] turns its [`Source`] into an image for the GPU at hand, through NVRTC and a cache on disk.
//!
//! | Variable | Effect |
//! |---|---|
//! | `MAGMA_CACHE` | The cache's folder. The default is `magma/kernels` in the platform's cache folder. |
//! | `MAGMA_ARCH` | The target, as `sm_90` for a cubin or `compute_80` for PTX, which runs older GPUs' code on a newer one. |

pub mod args;
mod cache;
mod chunk;
mod compiler;
mod error;
mod headers;
mod kernel;
mod lanes;
mod nvrtc;
mod part;
mod product;
mod shape;
mod sweeps;
mod target;
mod team;

pub use chunk::ChunkShape;
pub use compiler::{Compiled, Compiler, Source};
pub use error::Error;
pub use kernel::{Blas, Element, Kernel, Order, Teamwork, Template, Walk};
pub use lanes::{LaneShape, LaneTile};
pub use part::Part;
pub use product::ProductShape;
pub use shape::{Staging, TileShape, VectorShape, WarpShape, WarpTile};
pub use sweeps::{Diagonal, Pivoting, Sweeps};
pub use team::{FlowShape, MAX_TEAM_BLOCKS, PanelShape, ReflectShape, RelayShape, Team};
