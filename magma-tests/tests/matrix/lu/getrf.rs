//! `getrf` under every kind of plan.

use magma_core::{
    Scalar,
    plan::{
        Plan,
        Routine::{Gemm, Getrf, Getrs},
    },
};
use magma_macros::precisions;

use crate::harness::{
    plans::{blocked, bordered, product, recursive, staged_warp, streamed_blocked, tensor, tiled, warp},
    sweep::{Sweep, run},
};

#[precisions]
#[test]
fn getrf_warp<T: Scalar>() {
    let table = [
        Sweep::new(warp(1), &[3]),
        Sweep::new(warp(2), &[]).shapes(&[(5, 7)]),
        Sweep::new(warp(4), &[13]).full(),
        Sweep::new(warp(8), &[8]),
        Sweep::new(staged_warp(8), &[]).shapes(&[(15, 6)]),
        Sweep::new(warp(16), &[11]).row_major(),
        Sweep::new(warp(32), &[]).shapes(&[(32, 9)]),
        // One class of sizes each.
        Sweep::new(warp(32), &[]).shapes(&[(33, 5), (36, 5)]),
        Sweep::new(warp(8), &[]).shapes(&[(6, 34), (6, 36)]).full(),
        Sweep::new(warp(4), &[7]).misaligned(),
        Sweep::new(warp(1), &[1]).full(),
        Sweep::new(warp(1), &[4]).row_major().full(),
        Sweep::new(warp(2), &[]).shapes(&[(8, 1)]).full(),
        Sweep::new(warp(32), &[]).shapes(&[(1, 5)]).full(),
        Sweep::new(warp(16), &[20]).full(),
        Sweep::new(warp(32), &[32]).full(),
        Sweep::new(warp(16), &[]).shapes(&[(61, 10), (64, 10)]).row_major().full(),
        Sweep::new(warp(32), &[37, 40]).shapes(&[(38, 39)]).only("sd").full(),
    ];
    run::<T>(Getrf, &table);
}

#[precisions]
#[test]
fn getrf_tiled<T: Scalar>() {
    let sizes = [1, 7, 16, 31, 32, 33, 64, 65, 100];
    let shapes = [(40, 3), (3, 40), (70, 33), (33, 70), (160, 40), (290, 19)];
    let row = |plan| Sweep::new(plan, &sizes).shapes(&shapes);
    let table = [
        row(tiled(16, 1)),
        row(tensor(32, 1)),
        row(tensor(16, 2)).row_major(),
        row(tiled(8, 4)).shapes(&[(1000, 11)]),
        row(tiled(16, 1)).misaligned(),
        row(tensor(8, 1)).shapes(&[(500, 17)]).full(),
        row(tensor(16, 1)).shapes(&[(257, 257)]).full(),
        row(tiled(32, 1)).row_major().full(),
        row(tiled(8, 2)).full(),
        row(tensor(64, 1)).shapes(&[(128, 128)]).only("sd").full(),
        row(tiled(64, 1)).only("sc").full(),
        row(tiled(32, 2)).shapes(&[(513, 100)]).only("s").full(),
        row(tensor(8, 4)).full(),
        row(tensor(32, 2)).only("sd").full(),
        row(tiled(16, 4)).only("sdc").full(),
        row(tiled(8, 1)).shapes(&[(1024, 9)]).only("sdc").full(),
    ];
    run::<T>(Getrf, &table);
}

#[precisions]
#[test]
fn getrf_bordered<T: Scalar>() {
    let row = |plan| Sweep::new(plan, &[33, 37, 40, 72]);
    let table = [
        row(bordered(16, 1, true)),
        row(bordered(16, 1, true)).row_major(),
        row(bordered(32, 1, true)).shapes(&[(34, 34), (99, 99), (257, 257)]).only("sd").full(),
        row(bordered(16, 2, true)).shapes(&[(129, 129)]).row_major().full(),
        row(bordered(8, 1, false)).misaligned().full(),
    ];
    run::<T>(Getrf, &table);
}

#[precisions]
#[test]
fn getrf_unblocked<T: Scalar>() {
    let row = Sweep::new(Plan::Unblocked, &[1, 5, 33, 70]).shapes(&[(6, 45), (1100, 5), (2100, 3)]);
    run::<T>(Getrf, &[row.clone(), row.clone().row_major().full(), row.misaligned().full()]);
}

#[precisions]
#[test]
fn getrf_blocked<T: Scalar>() {
    let row = |plan| Sweep::new(plan, &[1, 16, 17, 45]).shapes(&[(50, 21), (21, 50)]);
    let table = [
        row(blocked(16, 5)),
        row(streamed_blocked(16, 8)).row_major(),
        // More pivots in one swap than it has threads.
        Sweep::new(streamed_blocked(32, 32), &[]).shapes(&[(310, 300)]),
        row(blocked(16, 16)).misaligned(),
        row(blocked(12, 3)).step(Getrf, Plan::Unblocked).step(Getrs, recursive(4)),
        Sweep::new(blocked(8, 4), &[8]).step(Getrf, warp(8)),
        // Odd columns that the first panel applies as it loads.
        row(blocked(16, 16)).shapes(&[(33, 33), (40, 40), (70, 35)]).step(Getrf, tensor(16, 1)),
        Sweep::new(blocked(1, 1), &[9]).full(),
        row(blocked(16, 8)).step(Gemm, product(16, 32, 2, 1, true)).full(),
        row(blocked(32, 16)).step(Getrf, tensor(16, 1)).step(Getrs, tensor(16, 1)).full(),
        row(blocked(16, 8)).row_major().misaligned().full(),
    ];
    run::<T>(Getrf, &table);
}
