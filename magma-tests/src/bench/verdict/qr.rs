//! QR and the routines that follow from it.

use magma_core::{Transpose, plan::Routine};

use super::Evidence;
use crate::{dense::Dense, residual};

pub fn ratio(evidence: &Evidence) -> f64 {
    let (Evidence { case, inputs, factors, tau, x, exact, .. }, precision) = (evidence, evidence.precision());
    let qr = if *exact { residual::qr } else { residual::qr_estimate };
    let formed_q = if *exact { residual::formed_q } else { residual::formed_q_estimate };
    let factored = || qr(&inputs.a, &evidence.factors_with_real_diagonal(), tau, precision);
    match case.problem.routine {
        Routine::Geqrf if case.with_q => factored().max(formed_q(factors, tau, x, precision)),
        Routine::Geqrf => factored(),
        Routine::Ungqr => formed_q(factors, tau, x, precision),
        Routine::Unmqr => residual::applied_q(case.side, case.transpose, factors, tau, &inputs.x, x, precision),
        _ => {
            let (m, n) = (case.problem.m, case.problem.n);
            let (equations, unknowns) = if case.transpose == Transpose::No { (m, n) } else { (n, m) };
            let top = |a: &Dense, rows| Dense::from_fn(rows, a.columns(), |i, j| a[(i, j)]);
            residual::least_squares(&inputs.a, case.transpose, &top(x, unknowns), &top(&inputs.x, equations), precision)
        }
    }
}
