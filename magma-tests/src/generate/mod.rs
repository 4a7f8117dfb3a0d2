//! Test matrices: the kinds of LAPACK's `xLATB4`, and kinds that probe the choice of pivots and the ends of the range.

mod circulant;
mod hermitian;

pub use circulant::Circulants;
pub use hermitian::{Hermitian, Place};
use magma_core::{Precision, c64};
use rand::{Rng, SeedableRng, rngs::SmallRng, seq::SliceRandom};

use crate::{dense::Dense, residual::epsilon};

/// A kind of matrix. "Dominant" means diagonally dominant by columns, so that rounding cannot change a pivot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Parts uniform in ±1.
    Random,
    /// Every column ties for its pivot in many rows, and elimination is exact in any order.
    ExactTies,
    /// Every pivot beats its rivals in the low bits alone, or ties with later ones.
    NearTies,
    /// Dominant, with its rows shuffled. The kinds with a flaw or a scale start from this one.
    Dominant,
    /// The diagonal of a dominant matrix.
    Diagonal,
    /// The upper triangle of a dominant matrix.
    Upper,
    /// The lower triangle of a dominant matrix.
    Lower,
    /// Singular values that fall geometrically to √(10 ε).
    IllConditioned,
    /// Singular values that fall geometrically to 10 ε.
    NearlySingular,
    /// Random, with rows scaled from 1 down to ε.
    GradedRows,
    /// Random, with columns scaled from 1 down to ε.
    GradedColumns,
    /// Random, but two of each eight columns are alike, and 16 times more so than in the eight before.
    AlikeColumns,
    /// The first column is zero.
    ZeroFirstColumn,
    /// The last column with a pivot is zero.
    ZeroLastColumn,
    /// The columns from the [`middle`] on are zero.
    ZeroFromMiddle,
    /// The [`middle`] column is zero.
    ZeroMiddleColumn,
    /// Scaled to the least normal number over ε.
    NearUnderflow,
    /// Scaled to the reciprocal of that.
    NearOverflow,
    /// [`ExactTies`](Self::ExactTies), scaled until the reciprocals of its pivots overflow.
    SubnormalPivots,
    /// Scaled until the reciprocals of its pivots are subnormal.
    HugePivots,
    /// NaN in the [`middle`] column, in the row that pivoting would put last.
    NanInLateRow,
    /// NaN in the last column, in the row that pivoting puts in the [`middle`].
    NanInLateColumn,
    /// As [`NanInLateRow`](Self::NanInLateRow), with ∞.
    InfinityInLateRow,
    /// As [`NanInLateColumn`](Self::NanInLateColumn), with ∞.
    InfinityInLateColumn,
    /// Nothing but NaN.
    AllNan,
    /// Random, with rows scaled from near overflow down to near underflow, so that few entries have a square.
    SteepRows,
    /// Random, with columns scaled likewise.
    SteepColumns,
    /// Random, and so far below the least normal number that half of the digits are left.
    Subnormal,
    /// Of order `n`, whatever `m` is.
    Hermitian(Hermitian),
}

/// LAPACK's `lamch('S')`.
pub fn least_normal(precision: Precision) -> f64 {
    if precision.is_double() { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() }
}

/// The step, from 0, at which a flaw in the middle of an m × n matrix is met.
pub fn middle(m: usize, n: usize) -> usize {
    m.min(n) / 2
}

impl Kind {
    /// Those that LU is tested on, in an order that gives healthy neighbours to the flawed ones.
    pub const ALL: [Self; 24] = {
        use Kind::*;
        [
            Random,
            ExactTies,
            ZeroMiddleColumn,
            NearTies,
            NanInLateRow,
            IllConditioned,
            SubnormalPivots,
            InfinityInLateColumn,
            Dominant,
            ZeroFirstColumn,
            GradedRows,
            AllNan,
            NearUnderflow,
            ZeroLastColumn,
            HugePivots,
            NanInLateColumn,
            NearlySingular,
            Upper,
            ZeroFromMiddle,
            GradedColumns,
            InfinityInLateRow,
            NearOverflow,
            Lower,
            Diagonal,
        ]
    };

