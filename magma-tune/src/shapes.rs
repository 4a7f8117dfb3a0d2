//! The shapes that each routine is tuned for.

use itertools::{chain, iproduct};
use magma_core::{
    Precision,
    plan::{
        Problem,
        Routine::{self, *},
    },
};
use magma_tests::suite::{self, TALL, grid_batch};

/// The odd ones stand for the sizes that are just past a power of two, whose rows are ragged and unaligned.
const SIZES: [usize; 32] = [
    2, 3, 4, 6, 8, 10, 12, 16, 20, 24, 28, 32, 36, 40, 48, 64, 71, 80, 96, 128, 135, 160, 192, 256, 263, 320, 384, 512,
    519, 640, 768, 1024,
];
/// One column past a power of two, which can be handled more cheaply than the seven of those.
const BORDERED_SIZES: [usize; 5] = [33, 65, 129, 257, 513];
/// The sizes that are also tuned for few matrices and for many right-hand sides.
const THIN_SIZES: [usize; 8] = [8, 16, 32, 64, 128, 256, 512, 1024];
const FEW_MATRICES: usize = 16;
const MANY_RHS: usize = 32;
/// A shorter list, for the routines whose candidates are slow or many.
const COARSE_SIZES: [usize; 20] = [2, 3, 4, 6, 8, 12, 16, 24, 32, 40, 48, 64, 80, 96, 128, 192, 256, 384, 512, 1024];
/// Past this order `posv` has one plan.
const FUSED_POSV: usize = 64;
/// One factorization past the grid, as (order, batch count).
const LARGE: (usize, usize) = (2048, 32);

/// The panels of blocked LU.
const LU_PANEL_ROWS: [usize; 7] = [256, 263, 512, 519, 768, 1024, 2048];
pub const LU_PANEL_COLUMNS: [usize; 2] = [64, 128];
const LU_PANEL_BATCH: usize = 128;
/// The panels of blocked QR.
const QR_PANEL_ROWS: [usize; 11] = [32, 40, 64, 72, 96, 128, 192, 256, 384, 512, 1024];
const QR_PANEL_COLUMNS: [usize; 3] = [8, 16, 32];
/// The rows of the products inside blocked routines.
const UPDATE_ROWS: [usize; 4] = [128, 256, 512, 1024];

/// The problems of one routine and precision.
pub struct Shapes<'a> {
    pub routine: Routine,
    pub precision: Precision,
    /// The numbers of rows that were asked for, if any were.
    pub sizes: &'a [usize],
}

impl Shapes<'_> {
    /// Empty for a routine that has no plans to choose from, or that is [tuned as](Problem::tuned_as) another.
    pub fn problems(&self) -> Vec<Problem> {
        let usual = |sizes| chain!(self.full(sizes), self.few(&THIN_SIZES));
        let large = || self.extra([self.square(LARGE.0, LARGE.1)]);
        match self.routine {
            Getrf => chain!(usual(&SIZES), self.full(&BORDERED_SIZES), self.lu_panels(), large()).collect(),
            Potrf => chain!(usual(&SIZES), large()).collect(),
            Getrs => chain!(usual(&SIZES), self.many_rhs()).collect(),
            Potrs => chain!(usual(&COARSE_SIZES), self.full(&[71, 135, 263, 519])).collect(),
            Getri => chain!(usual(&SIZES), self.full(&BORDERED_SIZES)).collect(),
            Gesv | Inverse => usual(&SIZES).collect(),
            Posv => usual(&SIZES).filter(|problem| problem.n <= FUSED_POSV).collect(),
            Geqrf => chain!(usual(&COARSE_SIZES), self.full(&BORDERED_SIZES), self.qr_panels()).collect(),
            Unmqr => chain!(self.full(&[4, 8, 16, 32, 64, 128, 256]), self.reflections()).collect(),
            Gemm => chain!(usual(&COARSE_SIZES), self.updates()).collect(),
            Gemv => usual(&[4, 8, 16, 32, 64, 128, 256, 512, 1024]).collect(),
            Potri | Ungqr | Gels | Trsm | Herk | Laswp | Lacpy | Laset | Geadd => Vec::new(),
        }
    }

    fn square(&self, n: usize, batch: usize) -> Problem {
        suite::square(self.routine, self.precision, n, batch)
    }

    /// A step of a square problem of order `m`, in a batch that fills the GPU with those.
    fn step(&self, m: usize, n: usize, rhs: usize) -> Problem {
        Problem { n, rhs, ..self.square(m, grid_batch(m, m)) }
    }

    fn orders(&self, default: &[usize]) -> std::vec::IntoIter<usize> {
        Vec::from(if self.sizes.is_empty() { default } else { self.sizes }).into_iter()
    }

    /// Those of some fixed shapes that are wanted.
    fn extra(&self, problems: impl IntoIterator<Item = Problem>) -> Vec<Problem> {
        problems.into_iter().filter(|problem| self.sizes.is_empty() || self.sizes.contains(&problem.m)).collect()
    }

    fn full(&self, default: &[usize]) -> Vec<Problem> {
        self.orders(default).map(|n| self.square(n, grid_batch(n, n))).collect()
    }

    fn few(&self, default: &[usize]) -> Vec<Problem> {
        self.orders(default).map(|n| self.square(n, FEW_MATRICES)).collect()
    }

    fn many_rhs(&self) -> Vec<Problem> {
        let full = |n: usize, rhs| Problem { rhs, ..self.square(n, grid_batch(n.max(rhs), n.max(rhs))) };
        let few = |n| Problem { rhs: n, ..self.square(n, FEW_MATRICES) };
        self.orders(&THIN_SIZES).flat_map(|n| [full(n, MANY_RHS), full(n, n), few(n)]).collect()
    }

    fn lu_panels(&self) -> Vec<Problem> {
        let panels =
            iproduct!(LU_PANEL_ROWS, LU_PANEL_COLUMNS).map(|(m, n)| Problem { m, ..self.square(n, LU_PANEL_BATCH) });
        let borders = BORDERED_SIZES[1..].iter().flat_map(|&m| [self.step(m, 1, 0), self.step(m + 6, 7, 0)]);
        self.extra(panels.chain(borders))
    }

    fn qr_panels(&self) -> Vec<Problem> {
        let panels = iproduct!(QR_PANEL_ROWS, QR_PANEL_COLUMNS).map(|(m, n)| self.step(m, n, 0));
        self.extra(panels.chain(TALL.map(|(m, n)| Problem { m, ..self.square(n, grid_batch(m, n)) })))
    }

    /// Half a panel applied to its other half, and a panel applied to a trailing matrix of average width.
    fn reflections(&self) -> Vec<Problem> {
        let shapes = |m: usize| {
            let sizes = [(8, 8), (16, 16), (16, m / 2), (32, 32), (32, m / 2), (64, m / 2)].into_iter();
            sizes.filter(move |&(n, _)| n < 64 || m >= 128).map(move |(n, rhs)| self.step(m, n, rhs))
        };
        let tall = TALL.map(|(m, n)| Problem { batch: grid_batch(m, n), ..self.step(m, n / 2, n / 2) });
        self.extra(QR_PANEL_ROWS.into_iter().flat_map(shapes).chain(tall))
    }

    /// The update inside a panel, and that of a trailing matrix.
    fn updates(&self) -> Vec<Problem> {
        self.extra(UPDATE_ROWS.into_iter().flat_map(|m| [self.step(m, 32, 32), self.step(m, m, 64)]))
    }
}
