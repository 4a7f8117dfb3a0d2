//! Solutions and inverses.

use magma_core::{Precision, Transpose};

use super::{Probe, estimate, exponent, ratio, scaled};
use crate::dense::{Dense, largest, sum_of_moduli};

/// The largest ‖b - op(A) x‖₁ / (n ‖op(A)‖₁ ‖x‖₁ ε) over the columns of X and B: LAPACK's `xGET02`, but divided by n.
/// LAPACK tests small orders only, and the error of a correct solve grows with n.
pub fn solve(a: &Dense, transpose: Transpose, x: &Dense, b: &Dense, precision: Precision) -> f64 {
    if !(a.is_finite() && x.is_finite() && b.is_finite()) {
        return f64::INFINITY;
    }
    let (a_shift, x_shift) = (-exponent(a.entries()), -exponent(x.entries()));
    let (a, x) = (scaled(&a.transposed(transpose), a_shift), scaled(x, x_shift));
    let (error, size) =
        (scaled(b, a_shift + x_shift).minus(&a.times(&x)), a.rows().max(a.columns()) as f64 * a.norm_1());
    let of_column = |j| ratio(sum_of_moduli(error.column(j)), size * sum_of_moduli(x.column(j)), precision);
    largest((0..x.columns()).map(of_column))
}

/// ‖I - X A‖₁ / (n ‖A‖₁ ‖X‖₁ ε): LAPACK's `xGET03`.
pub fn inverse(a: &Dense, x: &Dense, precision: Precision) -> f64 {
    inverse_on(Probe::All, a, x, precision)
}

/// [`inverse`] in O(n²) work, from ‖E v‖₁. That overstates ‖E‖₁ by up to √n, which a correct inverse has room for.
pub fn inverse_estimate(a: &Dense, x: &Dense, precision: Precision) -> f64 {
    estimate(|probe| inverse_on(probe, a, x, precision))
}

fn inverse_on(probe: Probe, a: &Dense, x: &Dense, precision: Precision) -> f64 {
    if !(a.is_finite() && x.is_finite()) {
        return f64::INFINITY;
    }
    let (a_shift, x_shift) = (-exponent(a.entries()), -exponent(x.entries()));
    let (a, x) = (scaled(a, a_shift), scaled(x, x_shift));
    let identity = scaled(&probe.of(&Dense::identity(a.rows())), a_shift + x_shift);
    ratio(identity.minus(&x.times(&probe.of(&a))).norm_1(), a.rows() as f64 * a.norm_1() * x.norm_1(), precision)
}
