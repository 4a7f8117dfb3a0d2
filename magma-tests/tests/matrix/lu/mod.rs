//! LU and what follows from it. `verdict` judges a result, and the rest choose the trials.

mod gesv;
mod getrf;
mod getri;
mod getrs;
mod inverse;
mod owned;
mod reference;
mod samples;
pub mod verdict;

use anyhow::Result;
use magma_core::{
    Precision, Transpose,
    plan::{Plan, Routine},
};
use magma_tests::{
    dense::Dense,
    generate::{Generator, Kind},
};

use crate::harness::{
    family::Family,
    outcome::{Factored, Outcome},
    plans::tiled,
    trial::{Specimen, Trial},
    verdict::all_nan,
};

pub struct Lu;

impl Family for Lu {
    fn steps(&self) -> Vec<(Routine, Plan)> {
        [Routine::Getrf, Routine::Getrs, Routine::Getri].map(|routine| (routine, tiled(16, 1))).into()
    }

    fn samples(&self, precision: Precision) -> Vec<Trial> {
        samples::samples(precision)
    }

    fn kinds(&self, trial: &Trial) -> Vec<Kind> {
        // Rounding errors would overflow in the solution of a large one.
        let takes_near_ties = trial.problem.routine == Routine::Getrf || trial.problem.n <= 64;
        Kind::ALL.into_iter().filter(|&kind| takes_near_ties || kind != Kind::NearTies).collect()
    }

    fn specimen(&self, trial: &Trial, kind: Kind, a: Dense, generator: &mut Generator) -> Specimen {
        let b = generator.right_hand_sides(&a.transposed(trial.flags.transpose), trial.problem.rhs);
        Specimen::new(kind, a, b)
    }

    fn given(&self, trial: &Trial, specimen: &Specimen) -> Option<Factored> {
        let starts_from_factors = matches!(trial.problem.routine, Routine::Getrs | Routine::Getri);
        starts_from_factors.then(|| reference::getrf(trial.problem.precision, &specimen.a))
    }

    fn check(
        &self,
        trial: &Trial,
        specimen: &Specimen,
        given: Option<&Factored>,
        outcome: &Outcome,
        index: usize,
    ) -> Result<()> {
        let (precision, x, info) = (trial.problem.precision, &outcome.x[index], outcome.info[index]);
        if let Some(found) = outcome.factored.get(index) {
            verdict::factorization(specimen, found, precision)?;
        }
        match (trial.problem.routine, given) {
            (Routine::Getrs, Some(lu)) if lu.info == 0 => {
                verdict::solution(specimen, trial.flags.transpose, x, precision)
            }
            (Routine::Gesv, _) if info == 0 => verdict::solution(specimen, Transpose::No, x, precision),
            (Routine::Gesv, _) => all_nan(x),
            (Routine::Getri, Some(lu)) => {
                verdict::info(specimen, info, lu)?;
                verdict::inverse(specimen, x, info, precision)?;
                verdict::determinant(outcome.determinants[index], lu, 1.0, precision)
            }
            (Routine::Inverse, _) => {
                let expected = reference::getrf(precision, &specimen.a);
                verdict::info(specimen, info, &expected)?;
                verdict::inverse(specimen, x, info, precision)?;
                let condition = match specimen.kind {
                    Kind::Random => specimen.a.norm_1() * x.norm_1(),
                    kind if kind.has_certain_pivots() || expected.info != 0 => 1.0,
                    _ => return Ok(()),
                };
                let found = outcome.determinants.get(index);
                found.map_or(Ok(()), |&found| verdict::determinant(found, &expected, condition, precision))
            }
            // LAPACK promises nothing of `getrs` with a singular matrix.
            _ => Ok(()),
        }
    }
}
