//! BLAS on one matrix: plain loops for tiny blocks, OpenBLAS for the others, and halves in parallel for large ones.
//!
//! How a block is split depends on its shape alone, so results do not depend on the number of cores.

use std::ops::Range;

use magma_kernels::Diagonal;

use super::{
    arithmetic::{divide, has_reciprocal},
    elementwise::combine,
    matrix::Matrix,
    openblas,
};
use crate::{Scalar, backend::Part, matrix::parts};

/// Multiply-adds up to which a call into OpenBLAS, which takes a global lock for its buffers, costs more than a loop.
const TINY_WORK: usize = 512;
/// The longest side that stays on one thread. Each half packs the other operand again, so halves must be large.
const TASK_SIDE: usize = 384;
/// The largest triangle that is not halved, which leaves most of the work to a parallel gemm.
const LEAF_ORDER: usize = 128;
/// Columns that take all their row swaps while they are in the cache.
const SWAP_COLUMNS: usize = 32;
/// Terms that are summed apart, as gemm does, so that a long sum of squares keeps its accuracy.
const SUM_TERMS: usize = 256;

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
    multiply(-T::one(), a, b, T::one(), c);
}

/// C = α A B + β C.
fn multiply<T: Scalar>(alpha: T, a: Matrix<T>, b: Matrix<T>, beta: T, c: Matrix<T>) {
    if is_tiny(c, a.columns()) {
        multiply_by_loops(alpha, a, b, beta, c, Part::All);
    } else if c.rows().max(c.columns()) <= TASK_SIDE {
        openblas::gemm(alpha, a, b, beta, c);
    } else if c.rows() > c.columns() {
        let ((a1, a2), (c1, c2)) = (a.split_rows(c.rows() / 2), c.split_rows(c.rows() / 2));
        rayon::join(|| multiply(alpha, a1, b, beta, c1), || multiply(alpha, a2, b, beta, c2));
    } else {
        let ((b1, b2), (c1, c2)) = (b.split_columns(c.columns() / 2), c.split_columns(c.columns() / 2));
        rayon::join(|| multiply(alpha, a, b1, beta, c1), || multiply(alpha, a, b2, beta, c2));
    }
}

/// [`Op::Product`](crate::backend::Op::Product). A triangle must be of a square `c`.
pub fn multiply_part<T: Scalar>(alpha: T, a: Matrix<T>, b: Matrix<T>, beta: T, c: Matrix<T>, part: Part) {
    let (n, depth) = (c.rows(), a.columns());
    if alpha.is_zero() || depth == 0 {
        return multiply_by_loops(T::zero(), a, b, beta, c, part);
    }
    match part {
        Part::All => multiply(alpha, a, b, beta, c),
        _ if is_tiny(c, depth / 2 + 1) => multiply_by_loops(alpha, a, b, beta, c, part),
        _ if n == 1 => {
            let sum = |_, _| parts(depth, SUM_TERMS).fold(T::zero(), |sum, terms| sum + dot(a, b, 0, 0, terms));
            combine(alpha, sum, beta, c, part);
        }
        Part::Upper | Part::HermitianUpper => {
            multiply_part(alpha, b.transpose(), a.transpose(), beta, c.transpose(), part.transpose());
        }
        Part::Lower | Part::HermitianLower => {
            let (half, (a1, a2), (b1, b2)) = (n / 2, a.split_rows(n / 2), b.split_columns(n / 2));
            let square = || multiply(alpha, a2, b1, beta, c.block(half..n, 0..half));
            let triangles = || {
                multiply_part(alpha, a1, b1, beta, c.block(0..half, 0..half), part);
                multiply_part(alpha, a2, b2, beta, c.block(half..n, half..n), part);
            };
            if n > TASK_SIDE {
                rayon::join(square, triangles);
            } else {
                square();
                triangles();
            }
        }
    }
}

fn multiply_by_loops<T: Scalar>(alpha: T, a: Matrix<T>, b: Matrix<T>, beta: T, c: Matrix<T>, part: Part) {
    combine(alpha, |i, j| dot(a, b, i, j, 0..a.columns()), beta, c, part);
}

/// Some `terms` of entry (i, j) of A B.
#[inline]
fn dot<T: Scalar>(a: Matrix<T>, b: Matrix<T>, i: usize, j: usize, terms: Range<usize>) -> T {
    terms.fold(T::zero(), |sum, k| sum + a.get(i, k) * b.get(k, j))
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

/// Runs `task` on the left and on the right half of `a`.
pub fn in_parallel_halves<T: Scalar>(a: Matrix<T>, task: impl Fn(Matrix<T>) + Sync) {
    let (left, right) = a.split_columns(a.columns() / 2);
    rayon::join(|| task(left), || task(right));
}
