//! One small trial for each kind of plan and each kernel template, for the tests of what every call promises.

use magma_core::{
    Precision,
    plan::{Plan, Problem, Routine::*},
};

use crate::harness::{
    plans::{blocked, bordered, columns, recursive, streamed_blocked, streamed_recursive, tensor, tiled, vector, warp},
    storage::Placement,
    sweep::Sweep,
    trial::Trial,
};

/// They reuse kernels of the routines' tables where they can.
pub fn samples(precision: Precision) -> Vec<Trial> {
    let plain = |plan| Sweep::new(plan, &[]);
    let composed = plain(Plan::Composed).step(Getrf, streamed_blocked(16, 8)).step(Getri, recursive(16));
    let rows = [
        (Getrf, 13, plain(warp(4)), Placement::Odd),
        (Getrf, 70, plain(tiled(16, 1)), Placement::Tight),
        (Getrf, 70, plain(tensor(16, 2)).row_major(), Placement::Aligned),
        (Getrf, 35, plain(bordered(16, 1, true)), Placement::Odd),
        (Getrf, 35, plain(Plan::Unblocked), Placement::Odd),
        (Getrf, 35, plain(blocked(16, 8)), Placement::Pointers),
        (Getrf, 35, plain(streamed_blocked(16, 8)), Placement::Odd),
        (Getrs, 3, plain(warp(1)), Placement::Pointers),
        (Getrs, 70, plain(tiled(16, 1)), Placement::Odd),
        (Getrs, 70, plain(tensor(16, 2)).row_major(), Placement::Tight),
        (Getrs, 70, plain(vector(8)), Placement::Odd),
        (Getrs, 35, plain(recursive(16)), Placement::Pointers),
        (Getrs, 35, plain(streamed_recursive(16)).conjugated().row_major_a(), Placement::Odd),
        (Gesv, 4, plain(warp(1)), Placement::Odd),
        (Gesv, 70, plain(tensor(16, 1)), Placement::Odd),
        (Gesv, 35, composed.clone(), Placement::Tight),
        (Getri, 4, plain(warp(2)), Placement::Odd),
        (Getri, 35, plain(tiled(16, 1)), Placement::Odd),
        (Getri, 70, plain(columns(16, 1, true, 4)), Placement::Odd),
        (Getrs, 40, plain(columns(16, 1, true, 4)), Placement::Tight),
        (Getri, 35, plain(bordered(16, 1, true)), Placement::Pointers),
        (Getri, 35, plain(streamed_recursive(16)), Placement::Tight),
        (Inverse, 10, plain(warp(4)).row_major(), Placement::Odd),
        (Inverse, 35, composed, Placement::Pointers),
    ];
    rows.map(|(routine, n, sweep, placement)| sweep.trial(Problem::square(routine, precision, n, 5)).placed(placement))
        .into()
}
