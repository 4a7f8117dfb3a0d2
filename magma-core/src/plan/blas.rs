//! The plans of `gemm` and `gemv` on a GPU.

use magma_kernels::Element;

use super::{Plan, Problem, ProductShape, Routine, WarpShape, candidates::register_cap};
use crate::Gpu;

/// Up to this side a product is bound by memory, and a block of our own wastes less than one of cuBLAS.
const SMALL_SIDE: usize = 64;
/// Up to this side a block would be too much for one matrix.
const TINY_SIDE: usize = 16;

pub(super) fn fits(plan: Plan, problem: &Problem, gpu: &Gpu) -> bool {
    let (element, &Problem { routine, m, n, rhs: k, .. }) = (problem.precision.element(), problem);
    match (plan, routine) {
        (Plan::Cublas { .. }, _) | (Plan::Dots, Routine::Gemv) => true,
        (Plan::Product(shape), Routine::Gemm) => shape.fits(element, gpu.shared_bytes),
        (Plan::Warp(shape), Routine::Gemm) => shape.fits_product(element, [m, n, k], gpu.shared_bytes),
        _ => false,
    }
}

/// A few long sums, such as a Gram matrix. cuBLAS splits those among blocks, whereas our kernels would run on a few
/// warps. An entry for another kind of shape would mislead.
pub(super) fn is_deep(problem: &Problem) -> bool {
    const DEPTH: usize = 2048;
    const TILES_THAT_FILL_A_GPU: usize = 256;
    let (columns, depth) = match problem.routine {
        Routine::Gemm => (problem.n, problem.rhs),
        Routine::Gemv => (1, problem.n),
        _ => return false,
    };
    let tiles = (problem.m.div_ceil(32).saturating_mul(columns.div_ceil(32))).saturating_mul(problem.batch);
    depth >= DEPTH && tiles < TILES_THAT_FILL_A_GPU
}

pub(super) fn heuristic(problem: &Problem, gpu: &Gpu) -> Plan {
    let (element, &Problem { routine, m, n, rhs: k, .. }) = (problem.precision.element(), problem);
    if is_deep(problem) {
        return Plan::Cublas { streamed: false };
    }
    if routine == Routine::Gemv {
        return Plan::Dots;
    }
    let side = m.max(n);
    let warp = Plan::Warp(warp_shape(problem, side.min(TINY_SIDE).next_power_of_two() as u8));
    if side.max(k) <= TINY_SIDE && fits(warp, problem, gpu) {
        warp
    } else if side <= SMALL_SIDE {
        Plan::Product(product_shape(element, m, n, gpu))
    } else {
        Plan::Cublas { streamed: false }
    }
}

/// A shape that fits, for a column-major C of m × n. There are few of them, so that a new size rarely compiles.
pub(crate) fn product_shape(element: Element, m: usize, n: usize, gpu: &Gpu) -> ProductShape {
    let shape = |[height, width, down, across]: [u8; 4]| {
        with_registers(
            element,
            ProductShape { height, width, down, across, tensor: gpu.has_fast_tensor_cores(), registers: 0 },
        )
    };
    let large = shape([32, 64, 4, 1]);
    match (m, n) {
        (..=32, ..=32) => shape([16, 32, 2, 1]),
        (..=32, _) => shape([16, 32, 4, 1]),
        (_, ..=32) => shape([16, 32, 2, 2]),
        (256.., 256..) if large.fits(element, gpu.shared_bytes) => large,
        _ => shape([32, 32, 2, 2]),
    }
}

pub(super) fn candidates(problem: &Problem, gpu: &Gpu) -> Vec<Plan> {
    let (element, &Problem { routine, m, n, batch, .. }) = (problem.precision.element(), problem);
    let mut plans = vec![Plan::Cublas { streamed: false }];
    if batch <= 256 && m.min(n) >= 512 {
        plans.push(Plan::Cublas { streamed: true });
    }
    if routine == Routine::Gemv {
        return plans;
    }
    let side = m.max(n);
    for lanes in [1, 2, 4, 8, 16, 32].into_iter().filter(|&lanes| (side.div_ceil(4)..2 * side).contains(&lanes)) {
        let shape = warp_shape(problem, lanes as u8);
        let staged = (lanes * element.size() >= 32).then_some(WarpShape { staged: true, ..shape });
        plans.extend([shape, WarpShape { warps: 1, ..shape }].into_iter().chain(staged).map(Plan::Warp));
    }
    if side >= TINY_SIDE {
        let products = if element.double || !gpu.has_fast_tensor_cores() { 1 } else { 2 };
        for tensor in [gpu.has_fast_tensor_cores(), false].into_iter().take(products) {
            plans.extend(even_shapes(element, m, n, tensor).map(Plan::Product));
        }
    }
    plans
}

fn warp_shape(problem: &Problem, lanes: u8) -> WarpShape {
    let (element, side) = (problem.precision.element(), problem.m.max(problem.n));
    let shape = WarpShape { lanes, warps: 2, registers: 0, staged: false };
    let data = shape.data_registers(element, side, problem.rhs.min(WarpShape::MAX_SIDE), 4);
    WarpShape { registers: register_cap(data + 40), ..shape }
}

fn with_registers(element: Element, shape: ProductShape) -> ProductShape {
    ProductShape { registers: register_cap(shape.data_registers(element) + 64), ..shape }
}

/// Shapes whose tiles cover a column-major m × n with little to spare.
fn even_shapes(element: Element, m: usize, n: usize, tensor: bool) -> impl Iterator<Item = ProductShape> {
    // A warp's height, and the most for its width and for the warps down and across.
    const BOUNDS: [[usize; 4]; 8] = [
        [16, 32, 4, 2],
        [16, 64, 4, 1],
        [16, 64, 8, 2],
        [16, 128, 8, 1],
        [32, 32, 2, 2],
        [32, 32, 4, 2],
        [32, 64, 4, 1],
        [32, 64, 4, 2],
    ];
    let even = |length: usize, most: usize| length.max(1).div_ceil(length.max(1).div_ceil(most));
    BOUNDS.into_iter().map(move |[height, width, down, across]| {
        let columns = even(m, width * across);
        let (down, across) = (even(n, height * down).div_ceil(height), columns.div_ceil(width));
        let [height, width, down, across] =
            [height, columns.div_ceil(across).next_multiple_of(8), down, across].map(|x| x as u8);
        with_registers(element, ProductShape { height, width, down, across, tensor, registers: 0 })
    })
}
