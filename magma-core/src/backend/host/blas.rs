//! BLAS on one matrix: plain loops for tiny blocks, OpenBLAS for the others, and halves in parallel for large ones.
//!
//! How a block is split depends on its shape alone, so results do not depend on the number of cores.

use magma_kernels::Diagonal;

use super::{
    arithmetic::{divide, has_reciprocal},
    matrix::Matrix,
    openblas,
};
use crate::Scalar;

/// Multiply-adds up to which a call into OpenBLAS, which takes a global lock for its buffers, costs more than a loop.
const TINY_WORK: usize = 512;
/// The longest side that stays on one thread. Each half packs the other operand again, so halves must be large.
const TASK_SIDE: usize = 384;
/// The largest triangle that is not halved, which leaves most of the work to a parallel gemm.
const LEAF_ORDER: usize = 128;
/// Columns that take all their row swaps while they are in the cache.
const SWAP_COLUMNS: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Triangle {
    Lower,
    Upper,
}

/// Whether `depth` multiply-adds on each entry of `output` are too few to call OpenBLAS for.
pub fn is_tiny<T: Scalar>(output: Matrix<T>, depth: usize) -> bool {
    (output.rows() * output.columns()).saturating_mul(depth) <= TINY_WORK
}

/// C -= A B.
pub fn subtract_product<T: Scalar>(a: Matrix<T>, b: Matrix<T>, c: Matrix<T>) {
    let depth = a.columns();
    if is_tiny(c, depth) {
        c.fill(|i, j| (0..depth).fold(c.read(i, j), |rest, k| rest - a.get(i, k) * b.get(k, j)));
    } else if c.rows().max(c.columns()) <= TASK_SIDE {
        openblas::gemm(a, b, c);
    } else if c.rows() > c.columns() {
        let ((a1, a2), (c1, c2)) = (a.split_rows(c.rows() / 2), c.split_rows(c.rows() / 2));
        rayon::join(|| subtract_product(a1, b, c1), || subtract_product(a2, b, c2));
    } else {
        let ((b1, b2), (c1, c2)) = (b.split_columns(c.columns() / 2), c.split_columns(c.columns() / 2));
        rayon::join(|| subtract_product(a, b1, c1), || subtract_product(a, b2, c2));
    }
}

/// X = T⁻¹ X, for one `triangle` of `t`.
pub fn solve<T: Scalar>(t: Matrix<T>, triangle: Triangle, diagonal: Diagonal, x: Matrix<T>) {
    let n = t.rows();
    if is_tiny(x, n / 2) {
        solve_by_division(t, triangle, diagonal, x);
    } else if n > LEAF_ORDER {
        let (top, bottom) = (0..n / 2, n / 2..n);
        let (first, second) = if triangle == Triangle::Lower { (top, bottom) } else { (bottom, top) };
        let (x_first, x_second) = (x.block(first.clone(), 0..x.columns()), x.block(second.clone(), 0..x.columns()));
        solve(t.block(first.clone(), first.clone()), triangle, diagonal, x_first);
        subtract_product(t.block(second.clone(), first), x_first, x_second);
        solve(t.block(second.clone(), second), triangle, diagonal, x_second);
    } else if x.columns() > TASK_SIDE {
        in_parallel_halves(x, |half| solve(t, triangle, diagonal, half));
    } else if suits_openblas(t, triangle, diagonal, x) {
        openblas::trsm(t, triangle, diagonal, x);
    } else {
        solve_by_division(t, triangle, diagonal, x);
    }
}

/// OpenBLAS multiplies by reciprocals of the diagonal. Its solve from the right, which a row-major X needs, also lets
/// an infinity or a NaN in either operand reach unknowns that do not depend on it.
fn suits_openblas<T: Scalar>(t: Matrix<T>, triangle: Triangle, diagonal: Diagonal, x: Matrix<T>) -> bool {
    let is_finite = |i| {
        let mut off_diagonal = if triangle == Triangle::Lower { 0..i } else { i + 1..t.rows() };
        off_diagonal.all(|j| t.read(i, j).is_finite()) && (0..x.columns()).all(|j| x.read(i, j).is_finite())
    };
    (diagonal == Diagonal::Unit || (0..t.rows()).all(|j| has_reciprocal(t.read(j, j))))
        && (x.is_column_major() || (0..t.rows()).all(is_finite))
}

fn solve_by_division<T: Scalar>(t: Matrix<T>, triangle: Triangle, diagonal: Diagonal, x: Matrix<T>) {
    let n = t.rows();
    for step in 0..n {
        let (j, unsolved) =
            if triangle == Triangle::Lower { (step, step + 1..n) } else { (n - 1 - step, 0..n - 1 - step) };
        for column in 0..x.columns() {
            let mut solved = x.read(j, column);
            if diagonal == Diagonal::Stored {
                solved = divide(solved, t.get(j, j));
                x.write(j, column, solved);
            }
            for i in unsolved.clone() {
                x.write(i, column, x.read(i, column) - t.get(i, j) * solved);
            }
        }
    }
}

/// `laswp`, as [`Op::SwapRows`](crate::backend::Op::SwapRows) describes it.
pub fn swap_rows<T: Scalar>(a: Matrix<T>, pivots: Matrix<i32>, first: usize, reverse: bool) {
    if a.columns() > TASK_SIDE {
        return in_parallel_halves(a, |half| swap_rows(half, pivots, first, reverse));
    }
    let steps = pivots.rows();
    for start in (0..a.columns()).step_by(SWAP_COLUMNS) {
        let strip = a.block(0..a.rows(), start..a.columns().min(start + SWAP_COLUMNS));
        for j in (0..steps).map(|step| if reverse { steps - 1 - step } else { step }) {
            strip.swap_rows(j, pivot_row(pivots, j, first, a.rows()));
        }
    }
}

/// The row, from 0, that step `j` swaps with. Whatever `pivots` holds, it is from `j` to the last.
#[inline]
pub fn pivot_row(pivots: Matrix<i32>, j: usize, first: usize, rows: usize) -> usize {
    (pivots.read(j, 0).max(0) as usize).saturating_sub(first + 1).clamp(j, rows - 1)
}

fn in_parallel_halves<T: Scalar>(a: Matrix<T>, task: impl Fn(Matrix<T>) + Sync) {
    let (left, right) = a.split_columns(a.columns() / 2);
    rayon::join(|| task(left), || task(right));
}
