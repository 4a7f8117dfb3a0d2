//! Writing part of one matrix, entry by entry.

use super::{arithmetic::scale, matrix::Matrix};
use crate::{Scalar, backend::Part, scalar::from_real};

/// Sets each entry in `part` to `entry(row, column)`, in the order of memory.
#[inline]
pub fn fill<T: Scalar>(to: Matrix<T>, part: Part, entry: impl Fn(usize, usize) -> T) {
    let by_columns = to.is_column_major();
    let (to, part) = if by_columns { (to, part) } else { (to.transpose(), part.transpose()) };
    for j in 0..to.columns() {
        let rows = match part {
            Part::All => 0..to.rows(),
            Part::Lower | Part::HermitianLower => j..to.rows(),
            Part::Upper | Part::HermitianUpper => 0..to.rows().min(j + 1),
        };
        rows.for_each(|i| to.write(i, j, if by_columns { entry(i, j) } else { entry(j, i) }));
    }
    make_diagonal_real(to, part);
}

/// `to` = α `term` + β `to`, in `part`. A factor of 0 keeps its operand from being read.
#[inline]
pub fn combine<T: Scalar>(alpha: T, term: impl Fn(usize, usize) -> T, beta: T, to: Matrix<T>, part: Part) {
    match (alpha.is_zero(), beta.is_zero()) {
        (true, true) => fill(to, part, |_, _| T::zero()),
        (false, true) => fill(to, part, |i, j| scale(term(i, j), alpha)),
        (true, false) => fill(to, part, |i, j| scale(to.read(i, j), beta)),
        (false, false) => fill(to, part, |i, j| scale(term(i, j), alpha) + scale(to.read(i, j), beta)),
    }
}

/// A Hermitian part goes with real factors, which keep the parts of a number apart, so this can come last.
fn make_diagonal_real<T: Scalar>(a: Matrix<T>, part: Part) {
    if T::PRECISION.is_complex() && part.is_hermitian() {
        (0..a.rows().min(a.columns())).for_each(|j| a.write(j, j, from_real(a.read(j, j).re())));
    }
}
