//! `getrs` under every kind of plan. Every row also broadcasts one factorization.

use magma_core::{Scalar, plan::Routine::Getrs};
use magma_macros::precisions;

use crate::harness::{
    plans::{columns, keeping_vector, recursive, staged_warp, streamed_recursive, tensor, tiled, vector, warp},
    sweep::{Sweep, run},
};

#[precisions]
#[test]
fn getrs_warp<T: Scalar>() {
    let table = [
        Sweep::new(warp(1), &[3]),
        // The last group of right-hand sides is short.
        Sweep::new(warp(8), &[7]).rhs(&[19]).conjugated(),
        Sweep::new(warp(4), &[10]).rhs(&[2]).transposed().row_major(),
        Sweep::new(warp(16), &[18]).rhs(&[3]).row_major_x(),
        Sweep::new(warp(32), &[33, 36]).only("sdc"),
        Sweep::new(warp(2), &[4]).conjugated().misaligned().full(),
        Sweep::new(warp(1), &[1]).rhs(&[2]).transposed().full(),
        Sweep::new(staged_warp(8), &[8]).rhs(&[8]).full(),
        Sweep::new(warp(32), &[32]).row_major_a().conjugated().full(),
        Sweep::new(warp(32), &[38, 40]).rhs(&[2]).transposed().only("sdc").full(),
    ];
    run::<T>(Getrs, &table);
}

#[precisions]
#[test]
fn getrs_tiled<T: Scalar>() {
    let row = |plan| Sweep::new(plan, &[1, 7, 16, 32, 33, 65, 140]).rhs(&[1, 8, 17, 35]);
    let table = [
        row(tiled(16, 1)),
        row(tensor(32, 1)).conjugated(),
        row(tensor(16, 2)).row_major(),
        row(tiled(8, 4)).transposed().row_major_a(),
        row(tensor(8, 1)).conjugated().row_major_a().misaligned().full(),
        row(tiled(32, 1)).transposed().row_major_x().full(),
        row(tiled(8, 2)).conjugated().row_major().full(),
        row(tensor(8, 4)).full(),
        row(tensor(16, 1)).shapes(&[(300, 300)]).full(),
    ];
    run::<T>(Getrs, &table);
}

#[precisions]
#[test]
fn getrs_vector<T: Scalar>() {
    let row = |plan| Sweep::new(plan, &[1, 7, 31, 32, 33, 64, 100]);
    let table = [
        row(vector(8)).shapes(&[(270, 270)]),
        row(vector(4)).rhs(&[4, 7]).conjugated(),
        row(vector(16)).rhs(&[2]).row_major(),
        row(vector(32)).rhs(&[3]).transposed().row_major_a().full(),
        row(vector(8)).conjugated().row_major_a().misaligned().full(),
        row(vector(16)).transposed().full(),
        row(keeping_vector(8, true, 40)).shapes(&[(270, 270)]),
        row(keeping_vector(4, true, 0)).rhs(&[3]).conjugated().full(),
    ];
    run::<T>(Getrs, &table);
}

#[precisions]
#[test]
fn getrs_columns<T: Scalar>() {
    let row = |plan| Sweep::new(plan, &[1, 17, 40, 65, 96]).rhs(&[1, 70]);
    let table = [
        row(columns(16, 1, true, 4)),
        row(columns(16, 2, true, 2)).conjugated().row_major_x(),
        row(columns(32, 1, false, 2)).row_major().full(),
    ];
    run::<T>(Getrs, &table);
}

#[precisions]
#[test]
fn getrs_recursive<T: Scalar>() {
    let row = |plan| Sweep::new(plan, &[1, 8, 9, 45]).rhs(&[1, 5, 37]);
    let table = [
        // More pivots in one swap than it has threads, forwards and backwards.
        row(recursive(8)).shapes(&[(270, 270)]),
        row(streamed_recursive(8)).shapes(&[(270, 270)]).conjugated(),
        // cuBLAS has no conjugate without a transpose, so the products are ours.
        row(recursive(8)).shapes(&[(270, 270)]).conjugated().row_major_a().only("cz"),
        row(streamed_recursive(5)).transposed().row_major().full(),
        row(recursive(8)).conjugated().row_major_x().misaligned().full(),
        Sweep::new(recursive(16), &[40]).step(Getrs, vector(8)).full(),
        Sweep::new(recursive(8), &[16]).rhs(&[2]).step(Getrs, warp(8)).full(),
    ];
    run::<T>(Getrs, &table);
}
