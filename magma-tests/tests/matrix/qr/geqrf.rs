//! `geqrf` under every kind of plan.

use magma_core::{
    Scalar,
    plan::{
        Plan,
        Routine::{Geqrf, Unmqr},
    },
};
use magma_macros::precisions;

use crate::harness::{
    plans::{blocked, chunked, lanes, staged_lanes, streamed_blocked},
    sweep::{Sweep, run},
};

/// Panels of more than 32 rows share one kernel, whereas each smaller size compiles its own.
pub const PANELS: [(usize, usize); 6] = [(33, 1), (33, 5), (64, 16), (65, 13), (100, 16), (290, 11)];

#[precisions]
#[test]
fn geqrf_lanes<T: Scalar>() {
    let row = |plan, shapes| Sweep::new(plan, &[]).shapes(shapes);
    let narrow = [(33, 8), (63, 7), (64, 8), (65, 3), (200, 8), (500, 5)];
    let table = [
        row(lanes(8, 4, 4, 4), &PANELS),
        row(lanes(1, 1, 4, 4), &[(3, 4)]),
        row(staged_lanes(1, 4, 8, 2), &[(7, 7)]).row_major(),
        row(lanes(32, 1, 2, 8), &narrow),
        row(lanes(2, 8, 8, 2), &[(15, 13)]).full(),
        row(lanes(1, 1, 4, 4), &[(1, 1), (1, 4), (4, 1), (4, 4)]).full(),
        row(staged_lanes(1, 1, 4, 4), &[(2, 2), (4, 3)]).full(),
        row(lanes(1, 4, 8, 2), &[(8, 8), (3, 8)]).full(),
        row(staged_lanes(2, 8, 8, 2), &[(16, 16), (5, 16)]).misaligned().full(),
        row(lanes(8, 4, 4, 4), &[(1, 5), (32, 16)]).full(),
        row(lanes(8, 4, 4, 4), &PANELS).row_major().full(),
        row(lanes(32, 1, 2, 8), &narrow).row_major().misaligned().full(),
        row(lanes(1, 32, 16, 1), &[(16, 32), (150, 16)]).full(),
        row(lanes(4, 8, 8, 4), &[(32, 32), (100, 27)]).only("sdc").full(),
        row(lanes(8, 4, 1, 12), &[(7, 45)]).full(),
        row(lanes(32, 1, 1, 4), &[(1000, 4), (1024, 3)]).full(),
    ];
    run::<T>(Geqrf, &table);
}

#[precisions]
#[test]
fn geqrf_unblocked<T: Scalar>() {
    let row = Sweep::new(Plan::Unblocked, &[1]).shapes(&[(2, 1), (33, 1), (1100, 1), (2100, 1)]);
    run::<T>(Geqrf, &[row.clone(), row.clone().row_major().full(), row.misaligned().full()]);
}

#[precisions]
#[test]
fn geqrf_blocked<T: Scalar>() {
    let row = |plan| Sweep::new(plan, &[]).shapes(&[(40, 1), (50, 16), (50, 17), (80, 45)]);
    let table = [
        row(blocked(16, 5)),
        row(streamed_blocked(16, 8)).row_major().full(),
        // The leaf is wider than its kernel.
        row(streamed_blocked(32, 32)).full(),
        row(blocked(16, 16)).misaligned().full(),
        Sweep::new(blocked(4, 1), &[1, 9, 21]).shapes(&[(40, 6), (11, 30), (1, 20)]).step(Geqrf, Plan::Unblocked),
        Sweep::new(blocked(16, 16), &[45]).shapes(&[(21, 50)]).full(),
        row(blocked(12, 3)).step(Unmqr, lanes(8, 4, 4, 4)).full(),
        row(blocked(32, 16)).shapes(&[(200, 130)]).step(Unmqr, chunked(32, 32, 2, true)).full(),
        // No kernel holds these rows, so the panels are halved down to one column.
        Sweep::new(blocked(4, 4), &[]).shapes(&[(40_000, 5)]).full(),
    ];
    run::<T>(Geqrf, &table);
}
