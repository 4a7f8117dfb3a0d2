//! LAPACK's scaled residual ratios, in plain Rust and [`c64`] whatever the precision under test.
//!
//! Operands are first scaled by powers of two, so entries near underflow or overflow are judged like any others. A
//! NaN, an infinity or an impossible pivot gives an infinite ratio, so no comparison lets it pass.

use magma_core::{Precision, Transpose, c64};
use rand::{Rng, SeedableRng, rngs::SmallRng};

use crate::dense::{Dense, largest, sum_of_moduli};

/// A ratio passes if it is below this.
pub const THRESHOLD: f64 = 30.0;

/// The unit roundoff ε: LAPACK's `lamch('E')`.
pub fn epsilon(precision: Precision) -> f64 {
    if precision.is_double() { f64::EPSILON / 2.0 } else { f64::from(f32::EPSILON) / 2.0 }
}

/// ‖L U - P A‖₁ / (n ‖A‖₁ ε) for an m × n matrix and `getrf`'s output: LAPACK's `xGET01`.
pub fn lu(a: &Dense, factors: &Dense, pivots: &[i32], precision: Precision) -> f64 {
    lu_on(a, factors, pivots, precision, Dense::clone, Dense::norm_1)
}

/// [`lu`] in O(m n) work: for the error E, ‖E v‖₂ with random signs v stands in for ‖E‖₁. The two agree where
/// the error is spread evenly or sits in one entry, and within about √n always. An estimate that fails gives way to
/// the exact ratio.
pub fn lu_estimate(a: &Dense, factors: &Dense, pivots: &[i32], precision: Precision) -> f64 {
    let length = |error: &Dense| error.entries().iter().map(c64::norm_sqr).sum::<f64>().sqrt();
    let estimate = lu_on(a, factors, pivots, precision, times_signs, length);
    if estimate < THRESHOLD { estimate } else { lu(a, factors, pivots, precision) }
}

/// `probe` multiplies a matrix from the right by the vectors on which the error is measured.
fn lu_on(
    a: &Dense,
    factors: &Dense,
    pivots: &[i32],
    precision: Precision,
    probe: fn(&Dense) -> Dense,
    norm: fn(&Dense) -> f64,
) -> f64 {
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
    let mut permuted = probe(&a);
    for (step, &row) in pivots.iter().enumerate() {
        permuted.swap_rows(step, row as usize - 1);
    }
    ratio(norm(&l.times(&probe(&u)).minus(&permuted)), n as f64 * a.norm_1(), precision)
}

/// The largest ‖b - op(A) x‖₁ / (n ‖op(A)‖₁ ‖x‖₁ ε) over the columns of X and B: LAPACK's `xGET02`, but divided by n.
/// LAPACK tests small orders only, and the error of a correct solve grows with n.
pub fn solve(a: &Dense, transpose: Transpose, x: &Dense, b: &Dense, precision: Precision) -> f64 {
    if !(a.is_finite() && x.is_finite() && b.is_finite()) {
        return f64::INFINITY;
    }
    let (a_shift, x_shift) = (-exponent(a.entries()), -exponent(x.entries()));
    let (a, x) = (scaled(&a.transposed(transpose), a_shift), scaled(x, x_shift));
    let (error, size) = (scaled(b, a_shift + x_shift).minus(&a.times(&x)), a.rows() as f64 * a.norm_1());
    let of_column = |j| ratio(sum_of_moduli(error.column(j)), size * sum_of_moduli(x.column(j)), precision);
    largest((0..x.columns()).map(of_column))
}

/// ‖I - X A‖₁ / (n ‖A‖₁ ‖X‖₁ ε): LAPACK's `xGET03`.
pub fn inverse(a: &Dense, x: &Dense, precision: Precision) -> f64 {
    inverse_on(a, x, precision, Dense::clone)
}

/// [`inverse`] in O(n²) work, from ‖E v‖₁. That overstates ‖E‖₁ by up to √n, which a correct inverse has room for.
/// An estimate that fails gives way to the exact ratio.
pub fn inverse_estimate(a: &Dense, x: &Dense, precision: Precision) -> f64 {
    let estimate = inverse_on(a, x, precision, times_signs);
    if estimate < THRESHOLD { estimate } else { inverse(a, x, precision) }
}

