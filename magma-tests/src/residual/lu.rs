//! LU factors.

use magma_core::{Precision, c64};

use super::{Probe, estimate, exponent, ratio, scaled};
use crate::dense::{Dense, largest, sum_of_moduli};

/// ‖L U - P A‖₁ / (n ‖A‖₁ ε) for an m × n matrix and `getrf`'s output: LAPACK's `xGET01`.
pub fn lu(a: &Dense, factors: &Dense, pivots: &[i32], precision: Precision) -> f64 {
    lu_on(Probe::All, a, factors, pivots, precision)
}

/// [`lu`] in O(m n) work.
pub fn lu_estimate(a: &Dense, factors: &Dense, pivots: &[i32], precision: Precision) -> f64 {
    estimate(|probe| lu_on(probe, a, factors, pivots, precision))
}

fn lu_on(probe: Probe, a: &Dense, factors: &Dense, pivots: &[i32], precision: Precision) -> f64 {
    let (m, n) = (a.rows(), a.columns());
    let steps = m.min(n);
    let in_range = |(step, &row): (usize, &i32)| usize::try_from(row).is_ok_and(|row| step < row && row <= m);
    if pivots.len() != steps || !pivots.iter().enumerate().all(in_range) || !a.is_finite() || !factors.is_finite() {
        return f64::INFINITY;
    }
    let shift = -exponent(a.entries());
    let a = scaled(a, shift);
    let l = Dense::from_fn(m, steps, |i, j| if i > j { factors[(i, j)] } else { f64::from(i == j).into() });
    let u = scaled(&Dense::from_fn(steps, n, |i, j| if i <= j { factors[(i, j)] } else { c64::ZERO }), shift);
    let mut permuted = probe.of(&a);
    for (step, &row) in pivots.iter().enumerate() {
        permuted.swap_rows(step, row as usize - 1);
    }
    ratio(probe.norm(&l.times(&probe.of(&u)).minus(&permuted)), n as f64 * a.norm_1(), precision)
}

/// The largest modulus in L below its diagonal, or NaN if an entry is. Up to rounding, partial pivoting keeps it
/// within 1, or √2 for complex matrices, whose pivots are chosen by |re| + |im|.
pub fn largest_multiplier(factors: &Dense) -> f64 {
    let below_diagonal = (0..factors.columns()).flat_map(|j| factors.column(j).iter().skip(j + 1));
    largest(below_diagonal.map(|entry| sum_of_moduli(std::slice::from_ref(entry))))
}
