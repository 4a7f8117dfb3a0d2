//! Matrices of mixed sizes in one call. Each matrix gets the verdict of the routine for one size.

mod batches;
mod routines;

use magma_core::{
    Precision,
    plan::{Plan, Routine::*},
};

use crate::harness::{
    plans::{chunked, product, tiled},
    sweep::Sweep,
    trial::Trial,
};

/// One small trial for each routine. They reuse kernels of the tables.
pub fn samples(precision: Precision) -> Vec<Trial> {
    let rows = [
        (Getrf, tiled(16, 1)),
        (Getrs, tiled(16, 1)),
        (Potrf, chunked(16, 16, 2, true)),
        (Potrs, tiled(16, 1)),
        (Gemm, product(16, 32, 2, 1, true)),
        (Trsm, Plan::Composed),
    ];
    let row = |plan| Sweep::new(plan, &[5, 0, 70, 33, 1]).rhs(&[1, 9]).mixed();
    rows.iter().flat_map(|&(routine, plan)| row(plan).trials(routine, precision)).collect()
}
