//! `gels`: least squares and minimum norm, with A and with its transposes.

use magma_core::{
    Scalar,
    plan::{
        Plan,
        Routine::{Gels, Geqrf, Getrs, Unmqr},
    },
};
use magma_macros::precisions;

use crate::harness::{
    flags::TRANSPOSES,
    plans::{blocked, lanes, recursive},
    sweep::{Sweep, run},
};

#[precisions]
#[test]
fn gels_composed<T: Scalar>() {
    let row = |shapes| Sweep::new(Plan::Composed, &[]).shapes(shapes).rhs(&[1, 3, 16]);
    let (tall, wide) = (row(&[(33, 1), (40, 13), (70, 16)]), row(&[(1, 33), (13, 40)]));
    let small = row(&[(1, 1), (9, 9), (8, 9)]).step(Geqrf, blocked(4, 1)).step(Geqrf, Plan::Unblocked);
    let large = row(&[(80, 45), (45, 80)]).step(Geqrf, blocked(16, 8)).step(Getrs, recursive(16));
    let mut table = vec![
        tall.clone(),
        tall.clone().step(Unmqr, lanes(8, 4, 4, 4)).full(),
        // Its transpose is column-major, as the kernels of the other rows are.
        wide.clone().row_major_a(),
        small.clone().conjugated(),
        large.clone().row_major().misaligned().full(),
    ];
    for row in [tall, wide, small, large] {
        table.extend(row.each(TRANSPOSES, |flags, transpose| flags.transpose = transpose));
    }
    run::<T>(Gels, &table);
}
