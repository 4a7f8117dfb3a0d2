//! The standard lists of cases.

use magma_core::{
    Precision::{self, C, D, S, Z},
    plan::{
        Problem,
        Routine::{self, Gesv, Getrf, Getrs, Inverse},
    },
};

use crate::case::{Case, Storage};

const ROUTINES: [Routine; 4] = [Getrf, Getrs, Gesv, Inverse];

/// The batch count that fills a GPU with matrices of order `n`: 2²⁶ entries, within bounds.
pub fn grid_batch(n: usize) -> usize {
    ((1 << 26) / n.saturating_mul(n).max(1)).clamp(128, 1 << 20)
}

/// The benchmark grid.
pub fn grid() -> Vec<Case> {
    let sizes = [4, 8, 16, 24, 32, 48, 64, 96, 128, 192, 256, 512, 1024];
    cross(&ROUTINES, &Precision::ALL, &sizes.map(|n| (n, grid_batch(n)))).collect()
}

/// Sizes from applications, and those where a library tuned for the grid would stumble.
pub fn workloads() -> Vec<Case> {
    let mut cases = Vec::new();

    // Combustion chemistry: a Jacobian per cell.
    let mechanisms = [(10, 1_000_000), (22, 100_000), (33, 100_000), (54, 10_000), (89, 10_000)];
    cases.extend(cross(&[Getrf, Getrs, Gesv], &[D], &mechanisms));

    // Radio and vision: tiny row-major systems.
    let tiny = [(2, 10_000_000), (3, 1_000_000), (4, 1_000_000), (6, 100_000), (8, 100_000)];
    cases.extend(cross(&[Getrf, Gesv, Inverse], &[S, C], &tiny).map(|case| Case { storage: Storage::Row, ..case }));

    // Machine learning: a few large matrices, or many right-hand sides.
    cases.extend(cross(&[Getrf], &[S, D], &[(1024, 16), (2048, 64), (512, 1024)]));
    for (n, rhs, batch) in [(16, 16, 16_384), (32, 128, 4096), (128, 32, 1024), (128, 128, 512), (512, 512, 16)] {
        let with_rhs = |case: Case| Case::from(Problem { rhs, ..case.problem });
        cases.extend(cross(&[Getrs, Gesv], &[S, D], &[(n, batch)]).map(with_rhs));
    }

    // Quantum Monte Carlo: a Slater matrix per walker.
    let slater = [(16, 4096), (64, 1024), (192, 256), (384, 64)];
    cases.extend(cross(&[Inverse], &[D, Z], &slater).map(|case| Case { logdet: true, ..case }));

    // Batches too small to fill the GPU.
    for batch in [1, 8, 32, 100] {
        cases.extend(cross(&ROUTINES, &Precision::ALL, &[8, 32, 100, 256].map(|n| (n, batch))));
        cases.extend(cross(&ROUTINES, &[S, D], &[(512, batch)]));
        cases.extend(cross(&ROUTINES, &[D], &[(1024, batch)]));
    }

    // Just past the sizes at which plans change.
    cases.extend(cross(&ROUTINES, &Precision::ALL, &[33, 65, 129, 257, 513].map(|n| (n, grid_batch(n)))));
    cases
}

/// A call for each kind of kernel and plan, with few kernels in common.
pub fn latency() -> Vec<Case> {
    let calls = [
        (Getrf, S, 4),
        (Getrf, Z, 32),
        (Getrs, D, 16),
        (Gesv, D, 32),
        (Inverse, C, 24),
        (Getrf, D, 128),
        (Getrs, S, 256),
        (Inverse, Z, 128),
        (Gesv, S, 1024),
        (Inverse, D, 1024),
    ];
    calls.map(|(routine, precision, n)| Problem::square(routine, precision, n, 128).into()).into()
}

/// Every combination, with shapes as (order, batch count).
fn cross(routines: &[Routine], precisions: &[Precision], shapes: &[(usize, usize)]) -> impl Iterator<Item = Case> {
    routines.iter().flat_map(move |&routine| {
        precisions.iter().flat_map(move |&precision| {
            shapes.iter().map(move |&(n, batch)| Problem::square(routine, precision, n, batch).into())
        })
    })
}
