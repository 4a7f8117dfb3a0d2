//! One call of a routine, and the running of many.

use std::{
    env,
    hash::{DefaultHasher, Hash, Hasher},
};

use anyhow::{Context, Result, ensure};
use magma_core::{
    Queue, Transpose,
    plan::{Origin, Plan, Problem, Routine, Table},
};
use magma_tests::{
    dense::Dense,
    generate::{Generator, Kind},
};
use rayon::prelude::*;

use super::{
    setting::{self, announce, h100},
    storage::Storage,
};

#[derive(Clone, Debug)]
pub struct Trial {
    pub problem: Problem,
    /// `None` leaves the choice to the library.
    pub plan: Option<Plan>,
    /// Plans for the routines that it is composed of.
    pub steps: Vec<(Routine, Plan)>,
    pub a: Storage,
    /// Of the right-hand sides or the inverse.
    pub x: Storage,
    pub transpose: Transpose,
    /// One factorization serves the whole batch.
    pub broadcast: bool,
}

#[derive(Clone)]
pub struct Specimen {
    pub kind: Kind,
    pub a: Dense,
    /// Right-hand sides for the trial's `transpose`.
    pub b: Dense,
}

impl Trial {
    /// `problem` as the library would plan it, on tight column-major matrices.
    pub fn new(problem: Problem) -> Self {
        let (a, x, transpose) = (Storage::TIGHT, Storage::TIGHT, Transpose::No);
        Self { problem, plan: None, steps: Vec::new(), a, x, transpose, broadcast: false }
    }

    /// A batch that mixes the kinds of matrix, so every call also shows that a bad matrix leaves its neighbours alone.
    pub fn specimens(&self) -> Vec<Specimen> {
        let Problem { routine, precision, m, n, rhs, batch } = self.problem;
        let mut hasher = DefaultHasher::new();
        (self.problem, self.a.placement as u8, self.a.slack).hash(&mut hasher);
        let (seed, mut generator) = (hasher.finish() as usize, Generator::new(precision, hasher.finish()));
        // Rounding errors would overflow in the solution of a large one.
        let kinds = Vec::from_iter(
            Kind::ALL.into_iter().filter(|&kind| routine == Routine::Getrf || n <= 64 || kind != Kind::NearTies),
        );
        let kind = |index| if index == 0 { Kind::Random } else { kinds[(seed % kinds.len() + index) % kinds.len()] };
        let mut matrices = Vec::<Specimen>::new();
        for index in 0..batch {
            let (kind, a) = match matrices.first() {
                Some(first) if self.broadcast => (first.kind, first.a.clone()),
                _ => (kind(index), generator.matrix(kind(index), m, n)),
            };
            matrices.push(Specimen { kind, b: generator.right_hand_sides(&a.transposed(self.transpose), rhs), a });
        }
        matrices
    }

    /// `queue` with the trial's plans. The host has no kernels, so it keeps those that compose others.
    pub fn planned(&self, queue: &Queue) -> Result<Queue> {
        let (routine, gpu) = (self.problem.routine, queue.device().gpu());
        let Some(plan) = self.plan else { return Ok(queue.clone()) };
        // A table, because a routine and its own leaves need different plans.
        let mut table = None;
        let mut queue = queue.clone();
        for &(routine, plan) in &self.steps {
            if plan.is_leaf() {
                let sizes = (0..12).map(|power| Problem::square(routine, self.problem.precision, 1 << power, 1));
                sizes.for_each(|problem| table.get_or_insert_with(|| Table::new(&h100())).insert(&problem, plan));
            } else {
                queue = queue.with_plan(routine, plan);
            }
        }
        let queue = table.map_or(queue.clone(), |table| queue.with_table(table)).with_plan(routine, plan);
        if plan.fits(&self.problem, gpu) {
            ensure!(queue.plan(&self.problem) == (plan, Origin::Caller), "the forced plan is not the one that runs");
        } else {
            ensure!(plan.fits(&self.problem, Some(&h100())), "the forced plan fits no GPU");
            if let Some(gpu) = gpu {
                announce(&format!("skipped: {plan} for {:?}, which is too large for {}", self.problem, gpu.name));
            }
        }
        Ok(queue)
    }

    pub fn name(&self) -> String {
        let Problem { routine, precision, m, n, rhs, batch } = self.problem;
        let plan = self.plan.map_or("default plan".into(), |plan| plan.to_string());
        let [a, x] = [self.a, self.x].map(|Storage { order, placement, misaligned, .. }| {
            format!("{order:?} {placement:?}{}", if misaligned { " misaligned" } else { "" })
        });
        let (transpose, broadcast) = (self.transpose, if self.broadcast { " broadcast" } else { "" });
        format!("{precision}{routine} {m}x{n} rhs {rhs} batch {batch} {transpose:?}{broadcast}, a {a}, x {x}, {plan}")
    }
}

/// Runs the trials in parallel, and reports all that fail. `MAGMA_TEST_ONLY` keeps those whose names contain it.
pub fn run_all(trials: &[Trial], test: fn(&Queue, &Trial) -> Result<()>) {
    let only = env::var("MAGMA_TEST_ONLY").unwrap_or_default();
    let run = |row: &[Trial]| {
        let queue = setting::queue();
        let failure = |trial: &Trial| {
            let outcome = trial.planned(&queue).and_then(|queue| test(&queue, trial));
            outcome.err().map(|error| format!("{}\n    {error:#}", trial.name()))
        };
        Vec::from_iter(row.iter().filter(|trial| trial.name().contains(&only)).filter_map(failure))
    };
    // A failure to open the device belongs to this thread, and not to the pool's.
    setting::device();
    // Trials that share kernels run in turn, or else each would compile them.
    let kernels = |trial: &Trial| (trial.plan, trial.a.order, trial.x.order, trial.a.misaligned, trial.transpose);
    let failures: Vec<_> =
        trials.par_chunk_by(|a, b| a.plan.is_some() && kernels(a) == kernels(b)).flat_map(run).collect();
    assert!(failures.is_empty(), "{} of {} trials failed:\n{}", failures.len(), trials.len(), failures.join("\n"));
}

/// Runs `check` on each matrix of a batch, and names the first that fails.
pub fn check_each(specimens: &[Specimen], check: impl Fn(usize, &Specimen) -> Result<()>) -> Result<()> {
    specimens.iter().enumerate().try_for_each(|(index, specimen)| {
        check(index, specimen).with_context(|| format!("matrix {index} ({:?})", specimen.kind))
    })
}
