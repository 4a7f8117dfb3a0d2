//! `geadd`, `lacpy`, `laset` and `laswp`.

use magma_core::{
    Scalar,
    plan::{Plan, Routine::*},
};
use magma_macros::precisions;

use super::SCALARS;
use crate::harness::{
    flags::{TRANSPOSES, UPLOS},
    sweep::{Sweep, run},
};

fn row() -> Sweep {
    Sweep::new(Plan::Composed, &[1, 4, 32, 33]).shapes(&[(1, 70), (70, 1), (5, 12), (100, 37), (37, 100)])
}

/// Each triangle, and then everything.
fn parts(row: Sweep) -> Vec<Sweep> {
    let mut rows = row.each(UPLOS, |flags, uplo| (flags.uplo, flags.triangle) = (uplo, true));
    rows.push(row.full());
    rows
}

#[precisions]
#[test]
fn geadd<T: Scalar>() {
    let row = row().scalars(&SCALARS);
    let mut table = vec![row.clone(), row.clone().conjugated(), row.clone().misaligned().full()];
    for row in [row.clone().row_major(), row.clone().row_major_a(), row] {
        table.extend(row.each(TRANSPOSES, |flags, transpose| flags.transpose = transpose));
    }
    run::<T>(Geadd, &table);
}

#[precisions]
#[test]
fn lacpy<T: Scalar>() {
    let quick = vec![row(), row().row_major_a().upper().flags(|flags| flags.triangle = true)];
    let rows = [row(), row().row_major(), row().row_major_x(), row().misaligned()];
    run::<T>(Lacpy, &[quick, rows.map(parts).concat()].concat());
}

#[precisions]
#[test]
fn laset<T: Scalar>() {
    let row = row().scalars(&SCALARS);
    let quick = vec![row.clone(), row.clone().flags(|flags| flags.triangle = true)];
    run::<T>(Laset, &[quick, [row.clone(), row.clone().row_major(), row.misaligned()].map(parts).concat()].concat());
}

#[precisions]
#[test]
fn laswp<T: Scalar>() {
    // More pivots in one swap than it has threads.
    let row = row().shapes(&[(300, 270)]);
    let mut table = vec![row.clone(), row.clone().flags(|flags| flags.reverse = true)];
    for row in [row.clone().row_major(), row.misaligned()] {
        table.extend(row.each([false, true], |flags, reverse| flags.reverse = reverse));
    }
    run::<T>(Laswp, &table);
}
