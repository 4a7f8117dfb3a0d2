//! One call of a routine, and the running of many.

use std::{
    env,
    hash::{DefaultHasher, Hash, Hasher},
};

use anyhow::{Context, Result, ensure};
use magma_core::{
    Precision, Queue, Side, Transpose, Uplo,
    plan::{Plan, Problem, Routine, Table, Tables},
};
use magma_tests::{
    dense::Dense,
    generate::{Generator, Kind},
};
use rayon::prelude::*;

use super::{
    family::{self, Family},
    flags::Flags,
    setting::{self, announce, h100},
    storage::{Placement, Storage},
};

#[derive(Clone, Debug)]
pub struct Trial {
    pub problem: Problem,
    /// `None` leaves the choice to the library.
    pub plan: Option<Plan>,
    /// Plans for the routines that it is composed of.
    pub steps: Vec<(Routine, Plan)>,
    pub a: Storage,
    /// Of the second factor of a product.
    pub right: Storage,
    /// Of the right-hand sides, the inverse, or what a routine of the BLAS writes.
    pub x: Storage,
    pub flags: Flags,
    /// One A serves the whole batch.
    pub broadcast: bool,
    /// m, n and rhs of each matrix, in a call on mixed sizes. `problem` then has the largest.
    pub mixed_sizes: Vec<[usize; 3]>,
}

/// The inputs of one matrix of a batch.
#[derive(Clone)]
pub struct Specimen {
    pub kind: Kind,
    pub a: Dense,
    pub right: Dense,
    /// What X starts as.
    pub b: Dense,
}

/// The problem nearest to these sizes that `routine` takes.
pub fn problem(routine: Routine, precision: Precision, [m, n, rhs]: [usize; 3], batch: usize) -> Problem {
    use Routine::*;
    let n = match routine {
        Getrs | Getri | Gesv | Inverse | Potrf | Potrs | Posv | Potri | Trsm | Herk => m,
        Ungqr | Unmqr => n.min(m),
        Getrf | Geqrf | Gels | Gemm | Gemv | Laswp | Lacpy | Laset | Geadd => n,
    };
    Problem { routine, precision, m, n, rhs: if routine.has_rhs() { rhs } else { 0 }, batch }
}

impl Specimen {
    pub fn new(kind: Kind, a: Dense, b: Dense) -> Self {
        Self { kind, a, right: Dense::default(), b }
    }
}

impl Trial {
    /// `problem` as the library would plan it, on tight column-major matrices.
    pub fn new(problem: Problem) -> Self {
        let [a, right, x] = [Storage::TIGHT; 3];
        Self {
            problem,
            plan: None,
            steps: Vec::new(),
            a,
            right,
            x,
            flags: Flags::PLAIN,
            broadcast: false,
            mixed_sizes: Vec::new(),
        }
    }

    /// With every operand in `placement`.
    pub fn placed(self, placement: Placement) -> Self {
        let [a, right, x] = [self.a, self.right, self.x].map(|storage| Storage { placement, ..storage });
        Self { a, right, x, ..self }
    }

    pub fn family(&self) -> &'static dyn Family {
        family::of(self.problem.routine)
    }

    /// The rows and columns of A, of a product's second factor and of X, as they are stored.
    pub fn shapes(&self) -> [(usize, usize); 3] {
        use Routine::*;
        let (Problem { routine, m, n, rhs, .. }, flags, none) = (self.problem, self.flags, (0, 0));
        let turned = |is_turned, (rows, columns)| if is_turned { (columns, rows) } else { (rows, columns) };
        let operand = |shape| turned(flags.transpose != Transpose::No, shape);
        match routine {
            Getrf | Potrf | Potri | Geqrf | Ungqr => [(m, n), none, none],
            Getri | Inverse => [(m, n), none, (m, n)],
            Getrs | Gesv | Potrs | Posv => [(m, n), none, (m, rhs)],
            Gels => [(m, n), none, (m.max(n), rhs)],
            Unmqr | Trsm => [(m, n), none, turned(flags.side == Side::Right, (m, rhs))],
            Gemm => [operand((m, rhs)), turned(flags.transpose_right != Transpose::No, (rhs, n)), (m, n)],
            Gemv => [operand((m, n)), (n, 1), (m, 1)],
            Herk => [operand((m, rhs)), none, (m, n)],
            Lacpy => [(m, n), none, (m, n)],
            Geadd => [operand((m, n)), none, (m, n)],
            Laswp | Laset => [none, none, (m, n)],
        }
    }

    /// The triangles of A and X that the call keeps to.
    pub fn parts(&self) -> [Option<Uplo>; 2] {
        use Routine::*;
        let uplo = Some(self.flags.uplo);
        match self.problem.routine {
            Potrf | Potrs | Posv | Potri | Trsm => [uplo, None],
            Herk => [None, uplo],
            Lacpy | Laset if self.flags.triangle => [uplo; 2],
            _ => [None; 2],
        }
    }

    /// A batch that mixes the kinds of matrix, so every call also shows that a bad matrix leaves its neighbours alone.
    pub fn specimens(&self) -> Vec<Specimen> {
        let mut hasher = DefaultHasher::new();
        (self.problem, self.a.placement as u8, self.a.slack).hash(&mut hasher);
        let (seed, kinds) = (hasher.finish(), self.family().kinds(self));
        let kind = |index| kinds[if index == 0 { 0 } else { (seed as usize % kinds.len() + index) % kinds.len() }];
        self.specimens_of(seed, (0..self.problem.batch).map(kind))
    }

    pub fn specimens_of(&self, seed: u64, kinds: impl IntoIterator<Item = Kind>) -> Vec<Specimen> {
        let (family, mut generator) = (self.family(), Generator::new(self.problem.precision, seed));
        let mut specimens = Vec::<Specimen>::new();
        for kind in kinds {
            let (kind, a) = match specimens.first() {
                Some(first) if self.broadcast => (first.kind, first.a.clone()),
                _ => (kind, family.matrix(self, kind, &mut generator)),
            };
            specimens.push(family.specimen(self, kind, a, &mut generator));
        }
        specimens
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
        let queue = table
            .map_or(queue.clone(), |table| queue.with_tables(Tables::default().with_user(table)))
            .with_plan(routine, plan);
        if plan.fits(&self.problem, gpu) {
            ensure!(queue.planner().choose(&self.problem).plan == plan, "the forced plan is not the one that runs");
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
        let [a, right, x] = [self.a, self.right, self.x].map(|Storage { order, placement, misaligned, .. }| {
            format!("{order:?} {placement:?}{}", if misaligned { " misaligned" } else { "" })
        });
        let (flags, broadcast) = (self.flags, if self.broadcast { " broadcast" } else { "" });
        let mixed = if self.mixed_sizes.is_empty() { "" } else { " mixed up to" };
        let right = if routine == Routine::Gemm { format!(", b {right}") } else { String::new() };
        format!(
            "{precision}{routine}{mixed} {m}x{n} rhs {rhs} batch {batch}{flags}{broadcast}, a {a}{right}, x {x}, {plan}"
        )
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
    let kernels = |trial: &Trial| {
        let Trial { plan, a, x, flags, .. } = *trial;
        (plan, a.order, x.order, a.misaligned, flags.transpose, flags.transpose_right, flags.uplo, flags.side)
    };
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
