//! Whether the result for one matrix is right.
//!
//! Rounding errors in QR scale with the columns. So each column of A and R is first scaled to about 1, and large
//! columns cannot hide an error in small ones.

use anyhow::{Result, ensure};
use magma_core::{Precision, Side, Transpose, c64};
use magma_tests::{
    dense::{Dense, largest, sum_of_moduli},
    generate::least_normal,
    residual::{self, THRESHOLD, epsilon},
};

use super::reference;
use crate::harness::{
    flags::Flags,
    outcome::Factored,
    trial::Specimen,
    verdict::{all_nan, below_threshold, first_zero, has_nan, largest_part, reciprocal_power},
};

fn is_finite(entries: &[c64]) -> bool {
    entries.iter().all(|entry| entry.is_finite())
}

/// The columns before the first that is not finite must be right.
pub fn factorization(a: &Dense, found: &Factored, precision: Precision) -> Result<()> {
    let (m, sound) = (a.rows(), (0..a.columns()).take_while(|&j| is_finite(a.column(j))).count());
    let is_lost = sound < a.columns() && is_finite(found.factors.column(sound));
    ensure!(!is_lost, "the entry of column {sound} that is not finite was lost");

    let sizes = Vec::from_iter((0..sound).map(|j| largest_part(a.column(j))));
    let scales = Vec::from_iter(sizes.iter().map(|&size| reciprocal_power(size)));
    let scaled = |qr: &Factored| Factored {
        factors: qr.factors.corner(m, sound).map_indexed(|i, j, entry| if i <= j { entry * scales[j] } else { entry }),
        tau: qr.tau[..sound.min(m)].into(),
        ..Factored::default()
    };
    let (expected, found) = (scaled(&reference::geqrf(precision, a)), scaled(found));
    let a = a.corner(m, sound).map_indexed(|_, j, entry| entry * scales[j]);
    // Subnormal numbers have fewer digits. That excuses R, but Q must still be unitary.
    let slack = largest(sizes.iter().filter(|&&size| size > 0.0).map(|size| least_normal(precision) / size)).max(1.0);
    below_threshold("R - Qᴴ A or I - Qᴴ Q", residual::qr(&a, &found.factors, &found.tau, precision) / slack)?;
    for (j, &tau) in found.tau.iter().enumerate() {
        let length = 1.0 + found.factors.column(j)[j + 1..].iter().map(c64::norm_sqr).sum::<f64>();
        let loss = (2.0 * tau.re - tau.norm_sqr() * length).abs();
        below_threshold(&format!("I - Hᴴ H for reflector {j}"), residual::ratio(loss, m as f64, precision))?;
        ensure!(tau == c64::ZERO || sizes[j] > 0.0, "column {j} is zero, but its `tau` is {tau}");
    }
    compare(&a, &found, &expected, THRESHOLD * m as f64 * epsilon(precision) * slack)
}

/// Compares R, the reflectors and `tau` with LAPACK's, up to the first column where rounding may choose otherwise.
fn compare(a: &Dense, found: &Factored, expected: &Factored, unit: f64) -> Result<()> {
    let (r, steps) = (&expected.factors, expected.tau.len());
    // The inverse of R grows column by column, and its norm bounds how far rounding moves Q.
    let (mut inverse, mut condition, mut is_exact) = (Dense::zeros(steps, steps), 1.0_f64, true);
    for (j, &tau) in expected.tau.iter().enumerate() {
        for i in 0..=j {
            let sum: c64 = (i..j).map(|k| inverse[(i, k)] * r[(k, j)]).sum();
            inverse[(i, j)] = (f64::from(i == j) - sum) / r[(j, j)].re;
        }
        condition = largest([condition, sum_of_moduli(inverse.column(j))]);
        let (tolerance, tail) = (unit * condition, &r.column(j)[j + 1..]);
        // The reflector jumps where the diagonal entry changes sign, and where there is nothing to reflect.
        let is_real_end = tail.is_empty() && a.entries().iter().all(|entry| entry.im == 0.0);
        let may_vanish = !is_real_end && sum_of_moduli(tail) + tau.im.abs() <= tolerance;
        let may_jump = !is_exact && (may_vanish || (tau.re - 1.0).abs() <= tolerance);
        if may_jump || tolerance.is_nan() || tolerance > 0.1 {
            break;
        }
        ensure!((found.tau[j] - tau).norm() <= tolerance, "`tau` {j} is {}, but LAPACK's is {tau}", found.tau[j]);
        for (i, (&found, &wanted)) in found.factors.column(j).iter().zip(r.column(j)).enumerate() {
            ensure!((found - wanted).norm() <= tolerance, "scaled, ({i}, {j}) is {found}, but LAPACK's is {wanted}");
        }
        is_exact &= tau == c64::ZERO;
    }
    Ok(())
}

