//! `potrf` under every kind of plan. The upper triangle is the lower one in the other order, with the same kernels.

use magma_core::{
    Scalar,
    plan::Routine::{Gemm, Getrs, Potrf},
};
use magma_macros::precisions;

use crate::harness::{
    plans::{blocked, chunked, product, recursive, staged_warp, streamed_blocked, warp},
    sweep::{Sweep, run},
};

#[precisions]
#[test]
fn potrf_warp<T: Scalar>() {
    let table = [
        Sweep::new(warp(4), &[13]),
        Sweep::new(warp(1), &[3]).upper(),
        Sweep::new(staged_warp(8), &[8]).upper(),
        Sweep::new(warp(32), &[19]),
        Sweep::new(warp(4), &[13]).upper().row_major(),
        Sweep::new(warp(1), &[1]).full(),
        Sweep::new(warp(2), &[5]).misaligned().full(),
        Sweep::new(staged_warp(4), &[10]).full(),
        Sweep::new(staged_warp(1), &[4]).row_major().full(),
        Sweep::new(warp(8), &[24]).upper().only("sdc").full(),
        Sweep::new(warp(16), &[11]).row_major().full(),
        Sweep::new(warp(32), &[32]).full(),
        // One class of sizes each.
        Sweep::new(warp(32), &[33, 36]).only("sdc").full(),
        Sweep::new(warp(32), &[61, 64]).upper().only("s").full(),
    ];
    run::<T>(Potrf, &table);
}

#[precisions]
#[test]
fn potrf_chunked<T: Scalar>() {
    let row = |plan| Sweep::new(plan, &[1, 2, 7, 8, 15, 16, 17, 31, 32, 33, 48, 63, 64, 65, 100, 135]);
    let table = [
        row(chunked(16, 16, 2, true)),
        row(chunked(32, 8, 1, false)).upper(),
        row(chunked(16, 32, 3, true)).upper(),
        row(chunked(32, 32, 2, true)).shapes(&[(200, 200)]),
        row(chunked(16, 16, 2, true)).upper().row_major(),
        row(chunked(16, 16, 1, false)).misaligned().full(),
        row(chunked(16, 8, 1, true)).row_major().full(),
        row(chunked(16, 8, 16, true)).shapes(&[(257, 257), (300, 300)]).full(),
        row(chunked(16, 64, 4, true)).full(),
        row(chunked(16, 64, 5, false)).upper().full(),
        row(chunked(32, 16, 8, true)).shapes(&[(290, 290)]).upper().misaligned().full(),
        row(chunked(32, 32, 1, false)).full(),
        row(chunked(32, 64, 2, true)).only("sd").full(),
    ];
    run::<T>(Potrf, &table);
}

#[precisions]
#[test]
fn potrf_blocked<T: Scalar>() {
    let row = |plan| Sweep::new(plan, &[1, 16, 17, 45, 70]);
    let table = [
        row(blocked(16, 5)),
        row(streamed_blocked(16, 8)).upper().full(),
        row(streamed_blocked(16, 8)).upper().row_major(),
        row(blocked(16, 16)).misaligned().full(),
        row(blocked(12, 3)).step(Getrs, recursive(4)),
        Sweep::new(blocked(8, 4), &[8]).step(Potrf, warp(4)).full(),
        Sweep::new(blocked(1, 1), &[9]),
        row(blocked(16, 8)).step(Gemm, product(16, 32, 2, 1, true)).full(),
        // The trailing update is large enough to be halved.
        Sweep::new(streamed_blocked(64, 64), &[210]).full(),
        row(blocked(32, 16)).row_major().full(),
    ];
    run::<T>(Potrf, &table);
}
