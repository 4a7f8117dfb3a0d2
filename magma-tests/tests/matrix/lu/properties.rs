//! Random shapes, strides, offsets and blockings, from a fixed seed. A failure shrinks to a small trial.

use magma_core::{
    Order, Precision, Scalar, Transpose,
    plan::{Plan, Problem, Routine},
};
use magma_macros::precisions;
use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed, TestRunner},
};

use super::call;
use crate::harness::{
    setting::{Depth, Need, depth, lacks, queue},
    storage::{Placement, Storage},
    sweep::{Sweep, tiled},
    trial::Trial,
};

/// Only plans whose kernels take their size at run time, so that the number of cases does not add compiles.
fn sweep(routine: Routine) -> impl Strategy<Value = Sweep> {
    let streams_from = select(vec![0, 10, Plan::NEVER_STREAMED]);
    (1..20_usize, 0..20_usize, streams_from, any::<[bool; 2]>()).prop_map(
        move |(leaf, more, streams_from, composite)| {
            let factor =
                if composite[0] { Plan::Blocked { block: leaf + more, leaf, streams_from } } else { tiled(16, 1) };
            let solve = if composite[1] { Plan::Recursive { leaf, streams_from } } else { tiled(16, 1) };
            let composed = Sweep::new(Plan::Composed, &[]).step(Routine::Getrf, factor);
            match routine {
                Routine::Getrf => Sweep::new(factor, &[]).step(Routine::Getrs, solve),
                Routine::Getrs | Routine::Getri => Sweep::new(solve, &[]),
                Routine::Gesv => composed.step(Routine::Getrs, solve),
                Routine::Inverse => composed.step(Routine::Getri, solve),
            }
        },
    )
}

/// Orders and misalignment select kernels, so they vary on the host alone. The routines' tables vary them on a GPU.
fn storage() -> impl Strategy<Value = Storage> {
    let varies = Need::Host.is_met();
    (select(Placement::ALL.to_vec()), 0..4_usize, any::<[bool; 2]>()).prop_map(move |(placement, slack, flags)| {
        let order = if varies && flags[0] { Order::RowMajor } else { Order::ColumnMajor };
        Storage { order, placement, misaligned: varies && flags[1], slack }
    })
}

fn trial(routine: Routine, precision: Precision) -> impl Strategy<Value = Trial> {
    let shape = (1..80_usize, 1..80_usize, 1..40_usize, 1..7_usize);
    let transposes = select(vec![Transpose::No, Transpose::Yes, Transpose::Conjugate]);
    (sweep(routine), shape, storage(), storage(), transposes, any::<bool>()).prop_map(
        move |(sweep, (m, n, rhs, batch), a, x, transpose, broadcast)| {
            let n = if routine == Routine::Getrf { n } else { m };
            let problem = Problem { routine, precision, m, n, rhs: if routine.has_rhs() { rhs } else { 0 }, batch };
            let trial = Trial { a, x, ..sweep.trial(problem) };
            if routine == Routine::Getrs { Trial { transpose, broadcast, ..trial } } else { trial }
        },
    )
}

#[precisions]
#[test]
fn random_trials<T: Scalar>() {
    if lacks(Need::Kernels(T::PRECISION)) {
        return;
    }
    let cases = if depth() == Depth::Full { 200 } else { 60 };
    let config = Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let (queue, trials) =
        (queue(), select(Routine::ALL.to_vec()).prop_flat_map(|routine| trial(routine, T::PRECISION)));
    let outcome = TestRunner::new(Config { max_shrink_iters: 100, ..config }).run(&trials, |trial| {
        let outcome = trial.planned(&queue).and_then(|queue| call::and_check::<T>(&queue, &trial));
        outcome.map_err(|error| TestCaseError::fail(format!("{}: {error:#}", trial.name())))
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}
