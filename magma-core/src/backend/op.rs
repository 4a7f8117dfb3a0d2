//! The leaf operations: what algorithms ask of a backend.

use magma_kernels::{Part, Sweeps};

use crate::{Precision, c64, matrix::View, plan::Plan};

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
    /// `potrf` of the lower triangle of the square `source` into that of `factors`. They, `info` and `first` are as in
    /// [`Op::Factor`]. The other triangle of `factors` is not written.
    ///
    /// With `x`, which only [`Plan::Warp`] takes, it is `posv`: `x` is solved with L Lᴴ, or with the conjugate of that
    /// if `x_conjugate`, and is NaN where `info` is not 0.
    Cholesky { source: View, factors: View, info: View, first: usize, x: Option<View>, x_conjugate: bool, plan: Plan },
    /// `geqrf` of the m × n `source` into `factors`, as in [`Op::Factor`]. `tau` are columns of min(m, n) scalars.
    Qr { source: View, factors: View, tau: View, plan: Plan },
    /// `ung2r` of `source` into `a`, as in [`Op::Factor`], with a reflector for each column.
    FormQ { source: View, a: View, tau: View, plan: Plan },
    /// C = Q C, or Qᴴ C if `adjoint`. `v` is `c.rows` × `tau.rows`; its unit diagonal and the zeros above are implied.
    /// If `v` is conjugated, so is all of Q.
    Reflect { v: View, tau: View, c: View, adjoint: bool, plan: Plan },
    /// Overwrites `x` by solving with the square `triangles` as `sweeps` says. They alone may be conjugated.
    /// `pivots` are there if `sweeps` has pivoting.
    Substitute { triangles: View, pivots: Option<View>, x: View, sweeps: Sweeps, plan: Plan },
    /// `laswp`: for each j, upward or in `reverse`, swaps row j of `a` with row `pivots[j] - 1 - first`.
    SwapRows { a: View, pivots: View, first: usize, reverse: bool },
    /// C = α A B + β C, in `part` of C. `a` and `b` may be conjugated, and may have no columns and no rows.
    /// β = 0 does not read C, and α = 0 reads neither A nor B. The host ignores `plan`.
    Product { alpha: c64, a: View, b: View, beta: c64, c: View, part: Part, plan: Plan },
    /// `to` = α `from` + β `to`, in `part`. They have one shape and any two orders, and `from` may be conjugated.
    /// (1, 0) copies bits. β = 0 does not read `to`, and α = 0 does not read `from`, which may then be `to`.
    Combine { alpha: c64, from: View, beta: c64, to: View, part: Part },
    /// Transposes square matrices in place. Only on a GPU.
    Mirror { a: View },
    /// Overwrites `part` of the matrices.
    Fill { to: View, part: Part, with: Filling },
    /// Reads the diagonals of the square `factors`, which may be 0 × 0, and writes each output that is there.
    /// `info` is the first zero, from 1. Without `pivots` the determinant is that of L Lᴴ: its logarithm is doubled.
    ScanDiagonal { factors: View, pivots: Option<View>, determinants: Option<DeterminantViews>, info: Option<View> },
    /// Copies between the host's memory and the device's. The views are strided, and have one shape and order.
    Transfer { host: View, device: View, direction: Direction },
    /// Likewise, from the memory of `lane` to that of the current one. The elements need not be scalars.
    Send { from: View, lane: usize, to: View },
    /// Lets operations run side by side. Running them all in order is always right.
    Order(Ordering),
}

/// Operations that run in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Track {
    Main,
    /// What the others will wait for, and so goes first.
    Urgent,
    Upload,
    Download,
}

impl Track {
    pub const ALL: [Self; 4] = [Self::Main, Self::Urgent, Self::Upload, Self::Download];

    pub const fn of(self, lane: usize) -> Place {
        Place { lane, track: self }
    }
}

/// A track of one of a queue's [lanes](crate::Queue::with_lanes).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    pub lane: usize,
    pub track: Track,
}

impl Place {
    /// Where a call starts and ends.
    pub const FIRST: Self = Track::Main.of(0);
}

/// A track starts by awaiting a signal of its lane's main one, which awaits its last, be it by way of others.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Ordering {
    /// What follows is in this place.
    Switch(Place),
    /// Marks this point of the track. A call's signals have rising numbers.
    Signal(usize),
    /// The track waits for an earlier signal.
    Await(usize),
    /// The calling thread waits for an earlier signal, and reports that this share of the call is `done`.
    Report { signal: usize, done: f64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Upload,
    Download,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Filling {
    /// As `laset`, in any shape.
    Constant { off_diagonal: c64, diagonal: c64 },
    /// NaN in the matrices whose `info` is not 0. The others stay as they are.
    NanWhereFailed { info: View },
}

impl Filling {
    pub const ZERO: Self = Self::Constant { off_diagonal: c64::ZERO, diagonal: c64::ZERO };
    pub const IDENTITY: Self = Self::Constant { off_diagonal: c64::ZERO, diagonal: c64::ONE };
}

/// Both 1 × 1. A singular matrix has sign 0 and logarithm -∞.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DeterminantViews {
    /// det / |det|, in the operation's precision.
    pub signs: Option<View>,
    /// ln |det|, in its real precision.
    pub logarithms: View,
}

