//! One small trial for each kind of plan and each kernel template.

use magma_core::{
    Precision,
    plan::{Plan, Problem, Routine::*},
};

use crate::harness::{
    plans::{blocked, chunked, recursive, streamed_blocked, tiled, vector, warp},
    storage::Placement,
    sweep::Sweep,
    trial::Trial,
};

/// They reuse kernels of the routines' tables where they can.
pub fn samples(precision: Precision) -> Vec<Trial> {
    let plain = |plan| Sweep::new(plan, &[]);
    let rows = [
        (Potrf, 13, plain(warp(4)), Placement::Odd),
        (Potrf, 70, plain(chunked(16, 16, 2, true)), Placement::Tight),
        (Potrf, 35, plain(blocked(16, 8)), Placement::Pointers),
        (Potrs, 70, plain(vector(8)), Placement::Odd),
        (Potrs, 35, plain(tiled(16, 1)), Placement::Aligned),
        (Potrs, 35, plain(recursive(16)), Placement::Pointers),
        (Posv, 4, plain(warp(1)), Placement::Odd),
        (Posv, 35, plain(Plan::Composed).step(Potrf, streamed_blocked(16, 8)), Placement::Tight),
        (Potri, 35, plain(Plan::Composed), Placement::Odd),
    ];
    rows.map(|(routine, n, sweep, placement)| sweep.trial(Problem::square(routine, precision, n, 5)).placed(placement))
        .into()
}