/// LAPACK promises nothing of reflectors that are not finite.
fn are_reflectors(given: &Factored) -> bool {
    is_finite(&given.tau) && (0..given.tau.len()).all(|j| is_finite(&given.factors.column(j)[j + 1..]))
}

pub fn formed(given: &Factored, q: &Dense, precision: Precision) -> Result<()> {
    if !are_reflectors(given) {
        return Ok(());
    }
    below_threshold("Q - H₁ H₂ …", residual::formed_q(&given.factors, &given.tau, q, precision))
}

pub fn applied(given: &Factored, flags: Flags, c: &Dense, result: &Dense, precision: Precision) -> Result<()> {
    if !are_reflectors(given) {
        return Ok(());
    }
    let ratio = residual::applied_q(flags.side, flags.transpose, &given.factors, &given.tau, c, result, precision);
    below_threshold("the product with Q", ratio)
}

/// `x` has max(m, n) rows, like the specimen's B.
pub fn gels(
    specimen: &Specimen,
    transpose: Transpose,
    found: &Factored,
    x: &Dense,
    precision: Precision,
) -> Result<()> {
    let (a, zero) = (&specimen.a, first_zero(&found.factors));
    if a.rows() < a.columns() {
        let flipped = Factored { factors: found.factors.transposed(Transpose::Yes), ..found.clone() };
        factorization(&a.transposed(Transpose::Yes), &flipped, precision)?;
    } else {
        factorization(a, found, precision)?;
    }
    ensure!(found.info == zero, "`info` is {}, but the first zero of R is at {zero}", found.info);
    least_squares(specimen, transpose, x, found.info, precision)?;

    // As in LAPACK, the rows below a least-squares solution are the rest of Qᴴ B, so they give its residual.
    if found.info == 0 && a.is_finite() && transpose == Transpose::No && a.rows() > a.columns() {
        let projected = residual::apply_q(Side::Left, Transpose::Conjugate, &found.factors, &found.tau, &specimen.b);
        let error = x.minus(&projected).map_indexed(|i, _, entry| if i < a.columns() { c64::ZERO } else { entry });
        let size = a.rows() as f64 * specimen.b.norm_1();
        below_threshold("the rows below X", residual::ratio(error.norm_1(), size, precision))?;
    }
    Ok(())
}

/// The solution is in the first rows of `x`.
pub fn least_squares(
    specimen: &Specimen,
    transpose: Transpose,
    x: &Dense,
    info: i32,
    precision: Precision,
) -> Result<()> {
    let a = specimen.a.transposed(transpose);
    let (x, b) = (x.corner(a.columns(), x.columns()), specimen.b.corner(a.rows(), x.columns()));
    if info != 0 {
        all_nan(&x)
    } else if a.is_finite() {
        below_threshold("the least-squares solution", residual::least_squares(&a, Transpose::No, &x, &b, precision))
    } else {
        ensure!(!has_nan(a.entries()) || (0..x.columns()).all(|j| has_nan(x.column(j))), "NaN did not reach X");
        Ok(())
    }
}

/// For `Batch::least_squares`, which keeps no R to tell `info` by.
pub fn solution(specimen: &Specimen, x: &Dense, info: i32, precision: Precision) -> Result<()> {
    let a = &specimen.a;
    let tall = a.transposed(if a.rows() < a.columns() { Transpose::Yes } else { Transpose::No });
    let expected = first_zero(&reference::geqrf(precision, &tall).factors);
    ensure!(info == expected || !a.is_finite(), "`info` is {info}, but LAPACK's is {expected}");
    least_squares(specimen, Transpose::No, x, info, precision)
}
