//! Cholesky and what follows from it. `verdict` judges a result, and the rest choose the trials.

mod owned;
mod posv;
mod potrf;
mod potri;
mod potrs;
mod reference;
mod samples;
mod verdict;

use anyhow::{Result, ensure};
use magma_core::{
    Precision, c64,
    plan::{Plan, Routine},
};
use magma_tests::{
    dense::Dense,
    generate::{Generator, Hermitian, Kind},
    residual::hermitian,
};

use crate::harness::{
    family::Family,
    outcome::{Factored, Outcome},
    plans::{chunked, tiled},
    trial::{Specimen, Trial},
    verdict::{all_nan, first_zero},
};

pub struct Cholesky;

impl Family for Cholesky {
    fn steps(&self) -> Vec<(Routine, Plan)> {
        let solves = [Routine::Potrs, Routine::Getrs, Routine::Getri].map(|routine| (routine, tiled(16, 1)));
        [&[(Routine::Potrf, chunked(16, 16, 2, true))], &solves[..]].concat()
    }

    fn samples(&self, precision: Precision) -> Vec<Trial> {
        samples::samples(precision)
    }

    fn kinds(&self, _: &Trial) -> Vec<Kind> {
        Hermitian::ALL.map(Kind::Hermitian).into()
    }

    fn specimen(&self, trial: &Trial, kind: Kind, a: Dense, generator: &mut Generator) -> Specimen {
        let b = generator.right_hand_sides(&a, trial.problem.rhs);
        Specimen::new(kind, a, b)
    }

    fn given(&self, trial: &Trial, Specimen { a, .. }: &Specimen) -> Option<Factored> {
        // The imaginary part of the diagonal must have no effect.
        let junk =
            |i: usize, j, entry: c64| if i == j { c64::new(entry.re, [7.0, f64::NAN, -1e30][i % 3]) } else { entry };
        Some(match trial.problem.routine {
            Routine::Potrs | Routine::Potri => reference::potrf(trial.problem.precision, trial.flags.uplo, a),
            _ => Factored { factors: a.map_indexed(junk), ..Factored::default() },
        })
    }

    fn check(
        &self,
        trial: &Trial,
        specimen: &Specimen,
        given: Option<&Factored>,
        outcome: &Outcome,
        index: usize,
    ) -> Result<()> {
        let (precision, uplo, x) = (trial.problem.precision, trial.flags.uplo, &outcome.x[index]);
        match (trial.problem.routine, given, outcome.factored.get(index)) {
            (Routine::Potrs, Some(given), _) if given.info == 0 => verdict::solution(specimen, x, precision),
            // LAPACK promises nothing of `potrs` with what is no factor.
            (Routine::Potrs, ..) => Ok(()),
            (Routine::Potri, Some(given), Some(found)) => {
                let (inverse, zero) = (hermitian(&found.factors, uplo), first_zero(&given.factors));
                ensure!(found.info == zero, "`info` is {}, but the first zero of the factor is at {zero}", found.info);
                if given.info != 0 {
                    return if zero == 0 { Ok(()) } else { all_nan(&inverse) };
                }
                verdict::inverse(specimen, &found.factors, uplo, precision)?;
                verdict::logarithm(outcome.determinants[index].logarithm, &given.factors, precision)
            }
            (_, _, found) => {
                let found = found.expect("the routine writes A");
                verdict::factorization(specimen, found, uplo, precision)?;
                if found.info == 0 { verdict::solution(specimen, x, precision) } else { all_nan(x) }
            }
        }
    }
}
