//! QR and what follows from it. `verdict` judges a result, and the rest choose the trials.

mod gels;
mod geqrf;
mod owned;
mod reference;
mod samples;
mod ungqr;
mod unmqr;
pub mod verdict;

pub use unmqr::every_product;

use anyhow::Result;
use magma_core::{
    Precision, Transpose, c64,
    plan::{Plan, Problem, Routine},
};
use magma_tests::{
    dense::Dense,
    generate::{Generator, Kind},
};

use crate::harness::{
    family::Family,
    outcome::{Factored, Outcome},
    plans::{chunked, lanes, tiled},
    trial::{Specimen, Trial},
    verdict::largest_part,
};

pub struct Qr;

/// Those whose least-squares solutions stay in range.
const SOLVABLE: [Kind; 16] = {
    use Kind::*;
    [
        Random,
        ZeroMiddleColumn,
        IllConditioned,
        NanInLateRow,
        NearUnderflow,
        ZeroFirstColumn,
        GradedRows,
        AllNan,
        Upper,
        ZeroLastColumn,
        NearOverflow,
        InfinityInLateColumn,
        GradedColumns,
        ZeroFromMiddle,
        Dominant,
        Diagonal,
    ]
};

const OTHERS: [Kind; 11] = {
    use Kind::*;
    [
        AlikeColumns,
        SteepRows,
        NanInLateColumn,
        Subnormal,
        ExactTies,
        HugePivots,
        InfinityInLateRow,
        SteepColumns,
        NearlySingular,
        SubnormalPivots,
        Lower,
    ]
};

impl Family for Qr {
    fn steps(&self) -> Vec<(Routine, Plan)> {
        vec![
            (Routine::Geqrf, lanes(8, 4, 4, 4)),
            (Routine::Ungqr, lanes(8, 4, 4, 4)),
            (Routine::Unmqr, chunked(16, 16, 2, true)),
            (Routine::Getrs, tiled(16, 1)),
        ]
    }

    fn samples(&self, precision: Precision) -> Vec<Trial> {
        samples::samples(precision)
    }

    fn kinds(&self, trial: &Trial) -> Vec<Kind> {
        let solves = trial.problem.routine != Routine::Unmqr && trial.problem.rhs > 0;
        if solves { SOLVABLE.into() } else { [&SOLVABLE[..], &OTHERS].concat() }
    }

    /// `gels` factors the transpose of a wide matrix, so the flaws go in its rows.
    fn matrix(&self, trial: &Trial, kind: Kind, generator: &mut Generator) -> Dense {
        match trial.problem {
            Problem { routine: Routine::Gels, m, n, .. } if m < n => {
                generator.matrix(kind, n, m).transposed(Transpose::Yes)
            }
            Problem { m, n, .. } => generator.matrix(kind, m, n),
        }
    }

    fn specimen(&self, trial: &Trial, kind: Kind, a: Dense, generator: &mut Generator) -> Specimen {
        let (Problem { routine, m, n, rhs, .. }, [.., x]) = (trial.problem, trial.shapes());
        if routine == Routine::Unmqr {
            return Specimen::new(kind, a, generator.matrix(Kind::Random, x.0, x.1));
        }
        // With a part that A cannot fit. The rows that only X has must not be read.
        let fitted = generator.right_hand_sides(&a.transposed(trial.flags.transpose), rhs);
        let (noise, size) = (generator.matrix(Kind::Random, fitted.rows(), rhs), largest_part(fitted.entries()));
        let entry = |i, j| if i < fitted.rows() { fitted[(i, j)] + noise[(i, j)] * size } else { f64::NAN.into() };
        Specimen::new(kind, a, generator.rounded(&Dense::from_fn(m.max(n), rhs, entry)))
    }

    /// The reflectors, with NaN in place of R and of the spare columns.
    fn given(&self, trial: &Trial, Specimen { a, .. }: &Specimen) -> Option<Factored> {
        matches!(trial.problem.routine, Routine::Ungqr | Routine::Unmqr).then(|| {
            let mut given = reference::geqrf(trial.problem.precision, a);
            let (reflectors, nan) = (given.tau.len().saturating_sub(trial.flags.spare), c64::new(f64::NAN, f64::NAN));
            given.tau.truncate(reflectors);
            given.factors = given.factors.map_indexed(|i, j, entry| if i > j && j < reflectors { entry } else { nan });
            given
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
        let (precision, flags, x) = (trial.problem.precision, trial.flags, &outcome.x[index]);
        match (trial.problem.routine, given) {
            (Routine::Ungqr, Some(given)) => verdict::formed(given, &outcome.factored[index].factors, precision),
            (Routine::Unmqr, Some(given)) => verdict::applied(given, flags, &specimen.b, x, precision),
            (Routine::Gels, _) => verdict::gels(specimen, flags.transpose, &outcome.factored[index], x, precision),
            _ => verdict::factorization(&specimen.a, &outcome.factored[index], precision),
        }
    }
}
