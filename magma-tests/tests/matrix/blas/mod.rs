//! The BLAS. `verdict` judges a result, and the rest choose the trials.

mod elementwise;
mod owned;
mod products;
mod samples;
mod trsm;
mod verdict;

use anyhow::Result;
use magma_core::{
    Diagonal, Precision, c64,
    plan::{Plan, Problem, Routine},
};
use magma_tests::{
    dense::Dense,
    generate::{Generator, Kind},
};

use crate::harness::{
    family::Family,
    flags::Flags,
    outcome::{Factored, Outcome},
    plans::tiled,
    trial::{Specimen, Trial},
};

pub struct Blas;

const NAN: c64 = c64::new(f64::NAN, f64::NAN);

/// α and β: in general, and with each value that has rules or paths of its own. There are seven, so that they meet
/// every placement.
pub const SCALARS: [(c64, c64); 7] = {
    let Flags { alpha, beta, .. } = Flags::PLAIN;
    let (zero, one, minus_one) = (c64::ZERO, c64::ONE, c64::new(-1.0, 0.0));
    [(alpha, beta), (one, zero), (zero, beta), (minus_one, one), (alpha, zero), (zero, zero), (zero, one)]
};

/// The A or C of a call that must not read it.
fn unless_unread(is_unread: bool, matrix: Dense) -> Dense {
    if is_unread { matrix.map(|_| NAN) } else { matrix }
}

impl Family for Blas {
    fn steps(&self) -> Vec<(Routine, Plan)> {
        vec![(Routine::Getrs, tiled(16, 1))]
    }

    fn samples(&self, precision: Precision) -> Vec<Trial> {
        samples::samples(precision)
    }

    fn kinds(&self, trial: &Trial) -> Vec<Kind> {
        use Kind::*;
        match trial.problem.routine {
            Routine::Trsm => vec![Lower, AllNan, Diagonal],
            Routine::Lacpy => vec![Random, AllNan, Subnormal, InfinityInLateRow, SteepColumns],
            _ => vec![Random, AllNan, GradedRows, Upper, GradedColumns],
        }
    }

    fn matrix(&self, trial: &Trial, kind: Kind, generator: &mut Generator) -> Dense {
        let ([(rows, columns), ..], flags) = (trial.shapes(), trial.flags);
        let mut a = generator.matrix(kind, rows, columns);
        if trial.problem.routine == Routine::Trsm {
            let unit = flags.diagonal == Diagonal::Unit;
            a = a.map_indexed(|i, j, _| if unit && i == j { NAN } else { a[(i.max(j), i.min(j))] });
        }
        unless_unread(flags.alpha == c64::ZERO && trial.problem.routine != Routine::Lacpy, a)
    }

    fn specimen(&self, trial: &Trial, kind: Kind, a: Dense, generator: &mut Generator) -> Specimen {
        let ([_, right, x], flags) = (trial.shapes(), trial.flags);
        let [right, b] = [right, x].map(|(rows, columns)| generator.matrix(Kind::Random, rows, columns));
        let b = match trial.problem.routine {
            Routine::Laswp => b,
            Routine::Lacpy | Routine::Laset => unless_unread(true, b),
            Routine::Trsm => unless_unread(flags.alpha == c64::ZERO, b),
            // The imaginary part of the diagonal must have no effect.
            Routine::Herk if trial.problem.precision.is_complex() && !flags.symmetric && flags.beta != c64::ZERO => {
                b.map_indexed(|i, j, entry| if i == j { c64::new(entry.re, [f64::NAN, 7.0][i % 2]) } else { entry })
            }
            _ => unless_unread(flags.beta == c64::ZERO, b),
        };
        Specimen { kind, a, right: unless_unread(flags.alpha == c64::ZERO, right), b }
    }

    /// The pivots of `laswp`, which the first row of B picks at random.
    fn given(&self, trial: &Trial, Specimen { b, .. }: &Specimen) -> Option<Factored> {
        let Problem { routine, m, n, .. } = trial.problem;
        let pivot = |j: usize| (j + 1 + (b[(0, j)].re.abs() * 1e6) as usize % (m - j)) as i32;
        (routine == Routine::Laswp)
            .then(|| Factored { pivots: (0..m.min(n)).map(pivot).collect(), ..Factored::default() })
    }

    fn check(
        &self,
        trial: &Trial,
        specimen: &Specimen,
        given: Option<&Factored>,
        outcome: &Outcome,
        index: usize,
    ) -> Result<()> {
        verdict::check(trial, specimen, given, &outcome.x[index])
    }
}