impl Op {
    /// Copies the bits of whole matrices.
    pub fn copy(from: View, to: View) -> Self {
        Self::copy_part(from, to, Part::All)
    }

    pub fn copy_part(from: View, to: View, part: Part) -> Self {
        Self::Combine { alpha: c64::ONE, from, beta: c64::ZERO, to, part }
    }

    pub fn for_each_view(&mut self, mut visit: impl FnMut(&mut View)) {
        let mut all = |views: &mut [&mut View], others: &mut [&mut Option<View>]| {
            views.iter_mut().for_each(|view| visit(view));
            others.iter_mut().flat_map(|view| view.as_mut()).for_each(&mut visit);
        };
        match self {
            Self::Factor { source: a, factors: b, pivots: c, info: d, .. }
            | Self::FactorAndSolve { a, pivots: b, info: c, x: d, .. } => all(&mut [a, b, c, d], &mut []),
            Self::Cholesky { source, factors, info, x, .. } => all(&mut [source, factors, info], &mut [x]),
            Self::Invert { source: a, inverse: b, info: c, .. }
            | Self::Qr { source: a, factors: b, tau: c, .. }
            | Self::FormQ { source: a, a: b, tau: c, .. }
            | Self::Reflect { v: a, tau: b, c, .. }
            | Self::Product { a, b, c, .. } => all(&mut [a, b, c], &mut []),
            Self::Substitute { triangles, pivots, x, .. } => all(&mut [triangles, x], &mut [pivots]),
            Self::SwapRows { a, pivots: b, .. }
            | Self::Combine { from: a, to: b, .. }
            | Self::Fill { to: a, with: Filling::NanWhereFailed { info: b }, .. }
            | Self::Send { from: a, to: b, .. }
            | Self::Transfer { host: a, device: b, .. } => all(&mut [a, b], &mut []),
            Self::Fill { to, .. } | Self::Mirror { a: to } => all(&mut [to], &mut []),
            Self::ScanDiagonal { factors, pivots, info, .. } => all(&mut [factors], &mut [pivots, info]),
            Self::Order(_) => {}
        }
        if let Self::Invert { determinants: Some(views), .. } | Self::ScanDiagonal { determinants: Some(views), .. } =
            self
        {
            all(&mut [&mut views.logarithms], &mut [&mut views.signs]);
        }
    }

    /// The nearest name in LAPACK, and the matrices that it works on.
    fn subject(&self) -> Option<(&'static str, View)> {
        Some(match *self {
            Self::Factor { factors, .. } => ("getrf", factors),
            Self::FactorAndSolve { a, .. } => ("gesv", a),
            Self::Invert { inverse, .. } => ("getri", inverse),
            Self::Cholesky { factors, x, .. } => (if x.is_some() { "posv" } else { "potrf" }, factors),
            Self::Qr { factors, .. } => ("geqrf", factors),
            Self::FormQ { a, .. } => ("ungqr", a),
            Self::Reflect { c, .. } => ("unmqr", c),
            Self::Substitute { x, .. } => ("trsm", x),
            Self::SwapRows { a, .. } => ("laswp", a),
            Self::Product { c, part, .. } => (if part == Part::All { "gemm" } else { "herk" }, c),
            Self::Combine { to, .. } => ("geadd", to),
            Self::Mirror { a } => ("transpose", a),
            Self::Fill { to, .. } => ("laset", to),
            Self::ScanDiagonal { factors, .. } => ("diag", factors),
            Self::Transfer { device, direction: Direction::Upload, .. } => ("setmatrix", device),
            Self::Transfer { device, .. } => ("getmatrix", device),
            Self::Send { to, .. } => ("copymatrix", to),
            Self::Order(_) => return None,
        })
    }

    /// Its name in a trace.
    pub fn describe(&self, precision: Precision) -> String {
        self.subject()
            .map_or_else(String::new, |(name, view)| format!("{precision}{name} {} × {}", view.rows, view.columns))
    }

    pub fn is_empty(&self) -> bool {
        match *self {
            Self::Reflect { tau: steps, c: to, .. } | Self::SwapRows { a: to, pivots: steps, .. } => {
                to.is_empty() || steps.is_empty()
            }
            Self::Product { alpha, a, beta, c, .. } => {
                c.is_empty() || beta == c64::ONE && (a.is_empty() || alpha == c64::ZERO)
            }
            Self::ScanDiagonal { factors, .. } => factors.count == 0,
            _ => self.subject().is_some_and(|(_, view)| view.is_empty()),
        }
    }
}
