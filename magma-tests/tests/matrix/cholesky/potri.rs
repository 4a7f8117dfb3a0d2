//! `potri` under every plan of `getri`, and `cholesky_logdet` of the same factors.

use magma_core::{
    Scalar,
    plan::{
        Plan,
        Routine::{Getri, Potri},
    },
};
use magma_macros::precisions;

use crate::harness::{
    plans::{bordered, columns, recursive, staged_warp, streamed_recursive, tensor, tiled, warp},
    sweep::{Sweep, run},
};

#[precisions]
#[test]
fn potri_composed<T: Scalar>() {
    let sized = |plan, sizes| Sweep::new(Plan::Composed, sizes).step(Getri, plan);
    let row = |plan| sized(plan, &[1, 3, 17, 32, 33, 65, 100]);
    let table = [
        row(tiled(16, 1)),
        sized(warp(4), &[7]).upper(),
        row(columns(16, 1, true, 4)),
        row(tensor(16, 2)).upper().full(),
        sized(bordered(16, 1, true), &[33, 40, 72]).full(),
        sized(bordered(16, 1, true), &[33, 40, 72]).upper().full(),
        row(recursive(16)).upper().row_major().full(),
        row(streamed_recursive(8)).row_major().misaligned().full(),
        row(columns(16, 2, false, 3)).shapes(&[(150, 150)]).upper().full(),
        sized(staged_warp(8), &[13]).full(),
    ];
    run::<T>(Potri, &table);
}
