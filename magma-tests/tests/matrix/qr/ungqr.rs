//! `ungqr` under every kind of plan.

use magma_core::{
    Scalar,
    plan::{Plan, Routine::Ungqr},
};
use magma_macros::precisions;

use super::geqrf::PANELS;
use crate::harness::{
    plans::{blocked, lanes, staged_lanes, streamed_blocked},
    sweep::{Sweep, run},
};

#[precisions]
#[test]
fn ungqr_lanes<T: Scalar>() {
    let row = |plan, shapes| Sweep::new(plan, &[]).shapes(shapes);
    let table = [
        row(lanes(8, 4, 4, 4), &PANELS),
        row(staged_lanes(1, 4, 8, 2), &[(7, 7)]).row_major(),
        row(lanes(8, 4, 4, 4), &PANELS).flags(|flags| flags.spare = 3),
        row(lanes(1, 1, 4, 4), &[(1, 1), (4, 4), (4, 3)]).full(),
        row(lanes(2, 8, 8, 2), &[(16, 16), (15, 13)]).misaligned().full(),
        row(lanes(32, 1, 2, 8), &[(63, 7), (65, 3), (500, 5)]).full(),
        row(lanes(4, 8, 8, 4), &[(32, 32), (100, 27), (256, 32)]).row_major().only("sd").full(),
    ];
    run::<T>(Ungqr, &table);
}

#[precisions]
#[test]
fn ungqr_unblocked<T: Scalar>() {
    let row = Sweep::new(Plan::Unblocked, &[1]).shapes(&[(2, 1), (33, 1), (2100, 1)]);
    run::<T>(Ungqr, &[row.clone(), row.row_major().misaligned().full()]);
}

#[precisions]
#[test]
fn ungqr_blocked<T: Scalar>() {
    let row = |plan| Sweep::new(plan, &[]).shapes(&[(40, 1), (50, 16), (50, 17), (80, 45)]);
    let table = [
        row(blocked(16, 5)),
        row(streamed_blocked(16, 8)).row_major().full(),
        row(streamed_blocked(32, 32)).flags(|flags| flags.spare = 19).full(),
        row(blocked(16, 16)).misaligned().full(),
        Sweep::new(blocked(4, 1), &[1, 9, 21]).shapes(&[(40, 6)]).step(Ungqr, Plan::Unblocked),
        Sweep::new(blocked(16, 16), &[45]).full(),
        Sweep::new(blocked(4, 4), &[]).shapes(&[(40_000, 5)]).full(),
    ];
    run::<T>(Ungqr, &table);
}
