//! Whether the result for one matrix is right.
//!
//! Rounding errors in Cholesky scale with the rows and columns. So the residuals are those of S A S, whose diagonal is
//! near 1, and large entries cannot hide an error in small ones.

use anyhow::{Result, ensure};
use magma_core::{Precision, Transpose, Uplo};
use magma_tests::{
    dense::Dense,
    residual::{self, hermitian},
};

use super::reference;
use crate::harness::{
    outcome::Factored,
    trial::Specimen,
    verdict::{below_threshold, reciprocal_power},
};

/// S A S, and the diagonal of S.
fn equilibrated(a: &Dense) -> (Dense, Vec<f64>) {
    let scales = Vec::from_iter((0..a.rows()).map(|j| reciprocal_power(a[(j, j)].re.sqrt())));
    (a.map_indexed(|i, j, entry| entry * scales[i] * scales[j]), scales)
}

/// After a failure, the factor of the minors before it must stand.
pub fn factorization(Specimen { a, .. }: &Specimen, found: &Factored, uplo: Uplo, precision: Precision) -> Result<()> {
    let expected = reference::potrf(precision, uplo, a).info;
    ensure!(found.info == expected, "`info` is {}, but LAPACK's is {expected}", found.info);
    let sound = if expected == 0 { a.rows() } else { expected as usize - 1 };
    let (a, scales) = equilibrated(&a.corner(sound, sound));
    let factor = found.factors.corner(sound, sound).map_indexed(|i, j, entry| entry * scales[i.max(j)]);
    below_threshold(&format!("L Lᴴ - A up to order {sound}"), residual::cholesky(&a, uplo, &factor, precision))
}

/// For a positive definite matrix.
pub fn solution(Specimen { a, b, .. }: &Specimen, x: &Dense, precision: Precision) -> Result<()> {
    if b.entries().is_empty() {
        return Ok(());
    }
    let (a, scales) = equilibrated(a);
    let (x, b) = (x.map_indexed(|i, _, entry| entry / scales[i]), b.map_indexed(|i, _, entry| entry * scales[i]));
    below_threshold("B - A X", residual::solve(&a, Transpose::No, &x, &b, precision))
}

/// For a positive definite matrix. Only the `uplo` triangle of `x` is read.
pub fn inverse(Specimen { a, .. }: &Specimen, x: &Dense, uplo: Uplo, precision: Precision) -> Result<()> {
    ensure!((0..x.rows()).all(|j| x[(j, j)].im == 0.0), "the diagonal of the inverse is not real");
    let (a, scales) = equilibrated(a);
    let x = hermitian(x, uplo).map_indexed(|i, j, entry| entry / scales[i] / scales[j]);
    below_threshold("I - X A", residual::inverse(&a, &x, precision))
}

pub fn logarithm(found: f64, factor: &Dense, precision: Precision) -> Result<()> {
    let (n, terms) = (factor.rows() as f64, (0..factor.rows()).map(|j| 2.0 * factor[(j, j)].re.ln()));
    let (sum, magnitude) = (terms.clone().sum::<f64>(), terms.map(f64::abs).sum::<f64>());
    below_threshold("the logarithm", residual::ratio((found - sum).abs(), 1.0 + n + magnitude * n.sqrt(), precision))
}
