//! One small trial for each kind of plan and each kernel template.

use magma_core::{
    Precision,
    plan::{Plan, Problem, Routine::*},
};

use crate::harness::{
    plans::{product, recursive, warp},
    storage::Placement,
    sweep::Sweep,
    trial::Trial,
};

/// They reuse kernels of the routines' tables where they can.
pub fn samples(precision: Precision) -> Vec<Trial> {
    let (plain, tiles) = (|plan| Sweep::new(plan, &[]), product(16, 32, 2, 1, true));
    let rows = [
        (Gemm, [7, 5, 3], plain(warp(4)), Placement::Odd),
        (Gemm, [40, 35, 20], plain(tiles), Placement::Aligned),
        (Gemm, [40, 35, 20], plain(Plan::Cublas { streamed: false }), Placement::Pointers),
        (Gemm, [40, 35, 20], plain(Plan::Cublas { streamed: true }), Placement::Tight),
        (Gemv, [40, 35, 0], plain(Plan::Dots), Placement::Odd),
        (Trsm, [35, 35, 9], plain(Plan::Composed).step(Getrs, recursive(16)), Placement::Pointers),
        (Herk, [35, 35, 9], plain(Plan::Composed).step(Gemm, tiles), Placement::Odd),
        (Laswp, [40, 35, 0], plain(Plan::Composed), Placement::Odd),
        (Lacpy, [40, 35, 0], plain(Plan::Composed).row_major_a(), Placement::Aligned),
        (Laset, [40, 35, 0], plain(Plan::Composed), Placement::Pointers),
        (Geadd, [40, 35, 0], plain(Plan::Composed), Placement::Tight),
    ];
    let trial = |(routine, [m, n, rhs], sweep, placement): (_, [usize; 3], Sweep, _)| {
        sweep.trial(Problem { routine, precision, m, n, rhs, batch: 5 }).placed(placement)
    };
    rows.map(trial).into()
}
