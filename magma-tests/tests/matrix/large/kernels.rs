//! The kernels whose blocks work together. Warps post for themselves in the small clusters, and blocks in the large.

use magma_core::{
    Scalar,
    plan::{
        Plan,
        Routine::{Geqrf, Getrf, Getrs, Potrf, Potrs, Unmqr},
    },
};
use magma_macros::precisions;

use crate::{
    harness::{
        plans::{Blocks::*, flow, relay, split, team},
        sweep::{Sweep, run},
    },
    qr::every_product,
};

fn panel_table() -> Vec<Sweep> {
    let row = |plan| Sweep::new(plan, &[1, 9, 40]).shapes(&[(33, 8), (70, 17), (130, 23)]).few();
    vec![
        // The diagonal passes from one warp to the next.
        row(team(Cluster(3), 4, 2, true)).shapes(&[(200, 63), (380, 9)]),
        row(team(Grid(3), 4, 1, false)).row_major(),
        Sweep::new(team(Cluster(16), 4, 2, true), &[]).shapes(&[(2100, 10)]).few().full(),
        row(team(Cluster(16), 8, 1, true)).shapes(&[(500, 70), (128, 128)]).full(),
        row(team(Cluster(1), 4, 4, false)).shapes(&[(512, 12)]).row_major().full(),
        row(team(Cluster(2), 16, 2, true)).shapes(&[(2000, 8)]).misaligned().full(),
        // More blocks than a lane compares at once, and more matrices than teams.
        Sweep::new(team(Grid(34), 4, 1, true), &[]).shapes(&[(1080, 9)]).few().full(),
    ]
}

#[precisions]
#[test]
fn getrf_team<T: Scalar>() {
    run::<T>(Getrf, &panel_table());
}

#[precisions]
#[test]
fn geqrf_team<T: Scalar>() {
    // Every kind of matrix, with so many rows that a Gram matrix serves wherever its guards allow.
    let every_kind = Sweep::new(team(Cluster(3), 4, 2, true), &[]).shapes(&[(130, 33)]).full();
    run::<T>(Geqrf, &[panel_table(), vec![every_kind]].concat());
}

#[precisions]
#[test]
fn geqrf_tall<T: Scalar>() {
    let row = |blocks| Sweep::new(Plan::Tall { blocks }, &[1, 8]).shapes(&[(33, 3), (100, 8), (70, 1)]).few();
    let table = [
        row(2),
        row(2).shapes(&[(4500, 7)]).full(),
        Sweep::new(Plan::Tall { blocks: 2 }, &[]).shapes(&[(150, 8)]).full(),
        row(3).row_major().full(),
        row(3).misaligned().full(),
        Sweep::new(Plan::Tall { blocks: 50 }, &[]).shapes(&[(1600, 2)]).few().full(),
    ];
    run::<T>(Geqrf, &table);
}

#[precisions]
#[test]
fn unmqr_split<T: Scalar>() {
    let shapes = [(9, 1), (40, 8), (70, 37), (100, 65)];
    let row = |plan| Sweep::new(plan, &[1, 33]).shapes(&shapes).rhs(&[1, 16, 33, 7, 20]).few();
    let in_slices = |columns| {
        let row = Sweep::new(split(Grid(2), 16, columns, true), &[]).shapes(&[(1500, 35), (600, 200)]);
        row.rhs(&[96]).few().conjugated().full()
    };
    let table = vec![
        row(split(Cluster(3), 16, 16, true)).conjugated(),
        row(split(Cluster(3), 16, 16, true)).full(),
        row(split(Grid(2), 8, 8, false)).on_the_right().full(),
        row(split(Cluster(16), 32, 40, true)).shapes(&[(500, 40)]).rhs(&[100, 3]).row_major().full(),
        in_slices(96).only("sdc"),
        in_slices(48).only("z"),
        row(split(Cluster(2), 8, 24, true)).misaligned().full(),
    ];
    run::<T>(Unmqr, &[table, every_product(row(split(Cluster(3), 16, 16, true)))].concat());
}

#[precisions]
#[test]
fn potrf_flow<T: Scalar>() {
    let row = |plan| Sweep::new(plan, &[1, 31, 32, 33, 70, 135]).few();
    let table = [
        row(flow(32, true)),
        row(flow(64, true)).upper().full(),
        row(flow(32, false)).full(),
        row(flow(64, false)).upper().row_major().misaligned().full(),
        row(flow(64, true)).shapes(&[(260, 260)]).full(),
    ];
    run::<T>(Potrf, &table);
}

#[precisions]
#[test]
fn solves_relay<T: Scalar>() {
    let row = |side| Sweep::new(relay(side), &[1, 32, 33, 64, 135]).few();
    let table = [
        row(32),
        row(64).rhs(&[2, 4, 7]).conjugated().upper().full(),
        row(64).row_major().full(),
        row(32).rhs(&[5]).transposed().row_major_a().misaligned().full(),
    ];
    run::<T>(Getrs, &table);
    run::<T>(Potrs, &table[1..]);
}
