//! Several devices, and more data than they hold.

mod call;
mod distributed;
mod out_of_core;
mod products;

use anyhow::Result;
use magma_core::{
    Device, Precision, Queue,
    plan::{Panel, Problem, Routine},
};

use crate::harness::{
    plans::large,
    setting::{Depth, depth, device},
    sweep::Sweep,
    trial::{Trial, problem},
};

const BLOCK: usize = 8;

/// A lane on each of these GPUs, of which the simulator has two groups of four peers. Other machines repeat theirs.
fn lanes(ordinals: &[usize]) -> Result<Queue> {
    let open = |ordinal: &usize| match device().gpu() {
        Some(_) => Device::cuda(ordinal % Device::cuda_count()?)?.queue(),
        None => device().queue(),
    };
    let queues = ordinals.iter().map(open).collect::<Result<Vec<_>, _>>()?;
    Ok(queues[0].with_lanes(&queues[1..])?)
}

/// With and without peer access, with a device twice, and with more lanes than most matrices have blocks.
fn machines() -> &'static [&'static [usize]] {
    const ALL: &[&[usize]] = &[&[0, 4, 0], &[0], &[0, 1], &[0, 4], &[1, 2, 3], &[0, 1, 2, 3, 4, 5, 6, 7]];
    &ALL[..if depth() == Depth::Full || device().gpu().is_none() { ALL.len() } else { 1 }]
}

/// A few kinds of matrix, in panels of `BLOCK` and on the kernels that the routines' tables have compiled.
fn trial(routine: Routine, precision: Precision, sides: [usize; 3], change: impl FnOnce(Sweep) -> Sweep) -> Trial {
    use Routine::*;
    let factorization = match routine {
        Potrf | Potrs | Posv => Potrf,
        Geqrf | Unmqr | Gels => Geqrf,
        _ => Getrf,
    };
    let sweep = change(Sweep::new(large(BLOCK, Panel::Ahead), &[]));
    let planned = sweep.trial(Problem::square(factorization, precision, 64, 1));
    Trial { problem: problem(routine, precision, sides, 3), ..planned }
}

/// `queue` with the plans of a [`trial`].
fn planned(trial: &Trial, queue: &Queue) -> Result<Queue> {
    use Routine::*;
    let steps = Trial { problem: Problem::square(Getrf, trial.problem.precision, 64, 1), ..trial.clone() };
    let with_panels = |queue: Queue, routine| queue.with_plan(routine, trial.plan.expect("it has one"));
    Ok([Potrf, Geqrf].into_iter().fold(steps.planned(queue)?, with_panels))
}
