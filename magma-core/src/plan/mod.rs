//! How a call runs: which kernel, in which shape, or which blocking.
//!
//! A [`Plan`] changes speed, never correctness. The library, the tuner and the tests share this one description of
//! what fits a problem ([`Plan::fits`]), what is worth timing ([`Plan::candidates`]) and what to do on a GPU that
//! nobody has timed ([`Plan::heuristic`]). Measured choices are in [`Tables`], where a [`Planner`] finds them.

pub(crate) mod blas;
mod candidates;
mod cholesky;
mod heuristic;
mod large;
mod planner;
mod qr;
mod routine;
mod table;
mod tables;

use std::fmt;

pub use magma_kernels::{
    ChunkShape, FlowShape, LaneShape, PanelShape, ProductShape, ReflectShape, RelayShape, TileShape, VectorShape,
    WarpShape,
};
pub use planner::{Choice, Origin, Planner};
pub use routine::Routine;
use serde::{Deserialize, Serialize};
pub use table::{Entry, Table};
pub use tables::Tables;

use crate::{Gpu, Precision};

/// What a plan is chosen for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Problem {
    /// The routine.
    pub routine: Routine,
    /// Its precision.
    pub precision: Precision,
    /// Rows of A, or of C in a product.
    pub m: usize,
    /// Columns of A, or of C in a product. [`Routine::Unmqr`] has `n` reflectors of `m` rows.
    pub n: usize,
    /// Right-hand sides per matrix, or the depth of a product, or 0 for a routine that has neither.
    pub rhs: usize,
    /// The number of matrices.
    pub batch: usize,
}

impl Problem {
    /// Matrices of order `n`, with one right-hand side if the routine takes any.
    pub fn square(routine: Routine, precision: Precision, n: usize, batch: usize) -> Self {
        Self { routine, precision, m: n, n, rhs: routine.has_rhs().into(), batch }
    }

    /// The problem whose entries in a [`Table`] serve for this one: itself, or one that runs on the same shapes.
    pub fn tuned_as(&self) -> Self {
        match self.routine {
            Routine::Ungqr => Self { routine: Routine::Geqrf, ..*self },
            Routine::Potrs if self.rhs > 1 => Self { routine: Routine::Getrs, ..*self },
            _ => *self,
        }
    }

    /// Whether the right-hand sides fill the narrowest strip.
    fn has_many_rhs(&self) -> bool {
        self.routine == Routine::Getri || matches!(self.routine, Routine::Getrs | Routine::Potrs) && self.rhs >= 8
    }

    /// The columns beside A that a warp must have room for. Its solves take more by the same number at a time.
    fn warp_rhs(&self) -> usize {
        match self.routine {
            Routine::Getrs | Routine::Getri | Routine::Potrs => 1,
            Routine::Gesv | Routine::Posv => self.rhs,
            _ => 0,
        }
    }
}

/// Such as `dgetrs 200 × 200, rhs 3, batch 500`.
impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { routine, precision, m, n, rhs, batch } = *self;
        let rhs = if routine.has_rhs() { format!(", rhs {rhs}") } else { String::new() };
        f.pad(&format!("{precision}{routine} {m} × {n}{rhs}, batch {batch}"))
    }
}

