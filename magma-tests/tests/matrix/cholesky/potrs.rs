//! `potrs` under every kind of plan. Every row also broadcasts one factor.

use magma_core::{Scalar, plan::Routine::Potrs};
use magma_macros::precisions;

use crate::harness::{
    plans::{columns, keeping_vector, recursive, staged_warp, streamed_recursive, tensor, tiled, vector, warp},
    sweep::{Sweep, run},
};

#[precisions]
#[test]
fn potrs_warp<T: Scalar>() {
    let table = [
        // The last group of right-hand sides is short.
        Sweep::new(warp(4), &[7]).rhs(&[19]),
        Sweep::new(warp(16), &[11]).upper().row_major_x(),
        Sweep::new(warp(1), &[1]).rhs(&[2]).full(),
        Sweep::new(warp(1), &[3]).upper().row_major().full(),
        Sweep::new(warp(2), &[4]).upper().misaligned().full(),
        Sweep::new(staged_warp(8), &[8]).rhs(&[8]).full(),
        Sweep::new(warp(32), &[32]).row_major_a().full(),
        Sweep::new(warp(32), &[33, 36]).rhs(&[2]).only("sdc").full(),
    ];
    run::<T>(Potrs, &table);
}

#[precisions]
#[test]
fn potrs_vector<T: Scalar>() {
    let row = |plan| Sweep::new(plan, &[1, 7, 31, 32, 33, 64, 100]);
    let table = [
        row(vector(8)).shapes(&[(270, 270)]),
        row(vector(4)).rhs(&[4, 7]).upper(),
        row(vector(16)).rhs(&[2]).row_major().full(),
        row(vector(32)).rhs(&[3]).upper().row_major_a().full(),
        row(keeping_vector(8, true, 40)).shapes(&[(21, 21), (40, 40), (41, 41), (270, 270)]),
        row(keeping_vector(4, true, 36)).rhs(&[3]).upper().full(),
        row(keeping_vector(16, false, 48)).shapes(&[(33, 33), (48, 48), (71, 71)]).upper(),
        row(vector(8)).upper().misaligned().full(),
    ];
    run::<T>(Potrs, &table);
}

#[precisions]
#[test]
fn potrs_tiled<T: Scalar>() {
    let row = |plan| Sweep::new(plan, &[1, 7, 16, 33, 65, 140]).rhs(&[1, 8, 17, 35]);
    let table = [
        row(tiled(16, 1)),
        row(tensor(32, 1)).upper().full(),
        row(tensor(16, 2)).upper().row_major().full(),
        row(tiled(8, 4)).row_major().misaligned().full(),
    ];
    run::<T>(Potrs, &table);
}

#[precisions]
#[test]
fn potrs_columns<T: Scalar>() {
    let row = |plan| Sweep::new(plan, &[1, 17, 40, 65, 96]).rhs(&[1, 70]);
    let table = [
        row(columns(16, 1, true, 4)),
        row(columns(16, 2, true, 2)).upper().row_major_x().full(),
        row(columns(32, 1, false, 2)).row_major().full(),
    ];
    run::<T>(Potrs, &table);
}

#[precisions]
#[test]
fn potrs_recursive<T: Scalar>() {
    let row = |plan| Sweep::new(plan, &[1, 8, 9, 45]).rhs(&[1, 5, 37]);
    let table = [
        row(recursive(8)),
        row(streamed_recursive(8)).upper().full(),
        row(streamed_recursive(5)).upper().row_major().full(),
        row(recursive(8)).row_major_a().misaligned().full(),
        Sweep::new(recursive(16), &[40]).step(Potrs, vector(8)).full(),
    ];
    run::<T>(Potrs, &table);
}
