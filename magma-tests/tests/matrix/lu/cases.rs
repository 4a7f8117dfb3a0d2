//! The awkward matrices of `data/cases.json`, whose `about` field gives the rules that they are judged by.

use anyhow::{Context, Result, ensure};
use magma_core::{
    Queue, Scalar, Transpose, c64,
    plan::{Plan, Problem, Routine},
};
use magma_macros::precisions;
use magma_tests::{
    dense::{Dense, largest},
    generate::{Generator, Kind},
};
use rayon::prelude::*;
use serde::Deserialize;

use super::{
    blocked,
    call::{self, Call, Outcome},
    recursive,
    reference::{self, Factored},
    verdict,
};
use crate::harness::{
    setting::{Need, queue},
    storage::{Placement, Storage},
    sweep::{Sweep, tiled},
    trial::{Specimen, Trial},
};

#[derive(Deserialize)]
struct File {
    cases: Vec<Case>,
}

#[derive(Deserialize)]
struct Case {
    id: String,
    routine: String,
    precision: magma_core::Precision,
    m: usize,
    n: usize,
    #[serde(default)]
    nrhs: usize,
    trans: Option<char>,
    a: Vec<Number>,
    #[serde(default)]
    b: Vec<Number>,
    expect: Expected,
}

#[derive(Deserialize)]
struct Expected {
    info: Option<i32>,
    ipiv: Option<Vec<i32>>,
    a: Option<Vec<Number>>,
    x: Option<Vec<Number>>,
    #[serde(default)]
    tolerance: f64,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Number {
    Finite(f64),
    Named(String),
    Complex(Box<[Number; 2]>),
}

impl Number {
    fn value(&self) -> c64 {
        match self {
            Self::Finite(value) => value.into(),
            Self::Named(name) => name.parse::<f64>().unwrap().into(),
            Self::Complex(parts) => c64::new(parts[0].value().re, parts[1].value().re),
        }
    }
}

fn matrix<T: Scalar>(numbers: &[Number], rows: usize, columns: usize) -> Dense {
    Dense::from_fn(rows, columns, |i, j| numbers[i + j * rows].value()).rounded::<T>()
}

fn size(entry: c64) -> f64 {
    largest([entry.re.abs(), entry.im.abs()])
}

impl Case {
    /// Compares `found` with `wanted`, where `scale` gives each entry's unit of error.
    fn compare(&self, found: &Dense, wanted: &Dense, scale: impl Fn(usize, usize) -> f64) -> Result<()> {
        for (i, j) in (0..wanted.rows()).flat_map(|i| (0..wanted.columns()).map(move |j| (i, j))) {
            let (found, wanted) = (found[(i, j)], wanted[(i, j)]);
            let is_close = size(found - wanted) <= self.expect.tolerance * scale(i, j);
            ensure!(if wanted.is_nan() { found.is_nan() } else { is_close }, "({i}, {j}) is {found}, not {wanted}");
        }
        Ok(())
    }

    fn judge_factors<T: Scalar>(&self, found: &Factored) -> Result<()> {
        let Self { m, n, expect, .. } = self;
        verdict::pivots_in_range(&found.pivots, *m)?;
        ensure!(expect.ipiv.iter().all(|ipiv| *ipiv == found.pivots), "the pivots are {:?}", found.pivots);
        let Some(wanted) = expect.a.as_ref().map(|a| matrix::<T>(a, *m, *n)) else { return Ok(()) };
        let in_row = |i| largest((i..*n).map(|j| size(wanted[(i, j)])));
        let in_column = |j: usize| largest(wanted.column(j).iter().take(j + 1).map(|&entry| size(entry)));
        let scale = |i, j| if i > j { 1.0 } else { in_row(i).min(in_column(j)) };
        self.compare(&found.factors, &wanted, scale).context("in the factors")
    }

    fn judge<T: Scalar>(&self, routine: Routine, outcome: &Outcome, index: usize) -> Result<()> {
        let (info, x) = (outcome.info[index], &outcome.x[index]);
        let allowed = self.expect.info.map_or(0..=self.m.min(self.n) as i32, |info| info..=info);
        ensure!(routine == Routine::Getrs || allowed.contains(&info), "`info` is {info}");
        if let Some(found) = outcome.factored.get(index) {
            self.judge_factors::<T>(found)?;
        }
        match &self.expect.x {
            Some(wanted) if routine != Routine::Getrf => {
                let wanted = matrix::<T>(wanted, x.rows(), x.columns());
                let scale = |_, j| largest(wanted.column(j).iter().map(|&entry| size(entry)));
                self.compare(x, &wanted, scale).context("in X")
            }
            _ => Ok(()),
        }
    }

