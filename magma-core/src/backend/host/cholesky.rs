//! Cholesky of one matrix.

use magma_kernels::Diagonal;
use num_traits::{Float, Zero};

use super::{
    arithmetic::scale,
    blas::{self, Triangle},
    matrix::Matrix,
    openblas,
};
use crate::{Scalar, backend::Part, scalar::from_real};

/// The largest order that goes to plain loops. LAPACK makes two BLAS calls per column.
const LOOP_ORDER: usize = 32;
/// The largest order that goes to LAPACK, and so to one thread.
const LAPACK_ORDER: usize = 256;

/// `potrf` of the lower triangle. It stops at the first column whose pivot is not positive, and returns that.
pub fn factor<T: Scalar>(a: Matrix<T>) -> Option<usize> {
    match a.rows() {
        0..=LOOP_ORDER => factor_by_columns(a),
        n if n <= LAPACK_ORDER => openblas::potrf2(a),
        _ => factor_by_halves(a),
    }
}

/// The recursion of `potrf2`, with parallel updates.
fn factor_by_halves<T: Scalar>(a: Matrix<T>) -> Option<usize> {
    let (half, n) = (a.rows() / 2, a.rows());
    let (l11, l21, a22) = (a.block(0..half, 0..half), a.block(half..n, 0..half), a.block(half..n, half..n));
    factor(l11).or_else(|| {
        blas::solve(l11.conjugated(), Triangle::Lower, Diagonal::Stored, l21.transpose());
        blas::multiply_part(-T::one(), l21, l21.transpose().conjugated(), T::one(), a22, Part::HermitianLower);
        factor(a22).map(|column| half + column)
    })
}

fn factor_by_columns<T: Scalar>(a: Matrix<T>) -> Option<usize> {
    for j in 0..a.rows() {
        let reduced = |i| (0..j).fold(a.read(i, j), |rest, k| rest - a.read(i, k) * a.read(j, k).conj());
        let pivot = reduced(j).re();
        if pivot <= Zero::zero() || Float::is_nan(pivot) {
            return Some(j);
        }
        // A square root is far from both ends of the range, so it has a reciprocal.
        let root = Float::sqrt(pivot);
        a.write(j, j, from_real(root));
        let reciprocal = from_real(Float::recip(root));
        (j + 1..a.rows()).for_each(|i| a.write(i, j, scale(reduced(i), reciprocal)));
    }
    None
}