    /// Whether every correct factorization chooses the same pivots, until it meets an entry that is not finite.
    pub fn has_certain_pivots(self) -> bool {
        use Kind::*;
        // A zero column leaves its dominant row behind, and any row may then stand in.
        let singular = matches!(self, ZeroFirstColumn | ZeroMiddleColumn);
        !singular && !matches!(self, Random | IllConditioned | NearlySingular | GradedRows | GradedColumns)
    }

    /// Whether its inverse grows exponentially with its order.
    pub fn has_exponential_condition(self) -> bool {
        matches!(self, Self::ExactTies | Self::NearTies | Self::SubnormalPivots)
    }
}

/// A seeded source of matrices whose entries are exact in one precision.
pub struct Generator {
    random: SmallRng,
    precision: Precision,
}

impl Generator {
    /// Equal seeds give equal matrices.
    pub fn new(precision: Precision, seed: u64) -> Self {
        Self { random: SmallRng::seed_from_u64(seed), precision }
    }

    /// An m × n matrix.
    pub fn matrix(&mut self, kind: Kind, m: usize, n: usize) -> Dense {
        if m == 0 || n == 0 {
            return Dense::zeros(m, n);
        }
        let (epsilon, middle, last) = (epsilon(self.precision), middle(m, n), m.min(n) - 1);
        let least = least_normal(self.precision);
        let steep = |index: usize, len: usize| (least / epsilon).powf(2.0 * index as f64 / len as f64 - 1.0);
        let grade = |index: usize, len: usize| epsilon.powf(index as f64 / len as f64);
        let flaw = |place, value: f64| move |i, j, entry| if (i, j) == place { value.into() } else { entry };
        let zero_if = |zero, entry| if zero { c64::ZERO } else { entry };
        let matrix = match kind {
            Kind::Random => Dense::from_fn(m, n, |_, _| self.entry()),
            Kind::ExactTies => self.exact_ties(m, n),
            Kind::NearTies => self.near_ties(m, n),
            Kind::Dominant => self.shuffled(m, n, |_, _, entry| entry),
            Kind::Diagonal => self.dominant(m, n, |i, j, entry| zero_if(i != j, entry)),
            Kind::Upper => self.dominant(m, n, |i, j, entry| zero_if(i > j, entry)),
            Kind::Lower => self.dominant(m, n, |i, j, entry| zero_if(i < j, entry)),
            Kind::IllConditioned => self.conditioned(m, n, (10.0 * epsilon).sqrt()),
            Kind::NearlySingular => self.conditioned(m, n, 10.0 * epsilon),
            Kind::GradedRows => Dense::from_fn(m, n, |i, _| self.entry() * grade(i, m)),
            Kind::GradedColumns => Dense::from_fn(m, n, |_, j| self.entry() * grade(j, n)),
            Kind::AlikeColumns => {
                let random = self.matrix(Kind::Random, m, n);
                let alike = |i, j: usize, entry: c64| random[(i, j - 3)] + entry * 2.0 / 16_f64.powi(j as i32 / 8);
                random.map_indexed(|i, j, entry| if j % 8 == 5 { alike(i, j, entry) } else { entry })
            }
            Kind::ZeroFirstColumn => self.shuffled(m, n, |_, j, entry| zero_if(j == 0, entry)),
            Kind::ZeroLastColumn => self.shuffled(m, n, |_, j, entry| zero_if(j == last, entry)),
            Kind::ZeroFromMiddle => self.shuffled(m, n, |_, j, entry| zero_if(j >= middle, entry)),
            Kind::ZeroMiddleColumn => self.shuffled(m, n, |_, j, entry| zero_if(j == middle, entry)),
            Kind::NearUnderflow => self.shuffled(m, n, |_, _, entry| entry * (least / epsilon)),
            Kind::NearOverflow => self.shuffled(m, n, |_, _, entry| entry * (epsilon / least)),
            Kind::SubnormalPivots => self.exact_ties(m, n).map(|entry| entry * (least / 64.0)),
            Kind::HugePivots => self.shuffled(m, n, |_, _, entry| entry * (1.0 / least)),
            Kind::NanInLateRow => self.shuffled(m, n, flaw((m - 1, middle), f64::NAN)),
            Kind::NanInLateColumn => self.shuffled(m, n, flaw((middle, n - 1), f64::NAN)),
            Kind::InfinityInLateRow => self.shuffled(m, n, flaw((m - 1, middle), f64::INFINITY)),
            Kind::InfinityInLateColumn => self.shuffled(m, n, flaw((middle, n - 1), f64::INFINITY)),
            Kind::AllNan => Dense::from_fn(m, n, |_, _| f64::NAN.into()),
            Kind::SteepRows => Dense::from_fn(m, n, |i, _| self.entry() * steep(i, m)),
            Kind::SteepColumns => Dense::from_fn(m, n, |_, j| self.entry() * steep(j, n)),
            Kind::Subnormal => Dense::from_fn(m, n, |_, _| self.entry() * (least * epsilon.sqrt())),
            Kind::Hermitian(kind) => self.hermitian(kind, n),
        };
        self.rounded(&matrix)
    }

