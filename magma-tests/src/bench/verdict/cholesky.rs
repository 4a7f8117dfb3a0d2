//! Cholesky and the routines that follow from it.

use anyhow::Result;
use magma_core::{Transpose, c64, plan::Routine};

use super::Evidence;
use crate::{case::Interface, residual};

pub fn ratio(evidence: &Evidence) -> Result<f64> {
    let (Evidence { case, inputs, x, .. }, precision) = (evidence, evidence.precision());
    let a = || residual::hermitian(&inputs.a, case.triangle());
    let solved = || residual::solve(&a(), Transpose::No, x, &inputs.x, precision);
    let inverse = if evidence.exact { residual::inverse } else { residual::inverse_estimate };
    Ok(match case.problem.routine {
        Routine::Potrf => factored(evidence)?,
        Routine::Potrs => solved(),
        Routine::Posv => factored(evidence)?.max(solved()),
        _ if case.interface == Interface::Owning => inverse(&a(), x, precision),
        _ => {
            evidence.require_outside(x, c64::is_nan)?;
            inverse(&a(), &residual::hermitian(x, case.triangle()), precision)
        }
    })
}

fn factored(evidence: &Evidence) -> Result<f64> {
    let (Evidence { case, inputs, .. }, precision) = (evidence, evidence.precision());
    let factor = evidence.factors_with_real_diagonal();
    match case.interface {
        Interface::InPlace => evidence.require_outside(&factor, c64::is_nan),
        Interface::Owning => evidence.require_outside(&factor, |entry| entry == c64::ZERO),
    }?;
    let determinant = evidence.logarithm.map_or(0.0, |logarithm| {
        let terms = (0..factor.rows()).map(|j| 2.0 * factor[(j, j)].re.ln());
        let size = terms.clone().map(|term| term.abs() + 1.0).sum();
        residual::ratio((logarithm - terms.sum::<f64>()).abs(), size, precision)
    });
    let cholesky = if evidence.exact { residual::cholesky } else { residual::cholesky_estimate };
    Ok(determinant.max(cholesky(&inputs.a, case.triangle(), &factor, precision)))
}
