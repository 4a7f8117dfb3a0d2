//! LU and the routines that follow from it.

use std::f64::consts::SQRT_2;

use anyhow::{Result, ensure};
use magma_core::{Batch, Device, Precision, c64, plan::Routine};

use super::{Author, Evidence};
use crate::{dense::Dense, residual};

pub fn ratio(evidence: &Evidence) -> Result<f64> {
    let (Evidence { case, inputs, x, .. }, precision) = (evidence, evidence.precision());
    let solved = || residual::solve(&inputs.a, case.transpose, x, &inputs.x, precision);
    Ok(match case.problem.routine {
        Routine::Getrf => factored(evidence)?,
        Routine::Getrs => solved(),
        Routine::Gesv => factored(evidence)?.max(solved()),
        _ => inverted(evidence)?,
    })
}

fn factored(evidence: &Evidence) -> Result<f64> {
    let (Evidence { inputs, factors, pivots, matrix, .. }, precision) = (evidence, evidence.precision());
    let bound = if precision.is_complex() { SQRT_2 } else { 1.0 } + 16.0 * residual::epsilon(precision);
    let multiplier = residual::largest_multiplier(factors);
    ensure!(multiplier <= bound, "L of matrix {matrix} holds {multiplier:.3e}, which pivoting rules out");
    let lu = if evidence.exact { residual::lu } else { residual::lu_estimate };
    Ok(lu(&inputs.a, factors, pivots, precision))
}

fn inverted(evidence: &Evidence) -> Result<f64> {
    let (a, x, precision) = (&evidence.inputs.a, &evidence.x, evidence.precision());
    let determinant = match evidence.sign.zip(evidence.logarithm) {
        Some((sign, logarithm)) => determinant_ratio(a, x, sign, logarithm, precision)?,
        None => 0.0,
    };
    let inverse = if evidence.exact { residual::inverse } else { residual::inverse_estimate };
    Ok(determinant.max(match evidence.author {
        Author::Library => inverse(a, x, precision),
        // Which of X A - I and A X - I is small depends on the method.
        Author::Peer => inverse(a, x, precision).min(inverse(x, a, precision)),
    }))
}

/// The relative error of a determinant against the host's in `z`, over n (κ₁ + |ln |det A||) ε: what the condition of A
/// and the rounding of the logarithm allow.
fn determinant_ratio(a: &Dense, inverse: &Dense, sign: c64, logarithm: f64, precision: Precision) -> Result<f64> {
    let (host, n) = (Device::host().queue()?, a.rows());
    let reference = Batch::from_slice(&host, a.entries(), n, n, 1)?.lu(&host)?.logdet(&host)?;
    let (true_sign, true_logarithm) = (reference.signs.to_vec(&host)?[0], reference.logarithms.to_vec(&host)?[0]);
    let error = (sign - true_sign).norm() + (logarithm - true_logarithm).abs();
    Ok(residual::ratio(error, n as f64 * (a.norm_1() * inverse.norm_1() + true_logarithm.abs()), precision))
}