    /// `count` right-hand sides A X. The parts of X are sixteenths up to a half, so that the product of an exact
    /// kind is exact and that of a huge kind is finite. Entries of `a` that are not finite count as 1.
    pub fn right_hand_sides(&mut self, a: &Dense, count: usize) -> Dense {
        let part = |random: &mut SmallRng| (2.0 * f64::from(random.random_range(-4..4)) + 1.0) / 16.0;
        let x = Dense::from_fn(a.columns(), count, |_, _| self.scalar(part));
        self.rounded(&a.map(|entry| if entry.is_finite() { entry } else { c64::ONE }).times(&x))
    }

    /// What is left of `matrix` in the generator's precision.
    pub fn rounded(&self, matrix: &Dense) -> Dense {
        if self.precision.is_double() { matrix.clone() } else { matrix.rounded::<magma_core::c32>() }
    }

    fn scalar(&mut self, part: impl Fn(&mut SmallRng) -> f64) -> c64 {
        c64::new(part(&mut self.random), if self.precision.is_complex() { part(&mut self.random) } else { 0.0 })
    }

    fn entry(&mut self) -> c64 {
        self.scalar(|random| random.random_range(-1.0..1.0))
    }

    /// One of the first `choices` of ±1, ±i and (±1 ± i) / 2 that the precision has. Each has |re| + |im| = 1.
    fn unit(&mut self, choices: usize) -> c64 {
        let units = [(1.0, 0.0), (0.0, 1.0), (0.5, 0.5), (0.5, -0.5)];
        let (re, im) = units[self.random.random_range(0..if self.precision.is_complex() { choices / 2 } else { 1 })];
        c64::new(re, im) * if self.random.random() { 1.0 } else { -1.0 }
    }

    /// `change` of each entry of a dominant matrix with a diagonal of modulus 1 to 1.5.
    fn dominant(&mut self, m: usize, n: usize, change: impl Fn(usize, usize, c64) -> c64) -> Dense {
        Dense::from_fn(m, n, |i, j| {
            let entry = self.entry();
            let size = if i == j { self.random.random_range(1.0..1.5) / entry.norm() } else { 0.4 / m as f64 };
            change(i, j, entry * size)
        })
    }

    fn shuffled(&mut self, m: usize, n: usize, change: impl Fn(usize, usize, c64) -> c64) -> Dense {
        let (matrix, mut rows) = (self.dominant(m, n, change), Vec::from_iter(0..m));
        rows.shuffle(&mut self.random);
        Dense::from_fn(m, n, |i, j| matrix[(rows[i], j)])
    }

