//! Every kernel template runs on the device, and the real NVRTC compiles it for every architecture.

use std::{collections::HashSet, env, iter};

use anyhow::{Context, Result};
use itertools::iproduct;
use magma_core::{
    Diagonal, Order, Precision, Scalar,
    plan::{ChunkShape, LaneShape, Planner, Problem, ProductShape, Routine, Tables, TileShape, WarpShape},
};
use magma_kernels::{Blas, Compiler, Element, Kernel, Sweeps, Teamwork, Template, Walk};
use magma_macros::precisions;
use rayon::prelude::*;

use crate::{
    harness::{
        call,
        family::samples,
        setting::{Depth, Need, depth, lacks, queue, skip},
        simulator::simulator,
    },
    plans::gpus,
};

/// An instance of each template. Each arm leads to the next, so a new template must be added here to compile.
fn one_of_each(precision: Precision, tensor: bool, cluster: bool) -> Vec<Kernel> {
    let element = Element { double: precision.is_double(), complex: precision.is_complex(), aligned: true };
    let (a, x, sweeps, conjugate) = (Order::ColumnMajor, Order::RowMajor, Sweeps::LU, element.complex);
    let tile = WarpShape { lanes: 4, warps: 2, registers: 128, staged: false }.tile(element, 6, 6, a);
    let shape = TileShape { width: 8, rows: 1, tensor, registers: 128 };

    let tiles = ProductShape { height: 16, width: 8, down: 2, across: 1, tensor, registers: 128 };
    let chunk = ChunkShape { height: 16, width: 16, warps: 2, tensor, registers: 128 };
    let sheet = LaneShape { down: 8, across: 4, rows: 2, columns: 2, registers: 128, staged: false };
    let sheet = sheet.tile(element, 40, 8, a);
    let next = |template: &Template| {
        Some(match template {
            Template::WarpLu { .. } => Template::WarpInverse { tile, a, x: a },
            Template::WarpInverse { .. } => Template::WarpSolve { tile, rhs: 2, sweeps, conjugate, a, x },
            Template::WarpSolve { .. } => {
                Template::BlockLu { shape, a, packed: true, one_panel: false, bordered: true }
            }
            Template::BlockLu { .. } => Template::BlockLuSolve { shape, a, packed: false, rhs: 1, x },
            Template::BlockLuSolve { .. } => Template::UnblockedLu { a },
            Template::UnblockedLu { .. } => Template::StripSolve { shape, sweeps, conjugate, a, x, packed: true },
            Template::StripSolve { .. } => Template::ColumnSolve {
                shape,
                warps: 4,
                sweeps: Sweeps { identity: true, ..Sweeps::LU_TRANSPOSED },
                conjugate,
                a,
                x,
                packed: true,
            },
            Template::ColumnSolve { .. } => {
                Template::VectorSolve { chunk: 4, ahead: false, registers: 64, rhs: 2, sweeps, conjugate, a, x }
            }
            Template::VectorSolve { .. } => Template::WarpCholesky { tile, rhs: 1, conjugate, a, x },
            Template::WarpCholesky { .. } => Template::ChunkedCholesky { shape: chunk, a: x, packed: true },
            Template::ChunkedCholesky { .. } => Template::LaneQr { tile: sheet, a },
            Template::LaneQr { .. } => Template::LaneFormQ { tile: sheet, a },
            Template::LaneFormQ { .. } => Template::LaneReflect { tile: sheet, v: a, c: x },
            Template::LaneReflect { .. } => Template::ChunkedReflect { shape: chunk, v: a, c: a, packed: true },
            Template::ChunkedReflect { .. } => Template::ColumnQr { a, form_q: false },
            Template::ColumnQr { .. } => Template::ScanDiagonal { lanes: 8 },
            Template::ScanDiagonal { .. } => {
                Template::Team(Teamwork::Lu { rows: 2, cluster, alone: cluster, tensor, registers: 255, a })
            }
            Template::Team(team) => Template::Team(match team {
                Teamwork::Lu { .. } => Teamwork::Qr { rows: 2, cluster, tensor, registers: 255, a },
                Teamwork::Qr { .. } => Teamwork::TallQr { a },
                Teamwork::TallQr { .. } => Teamwork::Reflect { width: 8, cluster, tensor, v: a, c: x },
                Teamwork::Reflect { .. } => {
                    Teamwork::FlowCholesky { shape: ChunkShape { width: 32, ..chunk }, a, packed: false }
                }
                Teamwork::FlowCholesky { .. } => {
                    let sweeps = Sweeps::upper(Diagonal::Stored);
                    Teamwork::RelaySolve { side: 64, rhs: 4, sweeps, conjugate, a, x }
                }
                Teamwork::RelaySolve { .. } => return Some(Template::Blas(Blas::SwapRows { a })),
            }),
            Template::Blas(blas) => Template::Blas(match blas {
                Blas::SwapRows { .. } => Blas::Product { shape: tiles, a, b: x, packed: true },
                Blas::Product { .. } => Blas::WarpProduct { tile, n: 5, a, b: x, whole: false },
                Blas::WarpProduct { .. } => Blas::Dots { a, packed: true },
                Blas::Dots { .. } => Blas::Elementwise { walk: Walk::Columns, packed: true, constant: false },
                Blas::Elementwise { .. } => Blas::Transpose,
                Blas::Transpose => Blas::Mirror,
                Blas::Mirror => Blas::FillFailed,
                Blas::FillFailed => Blas::MatrixAddresses,
                Blas::MatrixAddresses => return None,
            }),
        })
    };
    let templates = iter::successors(Some(Template::WarpLu { tile, rhs: 1, a, x }), next);
    // Addresses are the same in every precision, so that kernel has one.
    let single = Element { double: false, complex: false, ..element };
    let element = |template| if template == Template::Blas(Blas::MatrixAddresses) { single } else { element };
    templates.map(|template| Kernel::new(template, element(template))).collect()
}

