//! Cholesky and the routines that follow from it.

use anyhow::Result;
use magma_core::{c64, plan::Routine};

use super::Evidence;
use crate::{case::Interface, residual};

pub fn ratio(evidence: &Evidence) -> Result<f64> {
    let (&Evidence { case, inputs, x, probe, .. }, precision) = (evidence, evidence.precision());
    let a = inputs.a.hermitian(case.triangle());
    let solved = || residual::solve_on(probe, a, x, inputs.x, precision);
    let inverse = |x| residual::inverse_on(probe, a, x, precision);
    Ok(match case.problem.routine {
        Routine::Potrf => factored(evidence)?,
        Routine::Potrs => solved(),
        Routine::Posv => factored(evidence)?.max(solved()),
        _ if case.interface == Interface::Owning => inverse(x),
        _ => {
            evidence.require_outside(x, c64::is_nan)?;
            inverse(x.hermitian(case.triangle()))
        }
    })
}

fn factored(evidence: &Evidence) -> Result<f64> {
    let (Evidence { case, inputs, .. }, precision) = (evidence, evidence.precision());
    let factor = evidence.factors_with_real_diagonal();
    match case.interface {
        Interface::Owning => evidence.require_outside(factor, |entry| entry == c64::ZERO),
        _ => evidence.require_outside(factor, c64::is_nan),
    }?;
    let determinant = evidence.logarithm.map_or(0.0, |logarithm| {
        let terms = factor.diagonal().into_iter().map(|entry| 2.0 * entry.re.ln());
        let size = terms.clone().map(|term| term.abs() + 1.0).sum();
        residual::ratio((logarithm - terms.sum::<f64>()).abs(), size, precision)
    });
    Ok(determinant.max(residual::cholesky_on(evidence.probe, inputs.a, case.triangle(), factor, precision)))
}
