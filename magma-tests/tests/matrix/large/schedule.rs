//! The plans that are made of other operations, on the kernels that the routines' tables have compiled.

use magma_core::{
    Scalar,
    plan::{
        Panel, Plan,
        Routine::{self, Geqrf, Getrf, Potrf, Ungqr, Unmqr},
    },
};
use magma_macros::precisions;

use crate::{
    harness::{
        plans::{Blocks::*, flow, hybrid, large, large_by_rows, split, team},
        sweep::{Sweep, run},
    },
    qr::every_product,
};

fn factorization<T: Scalar>(routine: Routine, shapes: &[(usize, usize)], teams: &[(Routine, Plan)]) {
    let row = |plan| Sweep::new(plan, &[]).shapes(shapes).few();
    let with_teams = |row: Sweep| teams.iter().fold(row, |row, &(routine, plan)| row.step(routine, plan));
    let table = [
        with_teams(row(large(16, Panel::Ahead))),
        with_teams(row(large_by_rows(12))).full(),
        row(hybrid(16)).full(),
        row(hybrid(12)),
        row(large(12, Panel::Behind)).full(),
        row(hybrid(12)).single().full(),
        with_teams(row(large(5, Panel::Ahead)).row_major().full()),
        row(hybrid(16)).upper().misaligned().full(),
        with_teams(Sweep::new(Plan::Halved { above: 4 }, &[5, 11, 37]).few().full()),
    ];
    run::<T>(routine, &table);
}

#[precisions]
#[test]
fn getrf_large<T: Scalar>() {
    factorization::<T>(Getrf, &[(70, 70), (50, 21), (21, 50), (16, 16)], &[(Getrf, team(Cluster(3), 4, 2, true))]);
}

#[precisions]
#[test]
fn potrf_large<T: Scalar>() {
    factorization::<T>(Potrf, &[(70, 70), (49, 49), (16, 16)], &[(Potrf, flow(32, true))]);
}

#[precisions]
#[test]
fn geqrf_large<T: Scalar>() {
    let teams = [(Geqrf, team(Cluster(3), 4, 2, true)), (Unmqr, Plan::Products { block: 16 })];
    factorization::<T>(Geqrf, &[(90, 50), (50, 16), (49, 70)], &teams);
    let row = Sweep::new(large(16, Panel::Ahead), &[70]).few().step(teams[0].0, teams[0].1);
    run::<T>(Geqrf, &[row.step(Unmqr, split(Cluster(3), 16, 16, true)).full()]);
}

#[precisions]
#[test]
fn ungqr_large<T: Scalar>() {
    let row = Sweep::new(large(12, Panel::Ahead), &[1, 40]).shapes(&[(70, 12), (70, 33)]).few();
    let by_products = row.clone().step(Unmqr, Plan::Products { block: 8 });
    run::<T>(
        Ungqr,
        &[by_products.clone(), row.full(), by_products.clone().row_major().full(), by_products.misaligned().full()],
    );
}

#[precisions]
#[test]
fn unmqr_products<T: Scalar>() {
    let row =
        Sweep::new(Plan::Products { block: 12 }, &[1, 33]).shapes(&[(9, 1), (40, 12), (70, 25)]).rhs(&[1, 17, 5]).few();
    let table =
        vec![row.clone().conjugated(), row.clone().row_major_a().full(), row.clone().row_major_x().misaligned().full()];
    // Long sums are taken as a batch of short ones.
    let deep =
        Sweep::new(Plan::Products { block: 12 }, &[]).shapes(&[(4200, 12)]).rhs(&[8]).single().conjugated().full();
    run::<T>(Unmqr, &[table, vec![deep.clone(), deep.row_major()], every_product(row)].concat());
}
