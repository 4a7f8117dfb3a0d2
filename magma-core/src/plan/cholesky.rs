//! The kernels of `potrf` and `posv`: what fits, and what is worth timing.

use itertools::iproduct;

use super::{ChunkShape, Plan, Problem, Routine, WarpShape, candidates::register_cap};
use crate::Gpu;

pub(super) fn fits(plan: Plan, problem: &Problem, gpu: &Gpu) -> bool {
    let (element, n, rhs) = (problem.precision.element(), problem.m, problem.warp_rhs());
    match (plan, problem.routine) {
        (Plan::Warp(shape), _) => {
            n > 0 && rhs <= Plan::MAX_FUSED_RHS && shape.fits_triangle(element, n, rhs, gpu.shared_bytes)
        }
        (Plan::Chunked(shape), Routine::Potrf) => {
            shape.fits(element, 0, gpu.shared_bytes) && shape.chunk() >= shape.width.into()
        }
        _ => false,
    }
}

/// Those that suit most GPUs first. Some may not fit.
pub(super) fn kernels(problem: &Problem, gpu: &Gpu) -> Vec<Plan> {
    let (mut warps, chunks) = (warp_shapes(problem), chunk_shapes(problem, gpu));
    let large = warps.iter().position(|shape| problem.m > 32 || shape.registers > 168).unwrap_or(warps.len());
    let large = warps.split_off(large).into_iter().map(Plan::Warp);
    warps.into_iter().map(Plan::Warp).chain(chunks.into_iter().map(Plan::Chunked)).chain(large).collect()
}

/// The fewer the lanes, the more matrices share each shuffle, so only the fewest that hold a matrix are tried.
fn warp_shapes(problem: &Problem) -> Vec<WarpShape> {
    const MAX_INSTRUCTIONS: usize = 7000;
    let (element, n) = (problem.precision.element(), problem.m);
    let shapes = [1, 2, 4, 8, 16, 32].into_iter().filter_map(|lanes| {
        let shape = WarpShape { lanes, warps: 2, registers: 0, staged: false };
        let (rows, words) = (shape.rows(n), element.size() / 4);
        let needed = shape.triangle_registers(element, n) + 24 + (rows + 2) * words * (2 + problem.rhs.min(1));
        let per_entry = words + rows.div_ceil(2) * if element.complex { 4 } else { 1 };
        let fits = rows <= 8 && needed <= 255 && n * n / 2 * per_entry <= MAX_INSTRUCTIONS;
        fits.then_some(WarpShape { registers: register_cap(needed), ..shape })
    });
    let mut shapes: Vec<_> = shapes.take(3).filter(|shape| usize::from(shape.lanes) < 2 * n).collect();
    shapes.sort_by_key(|shape| shape.registers.abs_diff(96));
    let unstaged = shapes.iter().filter(|shape| usize::from(shape.lanes) * element.size() >= 32 && shape.lanes <= 8);
    shapes.extend(unstaged.map(|&shape| WarpShape { staged: true, ..shape }).collect::<Vec<_>>());
    shapes
}

fn chunk_shapes(problem: &Problem, gpu: &Gpu) -> Vec<ChunkShape> {
    let (element, tensor, n) = (problem.precision.element(), gpu.has_fast_tensor_cores(), problem.m);
    let mut shapes = Vec::new();
    for ((height, width), warps) in
        iproduct!([(32, 32), (16, 32), (32, 16), (16, 16), (16, 64), (32, 64)], [4, 2, 1, 8, 16])
    {
        let shape = ChunkShape { height, width, warps, tensor, registers: 0 };
        let (chunk, width) = (shape.chunk(), usize::from(width));
        // A chunk that is much shorter than the matrix suits only a batch with blocks to spare.
        let is_balanced =
            chunk <= n.max(32) && (8 * chunk >= n || warps >= 8) || problem.batch < 128 && chunk <= 2 * n && warps >= 4;
        if n <= 16 || !is_balanced || width == 16 && n > 256 && element.size() < 16 || width == 64 && n < 128 {
            continue;
        }
        shapes.extend(
            chunk_caps(shape.data_registers(element)).iter().map(|&registers| ChunkShape { registers, ..shape }),
        );
    }
    shapes
}

/// The caps on registers to try for a thread with `data` in accumulators.
pub(super) fn chunk_caps(data: usize) -> &'static [u8] {
    match data {
        0..=24 => &[80, 128],
        25..=48 => &[128, 96],
        49..=96 => &[168, 128],
        97..=112 => &[255, 168],
        113..=176 => &[255],
        _ => &[],
    }
}
