//! `trsm` with every flag, and under every plan of `getrs`. Every row also broadcasts one triangle.

use itertools::iproduct;
use magma_core::{
    Scalar,
    plan::{
        Plan,
        Routine::{Getrs, Trsm},
    },
};
use magma_macros::precisions;

use super::SCALARS;
use crate::harness::{
    flags::{DIAGONALS, SIDES, TRANSPOSES, UPLOS},
    plans::{columns, recursive, streamed_recursive, tensor, vector, warp},
    sweep::{Sweep, run},
};

#[precisions]
#[test]
fn trsm_composed<T: Scalar>() {
    let plain = |sizes| Sweep::new(Plan::Composed, sizes).scalars(&SCALARS);
    let row = plain(&[1, 7, 33, 70]).rhs(&[1, 8, 35]);
    let mut table = vec![
        row.clone(),
        row.clone().on_the_right().upper().conjugated().unit(),
        row.clone().unit().step(Getrs, recursive(8)),
        row.clone().upper().row_major().misaligned().full(),
        row.clone().on_the_right().transposed().step(Getrs, streamed_recursive(16)).full(),
        row.clone().conjugated().row_major_a().step(Getrs, recursive(8)).full(),
        row.clone().upper().unit().step(Getrs, tensor(32, 1)).full(),
        row.clone().on_the_right().step(Getrs, columns(16, 1, true, 4)).full(),
        row.clone().rhs(&[3]).conjugated().step(Getrs, vector(8)).full(),
        plain(&[7]).rhs(&[5]).upper().step(Getrs, warp(8)).full(),
        plain(&[7]).rhs(&[5]).on_the_right().upper().unit().step(Getrs, warp(4)).full(),
    ];
    let flags = iproduct!(SIDES, UPLOS, TRANSPOSES, DIAGONALS);
    table.extend(row.each(flags, |flags, all| (flags.side, flags.uplo, flags.transpose, flags.diagonal) = all));
    run::<T>(Trsm, &table);
}
