//! `getri` under every kind of plan, and `logdet` of the same factors.

use magma_core::{Scalar, plan::Routine::Getri};
use magma_macros::precisions;

use crate::harness::{
    plans::{bordered, columns, recursive, staged_warp, streamed_recursive, tensor, tiled, warp},
    sweep::{Sweep, run},
};

#[precisions]
#[test]
fn getri_warp<T: Scalar>() {
    let table = [
        Sweep::new(warp(2), &[4]),
        Sweep::new(warp(32), &[19]).row_major().full(),
        Sweep::new(warp(1), &[1]).full(),
        Sweep::new(warp(1), &[2]).misaligned().full(),
        Sweep::new(staged_warp(8), &[13]).row_major_a().full(),
        Sweep::new(warp(8), &[8]).row_major_x().full(),
        Sweep::new(warp(32), &[33, 35]).only("sdc").full(),
    ];
    run::<T>(Getri, &table);
}

#[precisions]
#[test]
fn getri_tiled<T: Scalar>() {
    let row = |plan| Sweep::new(plan, &[3, 17, 32, 33, 65, 100]);
    let table = [
        row(tiled(16, 1)),
        row(tensor(32, 1)).row_major(),
        row(tensor(64, 1)).only("sd").full(),
        row(tensor(16, 2)).shapes(&[(150, 150)]).row_major_a().full(),
        row(tiled(8, 4)).shapes(&[(150, 150)]).row_major_x().full(),
        row(tensor(8, 1)).misaligned().full(),
    ];
    run::<T>(Getri, &table);
}

#[precisions]
#[test]
fn getri_columns<T: Scalar>() {
    let row = |plan| Sweep::new(plan, &[3, 17, 32, 33, 48, 65, 100]);
    let table = [
        row(columns(16, 1, true, 4)),
        row(columns(16, 2, false, 3)).shapes(&[(150, 150)]).row_major(),
        row(columns(8, 1, true, 1)),
        row(columns(32, 1, true, 2)).row_major_a().full(),
        row(columns(8, 4, true, 8)).shapes(&[(150, 150)]).misaligned().full(),
    ];
    run::<T>(Getri, &table);
}

#[precisions]
#[test]
fn getri_bordered<T: Scalar>() {
    let row = |plan| Sweep::new(plan, &[33, 37, 40, 72]);
    let table = [
        row(bordered(16, 1, true)),
        row(bordered(16, 1, true)).row_major_x(),
        row(bordered(16, 2, false)).shapes(&[(130, 130)]).row_major().full(),
        row(bordered(32, 1, true)).shapes(&[(99, 99)]).row_major_a().full(),
        row(bordered(8, 1, true)).misaligned().full(),
    ];
    run::<T>(Getri, &table);
}

#[precisions]
#[test]
fn getri_recursive<T: Scalar>() {
    let row = |plan| Sweep::new(plan, &[3, 17, 45]);
    let table =
        [row(streamed_recursive(8)), row(recursive(16)).row_major().full(), Sweep::new(recursive(64), &[270]).full()];
    run::<T>(Getri, &table);
}