    /// Singular values from 1 down to `least`, hidden by a few reflections from each side.
    fn conditioned(&mut self, m: usize, n: usize, least: f64) -> Dense {
        let value = |i: usize| least.powf(i as f64 / (m.min(n) - 1).max(1) as f64);
        let mut matrix = Dense::from_fn(m, n, |i, j| if i == j { value(i).into() } else { c64::ZERO });
        for _ in 0..6 {
            let v = Dense::from_fn(matrix.rows(), 1, |_, _| self.entry());
            let weight = 2.0 / v.entries().iter().map(c64::norm_sqr).sum::<f64>();
            let projections = v.transposed(magma_core::Transpose::Conjugate).times(&matrix);
            // Stored transposed, so that the next reflection comes from the other side.
            let reflected = |j, i| matrix[(i, j)] - v[(i, 0)] * projections[(0, j)] * weight;
            matrix = Dense::from_fn(matrix.columns(), matrix.rows(), reflected);
        }
        matrix
    }

    /// Pᵀ L, for pivots drawn at random. `rival(step, may_tie)` gives an entry of L beside the pivot `pivot(step)`. It
    /// may tie only if its row stands after the pivot's when that step comes.
    fn pivoted_lower(
        &mut self,
        m: usize,
        steps: usize,
        pivot: impl Fn(&mut Self, usize) -> c64,
        rival: impl Fn(&mut Self, usize, bool) -> c64,
    ) -> Dense {
        let (mut lower, mut rows) = (Dense::zeros(m, steps), Vec::from_iter(0..m));
        for step in 0..steps {
            let winner = self.random.random_range(step..m);
            for place in step..m {
                lower[(rows[place], step)] =
                    if place == winner { pivot(self, step) } else { rival(self, step, place > winner) };
            }
            rows.swap(step, winner);
        }
        lower
    }

    /// Pᵀ L U with halves in L, whole numbers in U and powers of two on its diagonal.
    fn exact_ties(&mut self, m: usize, n: usize) -> Dense {
        let rival = |this: &mut Self, _, may_tie| match this.random.random_range(0..4) {
            0 | 1 if may_tie => this.unit(8),
            0 | 2 => this.unit(4) / 2.0,
            _ => c64::ZERO,
        };
        let lower = self.pivoted_lower(m, m.min(n), |_, _| c64::ONE, rival);
        lower.times(&Dense::from_fn(m.min(n), n, |i, j| match i.cmp(&j) {
            std::cmp::Ordering::Less => self.scalar(|random| random.random_range(-1..=1).into()),
            std::cmp::Ordering::Equal => self.unit(4) * f64::from(1 << self.random.random_range(0..3)),
            std::cmp::Ordering::Greater => c64::ZERO,
        }))
    }

    /// U is diagonal, so elimination changes no entry before its column's turn.
    fn near_ties(&mut self, m: usize, n: usize) -> Dense {
        let (steps, ulp) = (m.min(n), 2.0 * epsilon(self.precision));
        let sizes = Vec::from_iter((0..steps).map(|_| (self.random.random_range(1.25..1.75) / ulp).round() * ulp));
        let bits = -ulp.log2() as i32;
        let rival = |this: &mut Self, step: usize, may_tie| {
            let gap = match this.random.random_range(0..4) {
                0 if may_tie => 0.0,
                0 | 1 => ulp,
                _ => ulp * 2_f64.powi(this.random.random_range(0..bits - 4)),
            };
            this.unit(8) * (sizes[step] - gap)
        };
        let lower = self.pivoted_lower(m, steps, |this, step| this.unit(8) * sizes[step], rival);
        Dense::from_fn(m, n, |i, j| if j < steps { lower[(i, j)] } else { c64::ZERO })
    }
}
