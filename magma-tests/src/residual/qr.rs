//! QR factors, and Q from its reflectors.

use magma_core::{Diagonal, Precision, Side, Transpose, Uplo, c64};
use rayon::prelude::*;

use super::{Probe, estimate, exponent, ratio, scaled, triangle};
use crate::dense::Dense;

/// op(Q) C or C op(Q), for Q = H₁ H₂ … with a reflector I - τ v vᴴ for each `tau`, as `geqrf` leaves them.
pub fn apply_q(side: Side, transpose: Transpose, factors: &Dense, tau: &[c64], c: &Dense) -> Dense {
    let adjoint = |a: &Dense| a.transposed(Transpose::Conjugate);
    match (side, transpose) {
        (_, Transpose::Yes) => {
            let conjugate = |a: &Dense| a.map(|entry| entry.conj());
            conjugate(&apply_q(side, Transpose::Conjugate, factors, tau, &conjugate(c)))
        }
        (Side::Left, _) => reflect(factors, tau, transpose == Transpose::Conjugate, c),
        (Side::Right, _) => adjoint(&reflect(factors, tau, transpose == Transpose::No, &adjoint(c))),
    }
}

/// Q C, or Qᴴ C.
fn reflect(factors: &Dense, tau: &[c64], adjoint: bool, c: &Dense) -> Dense {
    assert_eq!(factors.rows(), c.rows());
    let mut entries = c.entries().to_vec();
    entries.par_chunks_mut(c.rows().max(1)).with_min_len(16).for_each(|column| {
        for step in 0..tau.len() {
            let (j, tau) =
                if adjoint { (step, tau[step].conj()) } else { (tau.len() - 1 - step, tau[tau.len() - 1 - step]) };
            let (v, (head, tail)) = (&factors.column(j)[j + 1..], column.split_at_mut(j + 1));
            let weight = tau * v.iter().zip(&*tail).fold(head[j], |sum, (v, entry)| sum + v.conj() * entry);
            head[j] -= weight;
            tail.iter_mut().zip(v).for_each(|(entry, v)| *entry -= v * weight);
        }
    });
    Dense::from_slice(&entries, c.rows(), c.columns())
}

/// The first `columns` of the identity of order `rows`.
fn thin_identity(rows: usize, columns: usize) -> Dense {
    Dense::from_fn(rows, columns, |i, j| f64::from(i == j).into())
}

/// The larger of ‖R - Qᴴ A‖₁ / (m ‖A‖₁ ε) and ‖I - Qᴴ Q‖₁ / (m ε) for an m × n matrix and `geqrf`'s output: LAPACK's
/// `xQRT01`, on the first min(m, n) columns of Q. The diagonal of R must be real.
pub fn qr(a: &Dense, factors: &Dense, tau: &[c64], precision: Precision) -> f64 {
    qr_on(Probe::All, a, factors, tau, precision)
}

/// [`qr`] in O(m n) work.
pub fn qr_estimate(a: &Dense, factors: &Dense, tau: &[c64], precision: Precision) -> f64 {
    estimate(|probe| qr_on(probe, a, factors, tau, precision))
}

fn qr_on(probe: Probe, a: &Dense, factors: &Dense, tau: &[c64], precision: Precision) -> f64 {
    let (m, steps) = (a.rows(), a.rows().min(a.columns()));
    if tau.len() != steps || !a.is_finite() || !factors.is_finite() || (0..steps).any(|j| factors[(j, j)].im != 0.0) {
        return f64::INFINITY;
    }
    let shift = -exponent(a.entries());
    let (a, r) = (scaled(a, shift), scaled(&triangle(factors, Uplo::Upper, Diagonal::Stored), shift));
    let error = probe.of(&r).minus(&reflect(factors, tau, true, &probe.of(&a)));
    let identity = probe.of(&thin_identity(m, steps));
    let loss = identity.minus(&reflect(factors, tau, true, &reflect(factors, tau, false, &identity)));
    ratio(probe.norm(&error), m as f64 * a.norm_1(), precision).max(ratio(probe.norm(&loss), m as f64, precision))
}

/// ‖Q - H₁ H₂ … I‖₁ / (m ε) for `ungqr`'s output Q, of any number of columns.
pub fn formed_q(factors: &Dense, tau: &[c64], q: &Dense, precision: Precision) -> f64 {
    formed_q_on(Probe::All, factors, tau, q, precision)
}

/// [`formed_q`] in O(m n) work.
pub fn formed_q_estimate(factors: &Dense, tau: &[c64], q: &Dense, precision: Precision) -> f64 {
    estimate(|probe| formed_q_on(probe, factors, tau, q, precision))
}

fn formed_q_on(probe: Probe, factors: &Dense, tau: &[c64], q: &Dense, precision: Precision) -> f64 {
    let expected = reflect(factors, tau, false, &probe.of(&thin_identity(q.rows(), q.columns())));
    ratio(probe.norm(&probe.of(q).minus(&expected)), q.rows() as f64, precision)
}

/// ‖`result` - op(Q) C‖₁ / (m ‖C‖₁ ε), or the same for C op(Q), where Q has order m: LAPACK's `xQRT03`.
pub fn applied_q(
    side: Side,
    transpose: Transpose,
    factors: &Dense,
    tau: &[c64],
    c: &Dense,
    result: &Dense,
    precision: Precision,
) -> f64 {
    if !c.is_finite() {
        return f64::INFINITY;
    }
    let shift = -exponent(c.entries());
    let c = scaled(c, shift);
    let error = scaled(result, shift).minus(&apply_q(side, transpose, factors, tau, &c));
    ratio(error.norm_1(), factors.rows() as f64 * c.norm_1(), precision)
}
