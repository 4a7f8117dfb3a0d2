//! The kernels of `geqrf`, `ungqr` and `unmqr`: what fits, and what is worth timing.

use itertools::{Itertools, iproduct};
use magma_kernels::Element;

use super::{ChunkShape, LaneShape, Plan, Problem, Routine, candidates::register_cap, cholesky::chunk_caps};
use crate::Gpu;

const LANES: [u8; 6] = [1, 2, 4, 8, 16, 32];
/// The widest matrix that is worth factoring one reflector at a time.
const MAX_COLUMNS: usize = 48;

pub(super) fn fits(plan: Plan, problem: &Problem, gpu: &Gpu) -> bool {
    let (element, &Problem { routine, m, n, rhs, .. }) = (problem.precision.element(), problem);
    match (plan, routine) {
        (Plan::Lanes(shape), Routine::Unmqr) => shape.fits(element, m, rhs.min(shape.room().1), gpu.shared_bytes),
        (Plan::Chunked(shape), Routine::Unmqr) => shape.fits(element, shape.gram_registers(element), gpu.shared_bytes),
        (_, Routine::Unmqr) => false,
        (Plan::Lanes(shape), _) => shape.fits(element, m, n, gpu.shared_bytes),
        (Plan::Unblocked, _) => n == 1,
        _ => false,
    }
}

/// Those that suit most GPUs first. Some may not fit.
pub(super) fn kernels(problem: &Problem, gpu: &Gpu) -> Vec<Plan> {
    let (element, &Problem { routine, m, n, rhs, .. }) = (problem.precision.element(), problem);
    let lanes = |columns| lane_shapes(element, m, columns).into_iter().map(Plan::Lanes);
    let chunks = || chunk_shapes(problem, gpu).into_iter().map(Plan::Chunked);
    match routine {
        Routine::Unmqr if m <= 16 || rhs < 8 => lanes(rhs.min(16)).chain(chunks()).collect(),
        Routine::Unmqr if m <= 64 => chunks().chain(lanes(rhs.min(32))).collect(),
        // So few columns would leave a chunk's warps waiting for memory.
        Routine::Unmqr if rhs <= 32 => chunks().chain(lanes(rhs.min(16))).chain(lanes(8).take(3)).collect(),
        Routine::Unmqr => chunks().collect(),
        _ => lanes(n).chain([Plan::Unblocked]).collect(),
    }
}

/// For each number of lanes that could hold an m × n matrix, the two ways to lay them that shuffle least.
fn lane_shapes(element: Element, m: usize, n: usize) -> Vec<LaneShape> {
    const MAX_INSTRUCTIONS: usize = 8000;
    if m == 0 || !(1..=MAX_COLUMNS).contains(&n) {
        return Vec::new();
    }
    let words = element.size() / 4;
    let shape = |(down, across, warps): (u8, u8, usize)| {
        let (rows, columns) = (m.div_ceil(usize::from(down) * warps), n.div_ceil(across.into()));
        // Panels of many heights share a kernel.
        let rows = if warps > 1 && !rows.is_multiple_of(3) { rows.next_power_of_two() } else { rows };
        let (unrolled, per_entry) = (m.min(n).div_ceil(down.min(across).into()), if element.complex { 4 } else { 1 });
        let instructions = unrolled * (rows * columns * per_entry + 4 * (rows + columns) * words + 100);
        let (data, needed) = (rows * columns * words, (rows * columns + rows + 2 * columns + 4) * words + 28);
        let is_sensible = needed <= 255
            && data <= 160
            && (rows <= 16 || rows <= 32 && (columns == 1 || m <= 32 && n > 16))
            && (data >= 24 || down * across == 1 || data >= 8 && m * n <= 1024 && warps == 1)
            && usize::from(down) <= m
            && usize::from(across) <= n
            && (warps == 1 || down * across == 32)
            // Tuning is in column-major order, but a tall row-major matrix needs half a sector across.
            && (m < 128 || n < 16 || usize::from(across) * words >= 4)
            && instructions <= MAX_INSTRUCTIONS;
        let (rows, columns) = (rows as u8, columns as u8);
        is_sensible.then(|| LaneShape { down, across, rows, columns, registers: register_cap(needed), staged: false })
    };
    let shuffles = |shape: &LaneShape| {
        let sums = shape.down.ilog2() as usize + shape.warps(m).ilog2() as usize;
        usize::from(shape.across > 1) * 2 * usize::from(shape.rows) + sums * (usize::from(shape.columns) + 2)
    };
    let threads = |shape: &LaneShape| shape.lanes() * shape.warps(m).next_power_of_two();
    let grids = iproduct!(LANES, LANES, [1, 2, 4, 8, 16, 32]).filter(|&(down, across, _)| down <= 32 / across);
    let by_threads =
        grids.filter_map(shape).unique().sorted_by_key(|shape| (threads(shape), shuffles(shape))).chunk_by(threads);
    let mut shapes: Vec<_> = by_threads.into_iter().take(2).flat_map(|(_, alike)| alike.take(2)).collect();
    shapes.sort_by_key(|shape| shape.registers.abs_diff(128));

    let tighter = shapes.iter().filter(|shape| shape.registers >= 168 && shape.data_registers(element) > 64);
    let tighter =
        tighter.map(|&shape| LaneShape { registers: if shape.registers == 168 { 128 } else { 168 }, ..shape });
    let unstaged = shapes.iter().filter(|shape| m <= 32 && usize::from(shape.down) * element.size() == 32);
    shapes.extend(tighter.chain(unstaged.map(|&shape| LaneShape { staged: true, ..shape })).collect_vec());
    shapes
}

/// Tiles that take all of a panel's reflectors at once, or half, in blocks that leave few warps without columns.
fn chunk_shapes(problem: &Problem, gpu: &Gpu) -> Vec<ChunkShape> {
    let (element, tensor) = (problem.precision.element(), gpu.has_fast_tensor_cores());
    let widest = problem.n.clamp(8, 64).next_power_of_two() as u8;
    let widths = [32, 64, 16, 8].into_iter().filter(|&width| width == widest || width == widest / 2 && width >= 16);
    let mut shapes = Vec::new();
    for (width, warps, height) in iproduct!(widths, [4, 3, 2, 1, 8, 16], if tensor { [16] } else { [32] }) {
        let shape = ChunkShape { height, width, warps, tensor, registers: 0 };
        let needed = problem.rhs.max(1).div_ceil(height.into());
        let is_busy = 4 * needed.next_multiple_of(warps.into()) <= 5 * needed && (warps >= 3 || needed <= 4);
        // Even with one column, the other warps take their share of the reflectors and of their products.
        if is_busy && (warps != 3 || needed <= 9) && (warps < 16 || width == 64) || warps == 4 {
            let caps = chunk_caps(shape.data_registers(element) + shape.gram_registers(element));
            shapes.extend(caps.iter().map(|&registers| ChunkShape { registers, ..shape }));
        }
    }
    shapes
}
