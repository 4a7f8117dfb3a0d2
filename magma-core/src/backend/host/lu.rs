//! LU of one matrix, and what is computed from its factors.

use magma_kernels::{Diagonal, Pivoting, Sweeps};
use num_traits::{Float, NumCast, ToPrimitive};

use super::{
    arithmetic::{divide, has_reciprocal, is_bounded, sign_and_logarithm},
    blas::{self, Triangle},
    matrix::Matrix,
    openblas,
};
use crate::Scalar;

/// The widest panel that goes to LAPACK, and so to one thread.
const LAPACK_COLUMNS: usize = 64;
/// The shortest panel that goes to LAPACK, whose several BLAS calls per column outweigh the work on a short one.
const LAPACK_ROWS: usize = 256;
/// The widest panel that goes to plain loops.
const LOOP_COLUMNS: usize = 8;
/// Columns of the identity that are solved together, from their first nonzero row.
const IDENTITY_COLUMNS: usize = 128;

/// `getrf` of the panel at (`first`, `first`) of a larger matrix, in which the pivots and the first zero pivot,
/// which is returned, are counted.
pub fn factor<T: Scalar>(a: Matrix<T>, pivots: Matrix<i32>, first: usize) -> Option<usize> {
    if a.is_empty() {
        None
    } else if a.columns() <= LOOP_COLUMNS {
        factor_by_columns(a, pivots, first)
    } else if suits_lapack(a) {
        let zero_pivot = openblas::getrf2(a, pivots);
        pivots.fill(|j, _| pivots.read(j, 0) + first as i32);
        zero_pivot.map(|column| first + column)
    } else {
        factor_by_halves(a, pivots, first)
    }
}

/// LAPACK's complex reciprocal is 0 for a pivot near overflow, and OpenBLAS's pivot search is unspecified on NaN.
fn suits_lapack<T: Scalar>(a: Matrix<T>) -> bool {
    let is_column_bounded = |column| (0..a.rows()).all(|row| is_bounded(a.read(row, column)));
    let is_tall_panel = a.rows() >= LAPACK_ROWS && a.columns() <= LAPACK_COLUMNS;
    is_tall_panel && a.is_column_major() && (0..a.columns()).all(is_column_bounded)
}

/// The recursion of `getrf2`, in either order and with parallel updates.
fn factor_by_halves<T: Scalar>(a: Matrix<T>, pivots: Matrix<i32>, first: usize) -> Option<usize> {
    let half = a.rows().min(a.columns() / 2);
    let ((left, right), (left_pivots, right_pivots)) = (a.split_columns(half), pivots.split_rows(half));
    let ((l11, l21), (u12, a22)) = (left.split_rows(half), right.split_rows(half));

    let zero_in_left = factor(left, left_pivots, first);
    blas::swap_rows(right, left_pivots, first, false);
    blas::solve(l11, Triangle::Lower, Diagonal::Unit, u12);
    blas::subtract_product(l21, u12, a22);
    let zero_in_right = factor(a22, right_pivots, first + half);
    blas::swap_rows(l21, right_pivots, first + half, false);
    zero_in_left.or(zero_in_right)
}

fn factor_by_columns<T: Scalar>(a: Matrix<T>, pivots: Matrix<i32>, first: usize) -> Option<usize> {
    let mut zero_pivot = None;
    for j in 0..pivots.rows() {
        let below = j + 1..a.rows();
        let size = |row| a.read(row, j).l1_norm();
        // A NaN is the largest, as on a GPU, so that it cannot hide below a zero pivot.
        let wins = |size: T::Real, best: T::Real| size > best || size.is_nan() && !best.is_nan();
        let larger = |best: (usize, T::Real), row| if wins(size(row), best.1) { (row, size(row)) } else { best };
        let (row, _) = below.clone().fold((j, size(j)), larger);
        pivots.write(j, 0, (first + row + 1) as i32);
        a.swap_rows(j, row);

        let pivot = a.read(j, j);
        if has_reciprocal(pivot) {
            let reciprocal = divide(T::one(), pivot);
            below.clone().for_each(|i| a.write(i, j, a.read(i, j) * reciprocal));
        } else if pivot.is_zero() {
            zero_pivot.get_or_insert(first + j);
        } else {
            below.clone().for_each(|i| a.write(i, j, divide(a.read(i, j), pivot)));
        }
        for column in j + 1..a.columns() {
            let u = a.read(j, column);
            below.clone().for_each(|i| a.write(i, column, a.read(i, column) - a.read(i, j) * u));
        }
    }
    zero_pivot
}

/// [`Op::Substitute`](crate::backend::Op::Substitute).
pub fn substitute<T: Scalar>(triangles: Matrix<T>, pivots: Option<Matrix<i32>>, x: Matrix<T>, sweeps: Sweeps) {
    let pivots_for = |when| pivots.filter(|_| sweeps.pivoting == when);
    if sweeps.identity {
        x.set_identity();
    }
    if let Some(pivots) = pivots_for(Pivoting::Before) {
        blas::swap_rows(x, pivots, 0, false);
    }
    match sweeps.lower {
        Some(diagonal) if sweeps.identity => invert_lower(triangles, diagonal, x),
        Some(diagonal) => blas::solve(triangles, Triangle::Lower, diagonal, x),
        None => {}
    }
    if let Some(diagonal) = sweeps.upper {
        let upper = if sweeps.adjoint { triangles.transpose().conjugated() } else { triangles };
        blas::solve(upper, Triangle::Upper, diagonal, x);
    }
    if let Some(pivots) = pivots_for(Pivoting::After) {
        blas::swap_rows(x, pivots, 0, true);
    }
}

/// The lower solve for an `x` that holds the identity, whose zeros above the diagonal stay zero.
fn invert_lower<T: Scalar>(t: Matrix<T>, diagonal: Diagonal, x: Matrix<T>) {
    if x.columns() <= IDENTITY_COLUMNS {
        return blas::solve(t, Triangle::Lower, diagonal, x);
    }
    let (half, n) = (x.columns() / 2, t.rows());
    let (left, corner) = (x.block(0..n, 0..half), x.block(half..n, half..x.columns()));
    rayon::join(|| invert_lower(t, diagonal, left), || invert_lower(t.block(half..n, half..n), diagonal, corner));
}

pub fn first_zero_pivot<T: Scalar>(factors: Matrix<T>) -> Option<usize> {
    (0..factors.rows()).find(|&j| factors.read(j, j).is_zero())
}

/// det / |det| and ln |det|. Without `pivots` the logarithm is that of L Lᴴ.
pub fn determinant<T: Scalar>(factors: Matrix<T>, pivots: Option<Matrix<i32>>) -> (T, T::Real) {
    if first_zero_pivot(factors).is_some() {
        return (T::zero(), Float::neg_infinity());
    }
    let power = if pivots.is_some() { 1.0 } else { 2.0 };
    // Summed in double precision, the logarithms lose nothing to their number or to cancellation.
    let (mut sign, mut logarithm) = (T::one(), 0.0);
    for j in 0..factors.rows() {
        let (unit, term) = sign_and_logarithm(factors.get(j, j));
        let swapped = pivots.is_some_and(|pivots| blas::pivot_row(pivots, j, 0, factors.rows()) != j);
        sign = sign * if swapped { -unit } else { unit };
        logarithm += power * term.to_f64().unwrap_or(f64::NAN);
    }
    // Rounding moves a product of complex signs off the unit circle.
    (sign_and_logarithm(sign).0, NumCast::from(logarithm).unwrap_or_else(Float::nan))
}
