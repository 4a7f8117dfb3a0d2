//! Whether the result for one matrix is right.

use std::f64::consts::SQRT_2;

use anyhow::{Result, bail, ensure};
use magma_core::{Precision, Transpose, c64};
use magma_tests::{
    dense::{Dense, largest},
    generate::{Kind, middle},
    residual::{self, epsilon},
};

use super::reference;
use crate::harness::{
    outcome::{Determinant, Factored},
    trial::Specimen,
    verdict::{all_nan, below_threshold, has_nan},
};

pub fn pivots_in_range(pivots: &[i32], m: usize) -> Result<()> {
    let stray = pivots.iter().enumerate().find(|&(step, &row)| row <= step as i32 || row > m as i32);
    ensure!(stray.is_none(), "(step from 0, pivot from 1) = {stray:?} is out of range");
    Ok(())
}

/// An infinite pivot may cancel to zeros or to NaN, so with one `info` need only be a column.
pub fn info(specimen: &Specimen, info: i32, expected: &Factored) -> Result<()> {
    if specimen.a.is_finite() {
        ensure!(info == expected.info, "`info` is {info}, but LAPACK's is {}", expected.info);
    }
    ensure!((0..=expected.pivots.len() as i32).contains(&info), "`info` is {info}");
    Ok(())
}

pub fn factorization(specimen: &Specimen, found: &Factored, precision: Precision) -> Result<()> {
    let (Specimen { kind, a, .. }, expected) = (specimen, reference::getrf(precision, &specimen.a));
    let (m, n) = (a.rows(), a.columns());
    pivots_in_range(&found.pivots, m)?;
    // The steps before the first entry that is not finite.
    let sound = match kind {
        _ if a.is_finite() => m.min(n),
        Kind::AllNan => 0,
        _ => middle(m, n),
    };
    if let Some(step) =
        (0..sound).find(|&step| kind.has_certain_pivots() && found.pivots[step] != expected.pivots[step])
    {
        bail!("pivot {step} is {}, but LAPACK's is {}", found.pivots[step], expected.pivots[step]);
    }
    info(specimen, found.info, &expected)?;
    if !a.is_finite() {
        ensure!(!found.factors.is_finite(), "the entry that is not finite was lost");
        let errors = (0..sound).flat_map(|i| (i..n).map(move |j| (i, j)));
        let error = largest(errors.map(|place| (found.factors[place] - expected.factors[place]).norm()));
        return below_threshold("the finished rows of U", error / (n as f64 * epsilon(precision)));
    }
    below_threshold("L U - P A", residual::lu(a, &found.factors, &found.pivots, precision))?;
    let bound = if precision.is_complex() { SQRT_2 } else { 1.0 } * (1.0 + 8.0 * epsilon(precision));
    let multiplier = residual::largest_multiplier(&found.factors);
    ensure!(multiplier <= bound, "L has an entry of modulus {multiplier}");
    Ok(())
}

/// For a matrix that is not singular.
pub fn solution(specimen: &Specimen, transpose: Transpose, x: &Dense, precision: Precision) -> Result<()> {
    let Specimen { a, b, .. } = specimen;
    if a.is_finite() {
        return below_threshold("B - A X", residual::solve(a, transpose, x, b, precision));
    }
    // Division by an infinite pivot gives a finite zero, so only NaN is sure to show.
    ensure!(!has_nan(a.entries()) || (0..x.columns()).all(|j| has_nan(x.column(j))), "NaN did not reach the solution");
    Ok(())
}

pub fn inverse(specimen: &Specimen, x: &Dense, info: i32, precision: Precision) -> Result<()> {
    let Specimen { kind, a, .. } = specimen;
    let out_of_range = match kind {
        Kind::SubnormalPivots => true,
        Kind::HugePivots => a.rows() > 64,
        _ => a.rows() > 64 && kind.has_exponential_condition(),
    };
    if info != 0 {
        all_nan(x)?;
    } else if has_nan(a.entries()) {
        ensure!(has_nan(x.entries()), "NaN did not reach the inverse");
    } else if a.is_finite() && !out_of_range {
        below_threshold("I - X A", residual::inverse(a, x, precision))?;
    }
    Ok(())
}

/// `condition` is how much the factors behind `found` may differ from `expected`, in rounding errors.
pub fn determinant(found: Determinant, expected: &Factored, condition: f64, precision: Precision) -> Result<()> {
    let ((wanted, magnitude), n) = (reference::determinant(expected), expected.pivots.len() as f64);
    if expected.info != 0 && expected.factors.is_finite() {
        ensure!(found.sign == c64::ZERO && found.logarithm == f64::NEG_INFINITY, "singular, but {found:?}");
    } else if wanted.logarithm.is_finite() {
        let unit = epsilon(precision) * (1.0 + n * condition);
        below_threshold("the sign", (found.sign - wanted.sign).norm() / unit)?;
        let unit = unit + epsilon(precision) * magnitude * n.sqrt();
        below_threshold("the logarithm", (found.logarithm - wanted.logarithm).abs() / unit)?;
    } else {
        ensure!(!found.logarithm.is_finite(), "the factors are not finite, but {found:?}");
    }
    Ok(())
}
