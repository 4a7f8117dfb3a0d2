//! Hermitian test matrices: the kinds of LAPACK's `xLATB4`, and each way for a leading minor to fail.

use magma_core::{Transpose, Uplo, c64};
use rand::Rng;

use super::{Generator, least_normal, middle};
use crate::{
    dense::Dense,
    residual::{epsilon, hermitian},
};

/// A kind of Hermitian matrix. Rounding cannot change which leading minor, if any, is the first to fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hermitian {
    /// B Bᴴ / n + I / 8, for a random B.
    Random,
    /// Diagonally dominant. The kinds with a flaw or a scale start from this one.
    Dominant,
    /// The diagonal of a dominant matrix.
    Diagonal,
    /// Eigenvalues that fall geometrically to √(10 ε).
    IllConditioned,
    /// Rows and columns scaled until the diagonal reaches from near overflow to near underflow.
    Graded,
    /// Scaled to the least normal number over ε.
    NearUnderflow,
    /// Scaled to the reciprocal of the least normal number.
    NearOverflow,
    /// Scaled until every entry is subnormal.
    Subnormal,
    /// A row and its column are zero.
    Zero(Place),
    /// A pivot is negative. Unless it is the first, its entry of the diagonal is positive.
    Negative(Place),
    /// NaN in the [`middle`] of the diagonal.
    NanOnDiagonal,
    /// NaN in the last row of the first column, which only the last pivot meets.
    NanInLastRow,
    /// As [`NanInLastRow`](Self::NanInLastRow), with -∞.
    InfinityInLastRow,
    /// Nothing but NaN.
    AllNan,
}

/// The step at which a flaw is met.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// Step 0.
    First,
    /// The [`middle`].
    Middle,
    /// Step n - 1.
    Last,
}

impl Hermitian {
    /// All of them, in an order that gives healthy neighbours to the flawed ones.
    pub const ALL: [Self; 18] = {
        use Hermitian::*;
        [
            Random,
            Negative(Place::Middle),
            IllConditioned,
            NanInLastRow,
            Zero(Place::First),
            Graded,
            Negative(Place::Last),
            NearUnderflow,
            NanOnDiagonal,
            Zero(Place::Last),
            Dominant,
            AllNan,
            Subnormal,
            Negative(Place::First),
            NearOverflow,
            Zero(Place::Middle),
            InfinityInLastRow,
            Diagonal,
        ]
    };
}

impl Generator {
    /// Both triangles of a matrix of order `n`, which is not 0.
    pub(super) fn hermitian(&mut self, kind: Hermitian, n: usize) -> Dense {
        let (epsilon, least) = (epsilon(self.precision), least_normal(self.precision));
        let step = |place| match place {
            Place::First => 0,
            Place::Middle => middle(n, n),
            Place::Last => n - 1,
        };
        let gram = |b: Dense| b.times(&b.transposed(Transpose::Conjugate));
        let mut a = match kind {
            Hermitian::Random => gram(Dense::from_fn(n, n, |_, _| self.entry() / (n as f64).sqrt())),
            Hermitian::IllConditioned => gram(self.conditioned(n, n, (10.0 * epsilon).powf(0.25))),
            _ => Dense::from_fn(n, n, |i, j| {
                if i == j { self.random.random_range(1.0..1.5).into() } else { self.entry() * 0.4 / n as f64 }
            }),
        };
        match kind {
            Hermitian::Random => (0..n).for_each(|j| a[(j, j)] += 0.125),
            // Elimination takes over 0.4 of this sum from the entry, because no eigenvalue is above 2.1.
            Hermitian::Negative(place) => match step(place) {
                0 => a[(0, 0)] = -a[(0, 0)],
                j => a[(j, j)] = (0.25 * (0..j).map(|k| a[(j, k)].norm_sqr()).sum::<f64>()).into(),
            },
            Hermitian::NanOnDiagonal => a[(middle(n, n), middle(n, n))] = f64::NAN.into(),
            Hermitian::NanInLastRow => a[(n - 1, 0)] = f64::NAN.into(),
            Hermitian::InfinityInLastRow => a[(n - 1, 0)] = f64::NEG_INFINITY.into(),
            _ => {}
        }
        let grade = |index: usize| (least / epsilon).powf(index as f64 / n as f64 - 0.5);
        let lower = |i, j| match kind {
            Hermitian::Diagonal if i != j => c64::ZERO,
            Hermitian::Zero(place) if [i, j].contains(&step(place)) => c64::ZERO,
            Hermitian::Graded => a[(i, j)] * grade(i) * grade(j),
            Hermitian::NearUnderflow => a[(i, j)] * (least / epsilon),
            Hermitian::NearOverflow => a[(i, j)] / least,
            Hermitian::Subnormal => a[(i, j)] * (least / 2.0),
            Hermitian::AllNan => f64::NAN.into(),
            _ => a[(i, j)],
        };
        hermitian(&Dense::from_fn(n, n, lower), Uplo::Lower)
    }
}
