//! Whether the result for one matrix is right.

use anyhow::{Result, ensure};
use magma_core::{Precision, Transpose, c64, plan::Routine};
use magma_tests::{
    dense::{Dense, is_within},
    residual::{self, triangle},
};

use crate::harness::{
    outcome::Factored,
    trial::{Specimen, Trial},
    verdict::{all_nan, below_threshold, same_entries},
};

/// Beyond the part that the call writes, `x` is zero.
pub fn check(trial: &Trial, specimen: &Specimen, given: Option<&Factored>, x: &Dense) -> Result<()> {
    let (Specimen { a, right, b, .. }, flags, precision) = (specimen, trial.flags, trial.problem.precision);
    let (routine, [_, part]) = (trial.problem.routine, trial.parts());
    let is_hermitian = routine == Routine::Herk && !flags.symmetric;
    let [alpha, beta] =
        [flags.alpha, flags.beta].map(|it| if precision.is_complex() && !is_hermitian { it } else { it.re.into() });
    let within = |all: &Dense| all.map_indexed(|i, j, entry| if is_within(part, i, j) { entry } else { c64::ZERO });
    let operand = a.transposed(flags.transpose);
    match routine {
        // The reference BLAS returns at once from these.
        Routine::Gemv if a.entries().is_empty() => same_entries(x, b),
        Routine::Herk if beta == c64::ONE && (alpha == c64::ZERO || a.entries().is_empty()) => {
            same_entries(x, &within(b))
        }
        Routine::Gemm => product(alpha, &operand, &right.transposed(flags.transpose_right), beta, b, x, precision),
        Routine::Gemv => product(alpha, &operand, right, beta, b, x, precision),
        Routine::Geadd => product(alpha, &operand, &Dense::identity(x.columns()), beta, b, x, precision),
        Routine::Herk if is_hermitian => {
            ensure!((0..x.rows()).all(|j| x[(j, j)].im == 0.0), "the diagonal is not real");
            let [c, x] = [b, x].map(|half| residual::hermitian(half, flags.uplo));
            product(alpha, &operand, &operand.transposed(Transpose::Conjugate), beta, &c, &x, precision)
        }
        Routine::Herk => {
            let [c, x] = [b, x]
                .map(|half| half.map_indexed(|i, j, _| half[if is_within(part, i, j) { (i, j) } else { (j, i) }]));
            product(alpha, &operand, &operand.transposed(Transpose::Yes), beta, &c, &x, precision)
        }
        Routine::Trsm if alpha == c64::ZERO => same_entries(x, &x.map(|_| c64::ZERO)),
        Routine::Trsm => match triangle(a, flags.uplo, flags.diagonal) {
            a if a.is_finite() => {
                let ratio =
                    residual::sided_solve(flags.side, &a, flags.transpose, x, &b.map(|it| it * alpha), precision);
                below_threshold("α B - A X", ratio)
            }
            _ => {
                ensure!(x.entries().is_empty() || !x.is_finite(), "NaN did not reach X");
                Ok(())
            }
        },
        Routine::Lacpy => same_entries(x, &within(a)),
        Routine::Laset => same_entries(x, &within(&x.map_indexed(|i, j, _| if i == j { beta } else { alpha }))),
        _ => {
            let mut swaps = Vec::from_iter(given.expect("`laswp` has pivots").pivots.iter().enumerate());
            if flags.reverse {
                swaps.reverse();
            }
            let mut wanted = b.clone();
            swaps.into_iter().for_each(|(step, &row)| wanted.swap_rows(step, row as usize - 1));
            same_entries(x, &wanted)
        }
    }
}

/// An A that is not finite is NaN throughout, and so is the result if A is read.
fn product(alpha: c64, a: &Dense, b: &Dense, beta: c64, c: &Dense, x: &Dense, precision: Precision) -> Result<()> {
    if alpha != c64::ZERO && !a.is_finite() {
        return all_nan(x);
    }
    below_threshold("α A B + β C", residual::product(alpha, a, b, beta, c, x, precision))
}