/// A way to run a [`Problem`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase", deny_unknown_fields)]
pub enum Plan {
    /// On the host: by LAPACK or the BLAS, matrix by matrix.
    Lapack,
    /// Any routine in one kernel, with each matrix in the registers of part of a warp.
    Warp(WarpShape),
    /// One kernel on strips of columns: a block per matrix for `getrf` and for `gesv` with a few right-hand sides, or
    /// per strip of X for `getrs` and `getri`.
    Tiled(TileShape),
    /// An order just past a multiple of 32, with the odd columns apart. For `getrf` they go first, and
    /// [`Tiled`](Self::Tiled) on the rest applies them as it loads. For `getri` they are a solve of their own, beside
    /// [`Columns`](Self::Columns). Either way the rest is spared a warp.
    Bordered(TileShape),
    /// `getrs` or `getri` of any order, with a warp for every few columns of X. It needs very many of them.
    Columns {
        /// Each warp's share of X at a time.
        tile: TileShape,
        /// Warps per block, which share the factors: up to 8.
        warps: u8,
    },
    /// `getrs` in one kernel that streams the factors once for every few right-hand sides.
    Vector(VectorShape),
    /// `geqrf`, `ungqr` or `unmqr` in one kernel, with what it writes in registers.
    Lanes(LaneShape),
    /// `potrf` or `unmqr` of any size in one kernel.
    Chunked(ChunkShape),
    /// `gemm` in one kernel, with a block per tile of C.
    Product(ProductShape),
    /// `gemv` in one kernel, with a few lanes for every few rows.
    Dots,
    /// A product by cuBLAS, or by one of our kernels where cuBLAS cannot express it.
    Cublas {
        /// One gemm per matrix, over several streams, and not one batched gemm.
        streamed: bool,
    },
    /// `getrf` column by column in device memory: slow, but for a panel of any height. `geqrf` and `ungqr`
    /// take it for a single column.
    Unblocked,
    /// `getrf`, `potrf`, `geqrf` or `ungqr` by panels.
    Blocked {
        /// Columns per panel.
        block: usize,
        /// A panel is halved until one kernel factors at most this many columns.
        leaf: usize,
        /// An update with the work of a cube of this side, or more, runs as one gemm per matrix over several streams.
        streams_from: usize,
    },
    /// `getrs` or `getri` by halving the triangles, with gemm between the halves.
    Recursive {
        /// The order up to which one kernel solves.
        leaf: usize,
        /// As in [`Plan::Blocked`].
        streams_from: usize,
    },
    /// `getrf` or `geqrf` of a panel in one kernel, in the shared memory of a team of blocks.
    Team(PanelShape),
    /// `geqrf` of up to eight columns of any height, with a pass over them for each.
    Tall {
        /// The most blocks that share a matrix.
        blocks: u8,
    },
    /// `unmqr` in one kernel, with the rows split among a team of blocks.
    Split(ReflectShape),
    /// `potrf` in one kernel, with a block for each square tile.
    Flow(FlowShape),
    /// `getrs` for a few right-hand sides, in a kernel for each triangle with a block for every few rows.
    Relay(RelayShape),
    /// `unmqr` by `larft` and `larfb`.
    Products {
        /// The most reflectors at a time.
        block: usize,
    },
    /// `getrf`, `potrf` or `geqrf` as its left and right halves, each with its own plan.
    Halved {
        /// It fits only more columns than these, so it leaves the halves to other plans.
        above: usize,
    },
    /// `getrf`, `potrf`, `geqrf` or `ungqr` of a few large matrices by panels, each with its own plan. A factorization
    /// goes on with the plan for what is left.
    Large {
        /// Columns of the first panel.
        block: usize,
        /// Where and when it is factored.
        panel: Panel,
        /// A square, column-major `getrf` is transposed in place before and after, so that it swaps contiguous rows.
        by_rows: bool,
        /// It fits only while more columns than these are left to factor.
        above: usize,
    },
    /// By other routines, each with its own plan: `gesv` as `getrf` and `getrs`, for example.
    Composed,
}

/// How a panel of [`Plan::Large`] stands to the update of the columns after it by the panel before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Panel {
    /// After that update.
    Behind,
    /// Beside it, for an update that takes longer than the panel.
    Beside,
    /// Beside it, with the update held back until the panel starts, so that the panel finds the GPU free.
    Ahead,
    /// The CPU factors it meanwhile, so the call waits. The GPU does while a graph is captured, and for arrays of
    /// pointers.
    Host,
}

impl Plan {
    /// The value of `streams_from` that always takes the batched gemm.
    pub const NEVER_STREAMED: usize = 1 << 30;
    /// The most odd columns that a kernel applies as it loads.
    pub(crate) const MAX_BORDER: usize = 8;
    /// The most right-hand sides that a warp carries through its factorization.
    const MAX_FUSED_RHS: usize = 8;
    /// The largest triangle that some kernel solves on every GPU.
    const MAX_SOLVE_LEAF: usize = 1024;

