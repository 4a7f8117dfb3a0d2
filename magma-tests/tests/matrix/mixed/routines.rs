//! A table for each routine. All the shapes of a row go in one call.

use itertools::iproduct;
use magma_core::{
    Scalar,
    plan::{Plan, Routine::*},
};
use magma_macros::precisions;

use crate::{
    blas::SCALARS,
    harness::{
        call,
        flags::{DIAGONALS, SIDES, TRANSPOSES, UPLOS},
        plans::{chunked, product, tensor, tiled, vector},
        setting::{Need, lacks},
        sweep::{Sweep, run},
        trial::{Trial, problem, run_all},
    },
};

/// Out of order, with repeats and empty matrices, and on both sides of each multiple of 32.
const SIZES: [usize; 27] =
    [33, 5, 0, 64, 1, 31, 100, 17, 32, 65, 2, 8, 0, 96, 20, 20, 63, 16, 97, 3, 48, 40, 129, 7, 33, 12, 0];
const SHAPES: [(usize, usize); 8] = [(70, 3), (3, 70), (9, 0), (0, 9), (40, 90), (90, 40), (1, 33), (150, 1)];

fn row(plan: Plan) -> Sweep {
    Sweep::new(plan, &SIZES).rhs(&[1, 8, 0, 35, 3, 17, 2]).mixed()
}

fn all_empty(plan: Plan) -> Sweep {
    Sweep::new(plan, &[0, 0, 0]).mixed()
}

#[precisions]
#[test]
fn getrf_mixed<T: Scalar>() {
    let row = |plan| row(plan).shapes(&SHAPES);
    let table = [
        row(tiled(16, 1)),
        all_empty(tiled(16, 1)),
        // No block holds the tall one, so it runs by itself.
        row(Plan::Unblocked).shapes(&[(5000, 3)]),
        row(tensor(16, 2)).row_major().full(),
        row(tensor(32, 1)).full(),
        row(tiled(16, 1)).misaligned().full(),
    ];
    run::<T>(Getrf, &table);
}

#[precisions]
#[test]
fn getrs_mixed<T: Scalar>() {
    let table = [
        row(tiled(16, 1)),
        row(vector(8)).rhs(&[1, 3, 0]).conjugated(),
        row(tensor(16, 2)).transposed().row_major().full(),
        row(tiled(16, 1)).conjugated().row_major_a().misaligned().full(),
        all_empty(tiled(16, 1)),
    ];
    run::<T>(Getrs, &table);
}

#[precisions]
#[test]
fn potrf_mixed<T: Scalar>() {
    let table = [
        row(chunked(16, 16, 2, true)),
        all_empty(chunked(16, 16, 2, true)),
        row(chunked(32, 8, 1, false)).upper().full(),
        row(chunked(16, 32, 3, true)).upper().row_major().full(),
        row(chunked(16, 16, 2, true)).row_major().misaligned().full(),
    ];
    run::<T>(Potrf, &table);
}

#[precisions]
#[test]
fn potrs_mixed<T: Scalar>() {
    let table = [
        row(tiled(16, 1)),
        row(vector(8)).rhs(&[1, 3, 0]).upper().full(),
        row(vector(8)).rhs(&[1]).full(),
        row(tensor(16, 2)).upper().row_major().misaligned().full(),
    ];
    run::<T>(Potrs, &table);
}

#[precisions]
#[test]
fn gemm_mixed<T: Scalar>() {
    let row = |plan| row(plan).shapes(&SHAPES);
    let tiles = row(product(16, 32, 2, 1, true));
    let mut table = vec![
        tiles.clone().scalars(&SCALARS),
        row(product(32, 16, 2, 2, false)).row_major().misaligned().full(),
        // cuBLAS has no mixed sizes, so the products are ours.
        row(Plan::Cublas { streamed: false }).row_major_x().full(),
    ];
    let transposes = iproduct!(TRANSPOSES, TRANSPOSES);
    table.extend(tiles.each(transposes, |flags, both| (flags.transpose, flags.transpose_right) = both));
    run::<T>(Gemm, &table);
}

#[precisions]
#[test]
fn trsm_mixed<T: Scalar>() {
    let row = row(Plan::Composed);
    let mut table = vec![
        row.clone().scalars(&SCALARS),
        row.clone().upper().on_the_right().row_major().misaligned().full(),
        row.clone().rhs(&[1, 3]).conjugated().step(Getrs, vector(8)).full(),
    ];
    let flags = iproduct!(SIDES, UPLOS, TRANSPOSES, DIAGONALS);
    table.extend(row.each(flags, |flags, all| (flags.side, flags.uplo, flags.transpose, flags.diagonal) = all));
    run::<T>(Trsm, &table);
}

/// It has work for a whole GPU, so it runs by itself. The plans are the library's.
#[precisions(only = "dc")]
#[test]
fn a_large_matrix_among_small_ones<T: Scalar>() {
    if lacks(Need::Hardware) {
        return;
    }
    let sizes = [[3, 3, 1], [0, 0, 1], [1030, 1030, 2], [40, 40, 9], [200, 200, 2]];
    let trial =
        |routine| Trial { mixed_sizes: sizes.into(), ..Trial::new(problem(routine, T::PRECISION, sizes[2], 5)) };
    run_all(&[Getrf, Getrs, Potrf, Potrs, Gemm, Trsm].map(trial), call::and_check::<T>);
}
