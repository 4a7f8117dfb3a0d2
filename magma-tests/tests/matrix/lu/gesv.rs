//! `gesv`, fused and composed.

use magma_core::{
    Scalar,
    plan::{
        Plan,
        Routine::{Gesv, Getrf, Getrs},
    },
};
use magma_macros::precisions;

use crate::harness::{
    plans::{recursive, staged_warp, streamed_blocked, tensor, tiled, vector, warp},
    sweep::{Sweep, run},
};

#[precisions]
#[test]
fn gesv_warp<T: Scalar>() {
    let table = [
        Sweep::new(warp(1), &[4]),
        Sweep::new(warp(8), &[6]).rhs(&[8]),
        Sweep::new(warp(4), &[11]).rhs(&[2]).row_major(),
        Sweep::new(warp(16), &[19]).rhs(&[3]).row_major_x().full(),
        Sweep::new(warp(1), &[1]).rhs(&[2]).full(),
        Sweep::new(warp(2), &[5]).misaligned().full(),
        Sweep::new(staged_warp(8), &[16]).full(),
        Sweep::new(warp(32), &[32]).row_major_a().full(),
        Sweep::new(warp(32), &[33, 36]).only("sd").full(),
    ];
    run::<T>(Gesv, &table);
}

#[precisions]
#[test]
fn gesv_tiled<T: Scalar>() {
    let row = |plan| Sweep::new(plan, &[1, 20, 33, 64, 100]);
    run::<T>(Gesv, &[row(tensor(16, 1)), row(tiled(8, 1)).rhs(&[2]).row_major().full()]);
}

#[precisions]
#[test]
fn gesv_composed<T: Scalar>() {
    let row = Sweep::new(Plan::Composed, &[1, 20, 70]);
    let table = [
        row.clone().rhs(&[1, 9, 20]),
        row.clone().rhs(&[3]).row_major().full(),
        row.clone().step(Getrf, streamed_blocked(16, 8)).step(Getrs, recursive(16)),
        row.step(Getrs, vector(8)).full(),
    ];
    run::<T>(Gesv, &table);
}
