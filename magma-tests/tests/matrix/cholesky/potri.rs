//! `potri`, and `cholesky_logdet` of the same factors.

use magma_core::{
    Scalar,
    plan::{
        Plan,
        Routine::{Getrs, Potri},
    },
};
use magma_macros::precisions;

use crate::harness::{
    plans::{columns, recursive},
    sweep::{Sweep, run},
};

#[precisions]
#[test]
fn potri_composed<T: Scalar>() {
    let row = Sweep::new(Plan::Composed, &[1, 3, 17, 32, 33, 65, 100]);
    let table = [
        row.clone(),
        row.clone().upper().full(),
        row.clone().upper().row_major().step(Getrs, recursive(16)),
        row.clone().row_major().misaligned().full(),
        row.shapes(&[(300, 300)]).step(Getrs, columns(16, 1, true, 4)).full(),
    ];
    run::<T>(Potri, &table);
}
