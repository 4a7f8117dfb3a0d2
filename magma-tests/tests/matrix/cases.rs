//! The awkward matrices of `data/cases.json`, whose `about` field gives the rules that they are judged by.

use anyhow::{Context, Result, ensure};
use magma_core::{
    Queue, Scalar, Transpose, Uplo, c64,
    plan::{Plan, Routine},
};
use magma_macros::precisions;
use magma_tests::{
    dense::{Dense, is_within, largest},
    generate::{Hermitian, Kind},
};
use rayon::prelude::*;
use serde::Deserialize;

use crate::{
    harness::{
        call::{Call, Uniform},
        flags::Flags,
        outcome::{Factored, Outcome},
        plans::{blocked, chunked, lanes, recursive, tiled},
        setting::{Need, queue},
        storage::Placement,
        sweep::Sweep,
        trial::{Specimen, Trial, problem},
        verdict::largest_part,
    },
    lu::verdict::pivots_in_range,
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
    uplo: Option<char>,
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
    tau: Option<Vec<Number>>,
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
    largest_part(&[entry])
}

impl Case {
    fn uplo(&self) -> Option<Uplo> {
        self.uplo.map(|letter| if letter == 'L' { Uplo::Lower } else { Uplo::Upper })
    }

    /// Compares `found` with `wanted`, where `scale` gives each entry's unit of error.
    fn compare(&self, found: &Dense, wanted: &Dense, scale: impl Fn(usize, usize) -> f64) -> Result<()> {
        for (i, j) in (0..wanted.rows()).flat_map(|i| (0..wanted.columns()).map(move |j| (i, j))) {
            let (found, wanted) = (found[(i, j)], wanted[(i, j)]);
            let is_close = size(found - wanted) <= self.expect.tolerance * scale(i, j);
            ensure!(if wanted.is_nan() { found.is_nan() } else { is_close }, "({i}, {j}) is {found}, not {wanted}");
        }
        Ok(())
    }

    fn judge_factors<T: Scalar>(&self, routine: Routine, found: &Factored) -> Result<()> {
        let Self { m, n, expect, .. } = self;
        if matches!(routine, Routine::Getrf | Routine::Gesv) {
            pivots_in_range(&found.pivots, *m)?;
        }
        ensure!(expect.ipiv.iter().all(|ipiv| *ipiv == found.pivots), "the pivots are {:?}", found.pivots);
        if let Some(tau) = &expect.tau {
            let found = Dense::from_slice(&found.tau, tau.len(), 1);
            self.compare(&found, &matrix::<T>(tau, tau.len(), 1), |_, _| 1.0).context("in `tau`")?;
        }
        let Some(wanted) = expect.a.as_ref().map(|a| matrix::<T>(a, *m, *n)) else { return Ok(()) };
        // The other triangle of a Cholesky factor has been checked as padding, and reads as zero.
        let wanted = wanted.map_indexed(|i, j, entry| if is_within(self.uplo(), i, j) { entry } else { c64::ZERO });
        let is_scaled = |i, j| is_within(self.uplo().or(Some(Uplo::Upper)), i, j);
        let in_row = |i| largest((0..*n).filter(|&j| is_scaled(i, j)).map(|j| size(wanted[(i, j)])));
        let in_column = |j| largest((0..*m).filter(|&i| is_scaled(i, j)).map(|i| size(wanted[(i, j)])));
        let scale = |i, j| if is_scaled(i, j) { in_row(i).min(in_column(j)) } else { 1.0 };
        self.compare(&found.factors, &wanted, scale).context("in the factors")
    }

    fn judge<T: Scalar>(&self, routine: Routine, outcome: &Outcome, index: usize) -> Result<()> {
        let (info, x) = (outcome.info[index], &outcome.x[index]);
        let allowed = self.expect.info.map_or(0..=self.m.min(self.n) as i32, |info| info..=info);
        ensure!(matches!(routine, Routine::Getrs | Routine::Geqrf) || allowed.contains(&info), "`info` is {info}");
        if let Some(found) = outcome.factored.get(index) {
            self.judge_factors::<T>(routine, found)?;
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
        let flags = Flags { transpose, uplo: self.uplo().unwrap_or(Uplo::Lower), ..Flags::PLAIN };
        let healthy = if self.uplo.is_some() { Kind::Hermitian(Hermitian::Dominant) } else { Kind::Dominant };
        let trials = Vec::from_iter(routines.iter().map(|&routine| {
            let problem = problem(routine, precision, [m, n, nrhs], batch);
            let trial = sweep(routine).map_or(Trial::new(problem), |sweep| sweep.trial(problem));
            Trial { flags, ..trial.placed(Placement::Odd) }
        }));
        let (mut specimens, mut factored) =
            (trials[trials.len() - 1].specimens_of(0, vec![healthy; batch]), Vec::new());
        specimens[batch / 2] = Specimen::new(healthy, matrix::<T>(&self.a, m, n), matrix::<T>(&self.b, m, nrhs));
        for trial in trials {
            let queue = trial.planned(queue)?;
            let mut call = Uniform::<T>::on(&queue, &trial, specimens.clone(), factored)?;
            call.enqueue()?;
            let outcome = call.outcome()?;
            for (index, specimen) in specimens.iter().enumerate() {
                let verdict = if index == batch / 2 {
                    self.judge::<T>(trial.problem.routine, &outcome, index)
                } else {
                    trial.family().check(
                        &trial,
                        specimen,
                        trial.family().given(&trial, specimen).as_ref(),
                        &outcome,
                        index,
                    )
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
    let plan = match routine {
        _ if routine.is_composed() => Plan::Composed,
        Routine::Potrf => chunked(16, 16, 2, true),
        Routine::Geqrf => lanes(8, 4, 4, 4),
        _ => tiled(16, 1),
    };
    Some(Sweep::new(plan, &[]))
}

fn by_panels(routine: Routine) -> Option<Sweep> {
    let sweep = match routine {
        Routine::Getrf | Routine::Potrf | Routine::Geqrf => Sweep::new(blocked(2, 1), &[]),
        Routine::Getrs | Routine::Getri => Sweep::new(recursive(1), &[]),
        Routine::Posv => Sweep::new(Plan::Composed, &[]).step(Routine::Potrf, blocked(2, 1)),
        _ => Sweep::new(Plan::Composed, &[]).step(Routine::Getrf, blocked(2, 1)),
    };
    Some(sweep.step(Routine::Getrf, Plan::Unblocked).step(Routine::Geqrf, Plan::Unblocked))
}

#[precisions]
#[test]
fn cases<T: Scalar>() {
    let file: File = serde_json::from_str(include_str!("data/cases.json")).unwrap();
    let choices: &[Choice] =
        if Need::Kernels(T::PRECISION).is_met() { &[|_| None, on_blocks, by_panels] } else { &[|_| None, on_blocks] };
    let mut runs = Vec::new();
    for case in file.cases.iter().filter(|case| case.precision == T::PRECISION) {
        let sequences: &[&[Routine]] = match case.routine.as_str() {
            "getrf" => &[&[Routine::Getrf]],
            "gesv" => &[&[Routine::Gesv]],
            "getrs" => &[&[Routine::Getrf, Routine::Getrs]],
            "getri" => &[&[Routine::Getrf, Routine::Getri], &[Routine::Inverse]],
            "potrf" => &[&[Routine::Potrf]],
            "posv" => &[&[Routine::Posv]],
            "geqrf" => &[&[Routine::Geqrf]],
            other => panic!("no test runs the cases of {other}"),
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
