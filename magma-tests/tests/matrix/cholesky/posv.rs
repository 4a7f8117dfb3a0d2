//! `posv`, fused and composed.

use magma_core::{
    Scalar,
    plan::{
        Plan,
        Routine::{Posv, Potrf, Potrs},
    },
};
use magma_macros::precisions;

use crate::harness::{
    plans::{recursive, staged_warp, streamed_blocked, vector, warp},
    sweep::{Sweep, run},
};

#[precisions]
#[test]
fn posv_warp<T: Scalar>() {
    let table = [
        Sweep::new(warp(1), &[4]),
        Sweep::new(warp(4), &[11]).rhs(&[3]).upper().row_major_x(),
        Sweep::new(warp(8), &[6]).rhs(&[8]).full(),
        Sweep::new(warp(16), &[19]).rhs(&[2]).row_major().full(),
        Sweep::new(warp(1), &[1]).rhs(&[2]).upper().full(),
        Sweep::new(warp(2), &[5]).upper().misaligned().full(),
        Sweep::new(staged_warp(8), &[16]).full(),
        Sweep::new(warp(32), &[32]).upper().row_major_a().full(),
        Sweep::new(warp(32), &[33, 36]).only("sd").full(),
    ];
    run::<T>(Posv, &table);
}

#[precisions]
#[test]
fn posv_composed<T: Scalar>() {
    let row = Sweep::new(Plan::Composed, &[1, 20, 70]);
    let table = [
        row.clone().rhs(&[1, 9, 20]),
        row.clone().rhs(&[3]).upper().row_major_x().full(),
        row.clone().step(Potrf, streamed_blocked(16, 8)).step(Potrs, recursive(16)),
        row.upper().step(Potrs, vector(8)).full(),
    ];
    run::<T>(Posv, &table);
}