/// Small enough for compute-sanitizer.
#[precisions]
#[test]
fn every_template<T: Scalar>() -> Result<()> {
    if lacks(Need::Kernels(T::PRECISION)) {
        return Ok(());
    }
    for trial in samples(T::PRECISION) {
        let queue = trial.planned(&queue())?;
        call::and_check::<T>(&queue, &trial).with_context(|| trial.name())?;
    }
    if let Some(launches) = simulator().map(|simulator| simulator.launches()) {
        for name in one_of_each(T::PRECISION, false, false).into_iter().map(|kernel| kernel.source().name) {
            assert!(launches.iter().any(|launched| launched.contains(name)), "no sample runs {name}");
        }
    }
    Ok(())
}

#[test]
fn nvrtc_compiles_for_every_architecture() -> Result<()> {
    if lacks(Need::Host) {
        return Ok(());
    }
    let mut jobs = HashSet::new();
    for gpu in gpus() {
        let (mut kernels, cluster) = (Vec::new(), gpu.capability >= (9, 0));
        if depth() == Depth::Full {
            // Each architecture has its own form of the tensor product, be it the portable one.
            kernels.extend(
                Precision::ALL.map(|precision| one_of_each(precision, precision.is_double(), cluster)).concat(),
            );
            let sizes = [(Precision::D, 16, 1000), (Precision::D, 600, 1000), (Precision::Z, 1500, 1)];
            for (routine, (precision, n, batch)) in iproduct!(Routine::ALL, sizes) {
                let problem = Problem::square(routine, precision, n, batch);
                kernels.extend(Planner::new(Some(gpu.clone()), Tables::default()).kernels(&problem)?);
            }
        } else if matches!(gpu.capability, (7, 5) | (9, 0)) {
            kernels = one_of_each(Precision::Z, true, cluster);
        }
        jobs.extend(kernels.into_iter().map(|kernel| (gpu.capability, kernel)));
    }
    match Compiler::new((9, 0)) {
        _ if env::var_os("MAGMA_ARCH").is_some() => skip("MAGMA_ARCH overrides the architecture"),
        Err(error @ magma_kernels::Error::NvrtcMissing { .. }) => skip(&error.to_string()),
        _ => jobs.into_par_iter().try_for_each(|(capability, kernel)| {
            let image = Compiler::new(capability)?.image(&kernel.source());
            image.map(drop).with_context(|| format!("{kernel:?} for {capability:?}"))
        })?,
    }
    Ok(())
}
