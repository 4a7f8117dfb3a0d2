//! The inverse and determinant straight from the matrix, fused and composed.

use magma_core::{
    Scalar,
    plan::{
        Plan,
        Routine::{Getrf, Getri, Inverse},
    },
};
use magma_macros::precisions;

use crate::harness::{
    plans::{blocked, recursive, staged_warp, warp},
    sweep::{Sweep, run},
};

#[precisions]
#[test]
fn inverse_warp<T: Scalar>() {
    let table = [
        Sweep::new(warp(1), &[3]),
        Sweep::new(warp(8), &[8]).full(),
        Sweep::new(warp(4), &[10]).row_major(),
        Sweep::new(warp(16), &[18]).full(),
        Sweep::new(warp(8), &[7]).row_major_x(),
        Sweep::new(warp(1), &[1]).full(),
        Sweep::new(warp(2), &[5]).misaligned().full(),
        Sweep::new(staged_warp(8), &[16]).full(),
        Sweep::new(warp(32), &[32]).row_major_a().full(),
        Sweep::new(warp(32), &[33, 36]).only("sd").full(),
    ];
    run::<T>(Inverse, &table);
}

#[precisions]
#[test]
fn inverse_composed<T: Scalar>() {
    let row = Sweep::new(Plan::Composed, &[3, 20, 70]);
    let table =
        [row.clone(), row.clone().row_major_x().full(), row.step(Getrf, blocked(16, 8)).step(Getri, recursive(16))];
    run::<T>(Inverse, &table);
}