fn inverse_on(a: &Dense, x: &Dense, precision: Precision, probe: fn(&Dense) -> Dense) -> f64 {
    if !(a.is_finite() && x.is_finite()) {
        return f64::INFINITY;
    }
    let (a_shift, x_shift) = (-exponent(a.entries()), -exponent(x.entries()));
    let (a, x) = (scaled(a, a_shift), scaled(x, x_shift));
    let identity = scaled(&probe(&Dense::identity(a.rows())), a_shift + x_shift);
    ratio(identity.minus(&x.times(&probe(&a))).norm_1(), a.rows() as f64 * a.norm_1() * x.norm_1(), precision)
}

/// The largest modulus in L below its diagonal, or NaN if an entry is. Up to rounding, partial pivoting keeps it
/// within 1, or √2 for complex matrices, whose pivots are chosen by |re| + |im|.
pub fn largest_multiplier(factors: &Dense) -> f64 {
    let below_diagonal = (0..factors.columns()).flat_map(|j| factors.column(j).iter().skip(j + 1));
    largest(below_diagonal.map(|entry| sum_of_moduli(std::slice::from_ref(entry))))
}

/// `error` / (`size` ε), which is 0 without an error and never NaN.
pub fn ratio(error: f64, size: f64, precision: Precision) -> f64 {
    match error / size / epsilon(precision) {
        _ if error == 0.0 => 0.0,
        ratio if ratio.is_nan() => f64::INFINITY,
        ratio => ratio,
    }
}

/// `a` times a vector of ±1 that depends on its length alone.
fn times_signs(a: &Dense) -> Dense {
    let mut random = SmallRng::seed_from_u64(0);
    a.times(&Dense::from_fn(a.columns(), 1, |_, _| if random.random() { c64::ONE } else { -c64::ONE }))
}

/// The binary exponent of the largest part of any entry, or 0 if all are zero.
fn exponent(entries: &[c64]) -> i32 {
    match largest(entries.iter().map(|entry| entry.re.abs().max(entry.im.abs()))) {
        0.0 => 0,
        most => most.log2() as i32,
    }
}

/// `a` × 2^`shift`, in three steps because the power itself may be out of range.
fn scaled(a: &Dense, shift: i32) -> Dense {
    let (third, rest) = (2_f64.powi(shift / 3), 2_f64.powi(shift - 2 * (shift / 3)));
    a.map(|entry| entry * third * third * rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matrix(entries: [f64; 4], shift: i32) -> Dense {
        scaled(&Dense::from_slice(&entries, 2, 2), shift)
    }

    #[test]
    fn exact_results_pass_and_damaged_ones_fail_at_every_scale() {
        for shift in [-1020, 0, 1020] {
            let a = matrix([1.0, 2.0, 3.0, 4.0], shift);
            let (mut factors, x) = (matrix([2.0, 0.0, 4.0, 1.0], shift), matrix([-2.0, 1.0, 1.5, -0.5], -shift));
            factors[(1, 0)] = 0.5.into();
            let ratios = |factors: &Dense, x: &Dense| {
                [
                    lu(&a, factors, &[2, 2], Precision::D),
                    lu_estimate(&a, factors, &[2, 2], Precision::D),
                    inverse(&a, x, Precision::D),
                    inverse_estimate(&a, x, Precision::D),
                    solve(&a, Transpose::No, x, &Dense::identity(2), Precision::D),
                    solve(&a, Transpose::Yes, &x.transposed(Transpose::Yes), &Dense::identity(2), Precision::D),
                ]
            };
            assert_eq!(ratios(&factors, &x), [0.0; 6]);
            for damage in [1.0 + 1e-11, f64::NAN, f64::INFINITY] {
                let (mut factors, mut x) = (factors.clone(), x.clone());
                factors[(1, 1)] *= damage;
                x[(1, 1)] *= damage;
                assert!(ratios(&factors, &x).iter().all(|&ratio| ratio > THRESHOLD), "{damage} at 2^{shift}");
            }
            for pivots in [[0, 2], [3, 2], [2, 1], [-1, 2]] {
                assert_eq!(lu(&a, &factors, &pivots, Precision::D), f64::INFINITY);
            }
        }
    }
}
