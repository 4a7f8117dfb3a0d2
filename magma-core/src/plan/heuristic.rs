//! The plan for a GPU or a shape that no table covers. It follows from what fits, not from timings.

use super::{
    Plan, Problem, Routine, WarpShape,
    candidates::{leaves, tile_shapes, vector_shapes, with_registers},
    large,
};
use crate::Gpu;

/// Above this many rows one block per matrix leaves too few blocks on a multiprocessor, and gemm takes over.
const TILED_ROWS: usize = 512;
const BLOCK: usize = 128;
/// The reflectors that one pass over the trailing matrix applies.
const QR_BLOCK: usize = 32;
/// A gemm of this side fills a GPU by itself.
const STREAMS_FROM: usize = 1024;

impl Plan {
    /// A plan that fits `problem` on `gpu` or, without one, on the host.
    pub fn heuristic(problem: &Problem, gpu: Option<&Gpu>) -> Self {
        let &Problem { routine, m, n, .. } = problem;
        if let Some(gpu) = gpu.filter(|_| large::is_few(problem) && n > 0) {
            return large::heuristic(problem, gpu, leaf(problem, Some(gpu)));
        }
        match (routine, leaf(problem, gpu)) {
            (Routine::Potrs, _) => Self::heuristic(&Problem { routine: Routine::Getrs, ..*problem }, gpu),
            (_, Some(plan @ (Self::Lapack | Self::Warp(_))))
            | (Routine::Gemm | Routine::Gemv | Routine::Unmqr, Some(plan)) => plan,
            (_, Some(plan @ Self::Vector(_))) if !problem.has_many_rhs() => plan,
            _ if routine.is_composed() => Self::Composed,
            (Routine::Getrf, Some(plan @ Self::Tiled(_))) if n <= BLOCK || m.max(n) <= TILED_ROWS => plan,
            (Routine::Getrf, Some(Self::Unblocked)) => {
                Self::Blocked { block: BLOCK, leaf: 8, streams_from: STREAMS_FROM }
            }
            (Routine::Potrf, Some(plan)) if m <= TILED_ROWS => plan,
            (Routine::Geqrf | Routine::Ungqr, Some(plan)) if n <= QR_BLOCK => plan,
            (Routine::Geqrf | Routine::Ungqr, _) => {
                Self::Blocked { block: QR_BLOCK, leaf: QR_BLOCK, streams_from: Self::NEVER_STREAMED }
            }
            (Routine::Getrf | Routine::Potrf, _) => {
                Self::Blocked { block: BLOCK, leaf: BLOCK / 2, streams_from: STREAMS_FROM }
            }
            (_, Some(plan)) if m <= TILED_ROWS / 2 => plan,
            // With few right-hand sides each step is so short that its launch counts.
            _ if !problem.has_many_rhs() => Self::Recursive { leaf: TILED_ROWS, streams_from: STREAMS_FROM },
            _ if large::is_few_and_wide(problem) => Self::Recursive { leaf: 2 * BLOCK, streams_from: STREAMS_FROM },
            _ => Self::Recursive { leaf: BLOCK, streams_from: STREAMS_FROM },
        }
    }
}

/// A single operation that fits. There is one for every `getrf`, and for every `getrs` up to
/// [`Plan::MAX_SOLVE_LEAF`].
pub(super) fn leaf(problem: &Problem, gpu: Option<&Gpu>) -> Option<Plan> {
    let fits = |plan: &Plan| plan.fits(problem, gpu);
    let Some(gpu) = gpu else { return Some(Plan::Lapack).filter(fits) };
    match problem.routine {
        Routine::Gemm | Routine::Gemv => return Some(super::blas::heuristic(problem, gpu)),
        Routine::Potrf | Routine::Posv | Routine::Geqrf | Routine::Ungqr | Routine::Unmqr => {
            return leaves(problem, gpu).into_iter().find(fits);
        }
        _ => {}
    }
    let (element, &Problem { m, n, .. }) = (problem.precision.element(), problem);
    let many_rhs = problem.has_many_rhs();

    // The fewest lanes that leave registers for plenty of warps: fewer lanes share each shuffle among more matrices.
    let warp = || {
        let shapes = [1, 2, 4, 8, 16, 32].map(|lanes| WarpShape { lanes, warps: 2, registers: 0, staged: false });
        let roomy = |shape: &WarpShape| {
            shape.rows(m) == 1 || shape.rows(m) <= 4 && shape.data_registers(element, m, n, 0) <= 32
        };
        let shape = shapes.into_iter().filter(|_| m.max(n) <= if many_rhs { 16 } else { 32 }).find(roomy)?;
        Some(Plan::Warp(with_registers(shape, problem))).filter(fits)
    };
    let vector = || vector_shapes(element, false).filter(|shape| shape.registers <= 64).map(Plan::Vector).find(fits);
    let tiled = || {
        let shapes = tile_shapes(element, m, gpu)
            .into_iter()
            .filter(|shape| shape.registers <= 168 && shape.tensor == gpu.has_fast_tensor_cores());
        shapes.map(Plan::Tiled).find(fits)
    };
    let kernel = warp().or_else(|| if many_rhs { tiled().or_else(vector) } else { vector().or_else(tiled) });
    kernel.or(Some(Plan::Unblocked).filter(fits))
}
