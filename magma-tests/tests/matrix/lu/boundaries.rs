//! The library's own choice of plan, at the smallest sizes and on both sides of each size where the choice changes.

use std::mem::discriminant;

use magma_core::{
    Precision, Queue, Scalar,
    plan::{Plan, Problem, Routine},
};
use magma_macros::precisions;

use super::{blocked, call, recursive};
use crate::harness::{
    setting::{Depth, Need, depth, lacks, queue},
    storage::{Placement, Storage},
    sweep::affordable_batch,
    trial::{Trial, run_all},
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
        _ => false,
    }
}

/// The trials on both sides of each boundary along `line`.
fn boundaries(queue: &Queue, line: impl Iterator<Item = Problem>) -> Vec<Trial> {
    let planned = Vec::from_iter(line.map(|problem| (problem, queue.plan(&problem).0)));
    let sides = planned.windows(2).filter(|pair| differ(pair[0].1, pair[1].1)).flatten();
    let trial = |&(problem, plan): &(Problem, Plan)| {
        let problem = Problem { batch: affordable_batch(problem.m, problem.n), ..problem };
        Trial { plan: (queue.plan(&problem).0 != plan).then_some(plan), ..Trial::new(problem) }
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
    if depth() == Depth::Full && routine == Routine::Getrs {
        trials.extend(boundaries(&queue, (1..=LARGEST).map(|n| Problem { rhs: 16, ..square(n) })));
    }
    if depth() == Depth::Full && routine == Routine::Getrf {
        trials.extend(boundaries(&queue, (1..=5000).map(|m| Problem { m, ..square(12) })));
    }
    run_all(&trials, call::and_check::<T>);
}

#[precisions]
#[test]
fn getrf_default<T: Scalar>() {
    default_plans::<T>(Routine::Getrf);
}

#[precisions]
#[test]
fn getrs_default<T: Scalar>() {
    default_plans::<T>(Routine::Getrs);
}

#[precisions]
#[test]
fn gesv_default<T: Scalar>() {
    default_plans::<T>(Routine::Gesv);
}

#[precisions]
#[test]
fn getri_default<T: Scalar>() {
    default_plans::<T>(Routine::Getri);
}

#[precisions]
#[test]
fn inverse_default<T: Scalar>() {
    default_plans::<T>(Routine::Inverse);
}

fn empty_problems(precision: Precision) -> Vec<Problem> {
    let mut problems = Vec::new();
    for routine in Routine::ALL {
        let square = |n, batch| Problem::square(routine, precision, n, batch);
        problems.extend([square(0, 3), square(0, 0), square(1, 0), square(700, 0)]);
        match routine {
            Routine::Getrf => problems.extend([Problem { m: 5, ..square(0, 3) }, Problem { n: 5, ..square(0, 3) }]),
            Routine::Getrs | Routine::Gesv => problems.push(Problem { rhs: 0, ..square(1, 3) }),
            Routine::Getri | Routine::Inverse => {}
        }
    }
    problems
}

/// They write nothing but an `info` of 0 and a determinant of 1.
#[precisions]
#[test]
fn empty_shapes<T: Scalar>() {
    if lacks(Need::Kernels(T::PRECISION)) {
        return;
    }
    let mut trials = Vec::new();
    for problem in empty_problems(T::PRECISION) {
        let composite = match problem.routine {
            Routine::Getrf => blocked(8, 4),
            Routine::Getrs | Routine::Getri => recursive(4),
            Routine::Gesv | Routine::Inverse => Plan::Composed,
        };
        for storage in Placement::ALL.map(|placement| Storage { placement, ..Storage::TIGHT }) {
            trials.extend([None, Some(composite)].map(|plan| Trial {
                plan,
                a: storage,
                x: storage,
                ..Trial::new(problem)
            }));
        }
    }
    run_all(&trials, call::and_check::<T>);
}