    /// Runs `routines` in turn, each on the factors of the one before, with the case in the middle of `batch`.
    fn run<T: Scalar>(&self, queue: &Queue, routines: &[Routine], sweep: Choice, batch: usize) -> Result<()> {
        let &Self { precision, m, n, nrhs, .. } = self;
        let transpose = match self.trans {
            Some('T') => Transpose::Yes,
            Some('C') => Transpose::Conjugate,
            _ => Transpose::No,
        };
        let mut generator = Generator::new(precision, 0);
        let specimens = Vec::from_iter((0..batch).map(|index| {
            let a =
                if index == batch / 2 { matrix::<T>(&self.a, m, n) } else { generator.matrix(Kind::Dominant, m, n) };
            let b = generator.right_hand_sides(&a.transposed(transpose), nrhs);
            Specimen { kind: Kind::Dominant, a, b: if index == batch / 2 { matrix::<T>(&self.b, m, nrhs) } else { b } }
        }));
        let mut factored = Vec::new();
        for &routine in routines {
            let problem = Problem { routine, precision, m, n, rhs: nrhs, batch };
            let padded = Storage { placement: Placement::Odd, ..Storage::TIGHT };
            let trial = sweep(routine).map_or(Trial::new(problem), |sweep| sweep.trial(problem));
            let trial = Trial { a: padded, x: padded, transpose, ..trial };
            let queue = trial.planned(queue)?;
            let mut call = Call::<T>::on(&queue, &trial, specimens.clone(), factored)?;
            call.enqueue()?;
            let outcome = call.outcome()?;
            for (index, specimen) in specimens.iter().enumerate() {
                let verdict = if index == batch / 2 {
                    self.judge::<T>(routine, &outcome, index)
                } else {
                    call::check(&trial, specimen, Some(&reference::getrf(precision, &specimen.a)), &outcome, index)
                };
                verdict.with_context(|| format!("{}: {}, matrix {index}", self.id, trial.name()))?;
            }
            factored = outcome.factored;
        }
        Ok(())
    }
}

/// A plan for each routine, or `None` for the library's.
type Choice = fn(Routine) -> Option<Sweep>;

fn on_blocks(routine: Routine) -> Option<Sweep> {
    let is_composed = matches!(routine, Routine::Gesv | Routine::Inverse);
    Some(Sweep::new(if is_composed { Plan::Composed } else { tiled(16, 1) }, &[]))
}

fn by_panels(routine: Routine) -> Option<Sweep> {
    let sweep = match routine {
        Routine::Getrf => Sweep::new(blocked(2, 1), &[]),
        Routine::Getrs | Routine::Getri => Sweep::new(recursive(1), &[]),
        Routine::Gesv | Routine::Inverse => Sweep::new(Plan::Composed, &[]).step(Routine::Getrf, blocked(2, 1)),
    };
    Some(sweep.step(Routine::Getrf, Plan::Unblocked))
}

#[precisions]
#[test]
fn cases<T: Scalar>() {
    let file: File = serde_json::from_str(include_str!("../data/cases.json")).unwrap();
    let choices: &[Choice] =
        if Need::Kernels(T::PRECISION).is_met() { &[|_| None, on_blocks, by_panels] } else { &[|_| None, on_blocks] };
    let mut runs = Vec::new();
    for case in file.cases.iter().filter(|case| case.precision == T::PRECISION) {
        let sequences: &[&[Routine]] = match case.routine.as_str() {
            "getrf" => &[&[Routine::Getrf]],
            "gesv" => &[&[Routine::Gesv]],
            "getrs" => &[&[Routine::Getrf, Routine::Getrs]],
            "getri" => &[&[Routine::Getrf, Routine::Getri], &[Routine::Inverse]],
            _ => &[],
        };
        for &routines in sequences {
            runs.extend(choices.iter().flat_map(|&choice| [1, 7].map(|batch| (case, routines, choice, batch))));
        }
    }
    assert!(!runs.is_empty());
    let failures = runs.into_par_iter().map_init(queue, |queue, (case, routines, choice, batch)| {
        case.run::<T>(queue, routines, choice, batch).err().map(|error| format!("{error:#}\n"))
    });
    let failures: String = failures.flatten().collect();
    assert!(failures.is_empty(), "{failures}");
}
