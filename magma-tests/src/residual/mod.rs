//! LAPACK's scaled residual ratios, in plain Rust and [`c64`] whatever the precision under test.
//!
//! Operands are first scaled by powers of two, so entries near underflow or overflow are judged like any others. A
//! NaN, an infinity or an impossible pivot gives an infinite ratio, so no comparison lets it pass. An estimate
//! that fails gives way to the exact ratio.

mod blas;
mod cholesky;
mod least_squares;
mod lu;
mod qr;
mod solve;

pub use blas::*;
pub use cholesky::*;
pub use least_squares::*;
pub use lu::*;
use magma_core::{Precision, c64};
pub use qr::*;
use rand::{Rng, SeedableRng, rngs::SmallRng};
pub use solve::*;

use crate::dense::{Dense, largest};

/// A ratio passes if it is below this.
pub const THRESHOLD: f64 = 30.0;

/// The unit roundoff ε: LAPACK's `lamch('E')`.
pub fn epsilon(precision: Precision) -> f64 {
    if precision.is_double() { f64::EPSILON / 2.0 } else { f64::from(f32::EPSILON) / 2.0 }
}

/// `error` / (`size` ε), which is 0 without an error and never NaN.
pub fn ratio(error: f64, size: f64, precision: Precision) -> f64 {
    match error / size / epsilon(precision) {
        _ if error == 0.0 => 0.0,
        ratio if ratio.is_nan() => f64::INFINITY,
        ratio => ratio,
    }
}

/// The 2-norm of a vector whose squares stay in range.
pub fn length(entries: &[c64]) -> f64 {
    entries.iter().map(c64::norm_sqr).sum::<f64>().sqrt()
}

/// The vectors on which an error E is measured.
#[derive(Clone, Copy)]
enum Probe {
    /// The columns of the identity, which gives ‖E‖₁.
    All,
    /// A vector v of random signs, for which ‖E v‖₂ stands in for ‖E‖₁. The two agree where the error is spread
    /// evenly or sits in one entry, and within about √n always.
    Signs,
}

impl Probe {
    /// `a` times the vectors, which depend on their length alone.
    fn of(self, a: &Dense) -> Dense {
        match self {
            Self::All => a.clone(),
            Self::Signs => {
                let mut random = SmallRng::seed_from_u64(0);
                a.times(&Dense::from_fn(a.columns(), 1, |_, _| if random.random() { c64::ONE } else { -c64::ONE }))
            }
        }
    }

    /// ‖E‖₁, from E times the vectors.
    fn norm(self, error: &Dense) -> f64 {
        match self {
            Self::All => error.norm_1(),
            Self::Signs => length(error.entries()),
        }
    }
}

/// The cheap ratio if it passes, and otherwise the exact one.
fn estimate(ratio_on: impl Fn(Probe) -> f64) -> f64 {
    match ratio_on(Probe::Signs) {
        cheap if cheap < THRESHOLD => cheap,
        _ => ratio_on(Probe::All),
    }
}

/// The binary exponent of the largest part of any entry, or 0 if all are zero.
fn exponent(entries: &[c64]) -> i32 {
    match largest(entries.iter().map(|entry| entry.re.abs().max(entry.im.abs()))) {
        0.0 => 0,
        most => most.log2() as i32,
    }
}

/// `a` × 2^`shift`, in three steps because the power itself may be out of range.
fn scaled(a: &Dense, shift: i32) -> Dense {
    let (third, rest) = (2_f64.powi(shift / 3), 2_f64.powi(shift - 2 * (shift / 3)));
    a.map(|entry| entry * third * third * rest)
}

#[cfg(test)]
mod tests;
