//! The library's own choice of plan, at the smallest sizes and on both sides of each size where the choice changes.

use std::mem::discriminant;

use itertools::{Itertools, iproduct};
use magma_core::{
    Precision, Queue, Scalar,
    plan::{Plan, Problem, Routine},
};
use magma_macros::precisions;

use crate::harness::{
    call,
    plans::{blocked, recursive},
    setting::{Depth, Need, depth, lacks, queue},
    storage::Placement,
    sweep::affordable_batch,
    trial::{Trial, problem, run_all},
};

/// Past the largest triangle or panel that one kernel takes.
const LARGEST: usize = 1100;
/// Tables choose by the batch too, and the plans for this many are tried on a few.
const LARGE_BATCH: usize = 10_000;

/// The quick depth sees only a change of kind, and the full depth a change of a kernel's geometry too.
fn differ(first: Plan, second: Plan) -> bool {
    match (first, second) {
        _ if discriminant(&first) != discriminant(&second) => true,
        _ if depth() == Depth::Quick => false,
        (Plan::Warp(a), Plan::Warp(b)) => a.lanes != b.lanes,
        (Plan::Tiled(a), Plan::Tiled(b)) => (a.width, a.rows, a.tensor) != (b.width, b.rows, b.tensor),
        (Plan::Lanes(a), Plan::Lanes(b)) => (a.down, a.across, a.rows) != (b.down, b.across, b.rows),
        (Plan::Chunked(a), Plan::Chunked(b)) => (a.height, a.width) != (b.height, b.width),
        _ => false,
    }
}

/// The trials on both sides of each boundary along `line`.
fn boundaries(queue: &Queue, line: impl Iterator<Item = Problem>) -> Vec<Trial> {
    let planned = Vec::from_iter(line.map(|problem| (problem, queue.planner().choose(&problem).plan)));
    let sides = planned.windows(2).filter(|pair| differ(pair[0].1, pair[1].1)).flatten();
    let trial = |&(problem, plan): &(Problem, Plan)| {
        let problem = Problem { batch: affordable_batch(problem.m, problem.n), ..problem };
        Trial { plan: (queue.planner().choose(&problem).plan != plan).then_some(plan), ..Trial::new(problem) }
    };
    sides.map(trial).collect()
}

fn default_plans<T: Scalar>(routine: Routine) {
    if lacks(Need::Kernels(T::PRECISION)) {
        return;
    }
    let (queue, square) = (queue(), |n| Problem::square(routine, T::PRECISION, n, LARGE_BATCH));
    // The host has one plan, so it gets sizes around its own recursions.
    let sizes: &[usize] = if Need::Host.is_met() { &[1, 2, 9, 33, 130, 300] } else { &[1] };
    let alone = sizes.iter().map(|&n| Trial::new(Problem { batch: 1, ..square(n) }));
    let mut trials = Vec::from_iter(alone);
    trials.extend(boundaries(&queue, (1..=LARGEST).map(square)));
    if routine.has_rhs() {
        trials.extend(boundaries(&queue, (1..=40).map(|rhs| Problem { rhs, ..square(32) })));
    }
    if depth() == Depth::Full && matches!(routine, Routine::Getrs | Routine::Potrs | Routine::Unmqr | Routine::Gemm) {
        trials.extend(boundaries(&queue, (1..=LARGEST).map(|n| Problem { rhs: 16, ..square(n) })));
    }
    if depth() == Depth::Full && matches!(routine, Routine::Getrf | Routine::Geqrf | Routine::Ungqr) {
        let shortest = if routine == Routine::Ungqr { 12 } else { 1 };
        trials.extend(boundaries(&queue, (shortest..=5000).map(|m| Problem { m, ..square(12) })));
    }
    run_all(&trials, call::and_check::<T>);
}

macro_rules! default_plans {
    ($($name:ident: $routine:ident),* $(,)?) => {$(
        #[precisions]
        #[test]
        fn $name<T: Scalar>() {
            default_plans::<T>(Routine::$routine);
        }
    )*};
}

default_plans! {
    getrf_default: Getrf, getrs_default: Getrs, gesv_default: Gesv, getri_default: Getri, inverse_default: Inverse,
    potrf_default: Potrf, potrs_default: Potrs, posv_default: Posv, potri_default: Potri,
    geqrf_default: Geqrf, ungqr_default: Ungqr, unmqr_default: Unmqr, gels_default: Gels,
    gemm_default: Gemm, gemv_default: Gemv, trsm_default: Trsm, herk_default: Herk,
}

fn empty_problems(precision: Precision) -> impl Iterator<Item = Problem> {
    let no_entries = [[0, 0, 1], [5, 0, 1], [0, 5, 1], [1, 1, 0]].map(|sizes| (sizes, 3));
    let no_matrices = [0, 1, 700].map(|n| ([n, n, 1], 0));
    let all = iproduct!(Routine::ALL, no_entries.into_iter().chain(no_matrices));
    let all = all.map(move |(routine, (sizes, batch))| problem(routine, precision, sizes, batch));
    all.filter(|it| it.m * it.n * it.batch == 0 || it.routine.has_rhs() && it.rhs == 0).unique()
}

/// They write an `info` of 0, a determinant of 1, β C for a product without depth, and X = 0 for no equations.
#[precisions]
#[test]
fn empty_shapes<T: Scalar>() {
    use Routine::*;
    if lacks(Need::Kernels(T::PRECISION)) {
        return;
    }
    let mut trials = Vec::new();
    for problem in empty_problems(T::PRECISION) {
        let other = match problem.routine {
            Getrf | Potrf | Geqrf | Ungqr => Some(blocked(8, 4)),
            Getrs | Getri | Potrs => Some(recursive(4)),
            Gemm | Gemv => Some(Plan::Cublas { streamed: true }),
            routine => routine.is_composed().then_some(Plan::Composed),
        };
        for (plan, placement) in iproduct!([None, other].into_iter().dedup(), Placement::ALL) {
            trials.push(Trial { plan, ..Trial::new(problem) }.placed(placement));
        }
    }
    run_all(&trials, call::and_check::<T>);
}
