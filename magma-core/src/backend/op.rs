//! The leaf operations: what algorithms ask of a backend.

use magma_kernels::Sweeps;

use crate::{matrix::View, plan::Plan};

/// One step over a batch. All its views have the same `count`; those that are only read may have stride 0.
///
/// `pivots` are column vectors of `i32` in LAPACK's form, and `info` is 1 × 1 of `i32`. Whoever reads pivot j clamps
/// it to the rows from j to the last, so no value can lead outside a matrix.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Op {
    /// `getrf` of the m × n `source` into `factors`, which has the same order and may be the same view.
    ///
    /// The matrices may be the panel at (`first`, `first`) of larger ones: `first` is added to the min(m, n) `pivots`
    /// and to a nonzero `info`, and unless `first` is 0, an `info` that is already nonzero stays.
    Factor { source: View, factors: View, pivots: View, info: View, first: usize, plan: Plan },
    /// `gesv`, in place. `x` is NaN where `info` is not 0. Only on a GPU.
    FactorAndSolve { a: View, pivots: View, info: View, x: View, plan: Plan },
    /// The inverses of `source`, NaN where `info` is not 0. Only with [`Plan::Warp`].
    Invert { source: View, inverse: View, info: View, determinants: Option<DeterminantViews>, plan: Plan },
    /// Overwrites `x` by solving with the square `triangles` as `sweeps` says. They alone may be conjugated.
    /// `pivots` are there if `sweeps` has pivoting.
    Substitute { triangles: View, pivots: Option<View>, x: View, sweeps: Sweeps, plan: Plan },
    /// `laswp`: for each j, upward or in `reverse`, swaps row j of `a` with row `pivots[j] - 1 - first`.
    SwapRows { a: View, pivots: View, first: usize, reverse: bool },
    /// C -= A B. `a` alone may be conjugated. `streamed` asks for one gemm per matrix, over several streams.
    SubtractProduct { a: View, b: View, c: View, streamed: bool },
    /// Copies matrices to others of the same shape and order.
    Copy { from: View, to: View },
    /// Overwrites matrices.
    Fill { to: View, with: Filling },
    /// Reads the diagonals of the square `factors`, which may be 0 × 0, and writes each output that is there.
    ScanDiagonal { factors: View, pivots: View, determinants: Option<DeterminantViews>, info: Option<View> },
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Filling {
    Zero,
    /// Ones on the diagonal and zeros elsewhere, in any shape.
    Identity,
    /// NaN in the matrices whose `info` is not 0. The others stay as they are.
    NanWhereFailed {
        info: View,
    },
}

/// Both 1 × 1. A singular matrix has sign 0 and logarithm -∞.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DeterminantViews {
    /// det / |det|, in the operation's precision.
    pub signs: View,
    /// ln |det|, in its real precision.
    pub logarithms: View,
}

impl Op {
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Factor { factors: a, .. } | Self::FactorAndSolve { a, .. } => a.is_empty(),
            Self::Invert { inverse: to, .. } | Self::Copy { to, .. } | Self::Fill { to, .. } => to.is_empty(),
            Self::Substitute { x, .. } => x.is_empty(),
            Self::SwapRows { a, pivots, .. } => a.is_empty() || pivots.is_empty(),
            Self::SubtractProduct { a, c, .. } => a.is_empty() || c.is_empty(),
            Self::ScanDiagonal { factors, .. } => factors.count == 0,
        }
    }
}
