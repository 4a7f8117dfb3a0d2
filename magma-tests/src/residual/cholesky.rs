//! Cholesky factors.

use magma_core::{Diagonal, Precision, Transpose, Uplo, c64};

use super::{Probe, estimate, exponent, ratio, scaled, triangle};
use crate::dense::Dense;

/// The Hermitian matrix that one triangle of `a` stands for. The imaginary part of the diagonal is dropped.
pub fn hermitian(a: &Dense, uplo: Uplo) -> Dense {
    Dense::from_fn(a.rows(), a.columns(), |i, j| match (i > j) == (uplo == Uplo::Lower) {
        _ if i == j => a[(i, j)].re.into(),
        true => a[(i, j)],
        false => a[(j, i)].conj(),
    })
}

/// ‖L Lᴴ - A‖₁ / (n ‖A‖₁ ε), or the same for Uᴴ U: LAPACK's `xPOT01`. Only the `uplo` triangles are read. The factor's
/// diagonal must be real and positive.
pub fn cholesky(a: &Dense, uplo: Uplo, factor: &Dense, precision: Precision) -> f64 {
    cholesky_on(Probe::All, a, uplo, factor, precision)
}

/// [`cholesky`] in O(n²) work.
pub fn cholesky_estimate(a: &Dense, uplo: Uplo, factor: &Dense, precision: Precision) -> f64 {
    estimate(|probe| cholesky_on(probe, a, uplo, factor, precision))
}

fn cholesky_on(probe: Probe, a: &Dense, uplo: Uplo, factor: &Dense, precision: Precision) -> f64 {
    let (a, factor) = (hermitian(a, uplo), triangle(factor, uplo, Diagonal::Stored));
    let is_positive = |entry: c64| entry.re > 0.0 && entry.im == 0.0;
    if !(a.is_finite() && factor.is_finite() && (0..a.rows()).all(|j| is_positive(factor[(j, j)]))) {
        return f64::INFINITY;
    }
    let shift = -exponent(a.entries()) / 2;
    let (a, factor) = (scaled(&a, 2 * shift), scaled(&factor, shift));
    let adjoint = factor.transposed(Transpose::Conjugate);
    let (l, u) = if uplo == Uplo::Lower { (factor, adjoint) } else { (adjoint, factor) };
    ratio(probe.norm(&l.times(&probe.of(&u)).minus(&probe.of(&a))), a.rows() as f64 * a.norm_1(), precision)
}