    /// Whether it can run `problem`, in every layout, on `gpu` or, without one, on the host.
    pub fn fits(&self, problem: &Problem, gpu: Option<&Gpu>) -> bool {
        use Routine::*;
        let (&Problem { routine, m, n, .. }, element) = (problem, problem.precision.element());
        match (*self, routine, gpu) {
            (_, Potrs, _) => self.fits(&Problem { routine: Getrs, ..*problem }, gpu),
            (Self::Lapack, _, None) => !routine.is_composed(),
            (Self::Composed, _, _) => routine.is_composed(),
            (Self::Team(_) | Self::Tall { .. } | Self::Split(_) | Self::Flow(_) | Self::Relay(_), ..)
            | (Self::Products { .. } | Self::Halved { .. } | Self::Large { .. }, ..) => {
                large::fits(*self, problem, gpu)
            }
            (_, Gemm | Gemv, Some(gpu)) => blas::fits(*self, problem, gpu),
            (Self::Blocked { block, leaf, .. }, Getrf | Potrf | Geqrf | Ungqr, _) => (1..=block).contains(&leaf),
            (Self::Recursive { leaf, .. }, Getrs | Getri, _) => (1..=Self::MAX_SOLVE_LEAF).contains(&leaf),
            (Self::Unblocked, Getrf, Some(_)) => true,
            (_, Potrf | Posv, Some(gpu)) => cholesky::fits(*self, problem, gpu),
            (_, Geqrf | Ungqr | Unmqr, Some(gpu)) => qr::fits(*self, problem, gpu),
            (Self::Warp(shape), Getrf | Getrs | Getri | Gesv | Inverse, Some(gpu)) => {
                let rhs = problem.warp_rhs();
                m > 0 && rhs <= Self::MAX_FUSED_RHS && shape.fits(element, m, n, rhs, gpu.shared_bytes)
            }
            (Self::Tiled(shape), Getrf, Some(gpu)) => {
                let data = if n <= shape.width.into() {
                    shape.panel_registers(element)
                } else {
                    shape.data_registers(element)
                };
                shape.fits(element, m, data) && shape.lu_bytes(element, m, n) <= gpu.shared_bytes
            }
            (Self::Bordered(shape), Getrf | Getri, Some(_)) => {
                let (border, rest) = (Self::border(m), m - Self::border(m));
                let rest_fits = match routine {
                    Getrf => Self::Tiled(shape).fits(&Problem { m: rest, n: rest, ..*problem }, gpu),
                    _ => Self::columns_beside_border(shape, m).fits(problem, gpu),
                };
                m == n && rest > 0 && (1..=Self::MAX_BORDER).contains(&border) && rest_fits
            }
            (Self::Tiled(shape), Gesv, Some(gpu)) => {
                m > 0
                    && shape.rows == 1
                    && (1..=VectorShape::columns(element, usize::MAX)).contains(&problem.rhs)
                    && shape.fits(element, m, shape.data_registers(element))
                    && shape.lu_bytes(element, m, n) <= gpu.shared_bytes
            }
            (Self::Tiled(shape), Getrs | Getri, Some(gpu)) => {
                shape.fits(element, m, shape.data_registers(element))
                    && shape.solve_bytes(element, m) <= gpu.shared_bytes
            }
            (Self::Columns { tile, warps }, Getrs | Getri, Some(gpu)) => {
                (1..=8).contains(&warps)
                    && tile.fits(element, 1, tile.data_registers(element))
                    && m <= gpu.shared_bytes
                    && tile.columns_bytes(element, warps.into(), m) <= gpu.shared_bytes
            }
            (Self::Vector(shape), Getrs, Some(gpu)) => shape.fits(element, m, gpu.shared_bytes),
            _ => false,
        }
    }

    /// The columns that go first under [`Plan::Bordered`].
    pub(crate) fn border(order: usize) -> usize {
        order % 32
    }

    /// What inverts the other columns under [`Plan::Bordered`]: the most warps, up to four, that leave none idle.
    pub(crate) fn columns_beside_border(tile: TileShape, order: usize) -> Self {
        let needed = (order - Self::border(order)).div_ceil(tile.width.max(1).into());
        Self::Columns { tile, warps: (2..=4).rfind(|&warps| needed.is_multiple_of(warps.into())).unwrap_or(1) }
    }

    /// Whether it is a single operation, and so can be a step of a plan that is not.
    pub fn is_leaf(&self) -> bool {
        !matches!(
            self,
            Self::Bordered(_)
                | Self::Blocked { .. }
                | Self::Recursive { .. }
                | Self::Composed
                | Self::Products { .. }
                | Self::Halved { .. }
                | Self::Large { .. }
        )
    }

    /// Whether the schedules of large matrices can follow it.
    pub(crate) fn is_for_large(&self) -> bool {
        self.is_leaf() || matches!(self, Self::Halved { .. } | Self::Large { .. })
    }
}

/// As in a table.
impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&table::inline(self))
    }
}
