//! One small trial for each kind of plan and each kernel template.

use magma_core::{
    Precision,
    plan::{Plan, Problem, Routine::*},
};

use crate::harness::{
    plans::{blocked, chunked, lanes},
    storage::Placement,
    sweep::Sweep,
    trial::Trial,
};

/// They reuse kernels of the routines' tables where they can.
pub fn samples(precision: Precision) -> Vec<Trial> {
    let plain = |plan| Sweep::new(plan, &[]);
    let rows = [
        (Geqrf, 70, 13, plain(lanes(8, 4, 4, 4)), Placement::Odd),
        (Geqrf, 70, 1, plain(Plan::Unblocked), Placement::Tight),
        (Geqrf, 70, 35, plain(blocked(16, 8)), Placement::Pointers),
        (Ungqr, 70, 13, plain(lanes(8, 4, 4, 4)), Placement::Aligned),
        (Ungqr, 70, 1, plain(Plan::Unblocked), Placement::Odd),
        (Ungqr, 70, 35, plain(blocked(16, 8)), Placement::Tight),
        (Unmqr, 40, 13, plain(lanes(8, 4, 4, 4)).conjugated(), Placement::Odd),
        (Unmqr, 40, 35, plain(chunked(16, 16, 2, true)), Placement::Pointers),
        (Gels, 40, 13, plain(Plan::Composed), Placement::Odd),
    ];
    let trial = |(routine, m, n, sweep, placement): (_, _, _, Sweep, _)| {
        sweep.trial(Problem { m, ..Problem::square(routine, precision, n, 5) }).placed(placement)
    };
    rows.map(trial).into()
}
