//! LAPACK's answer.

use magma_core::c64;
use magma_macros::precisions;
use magma_tests::dense::Dense;

use crate::harness::outcome::{Determinant, Factored};

/// By `getrf2`, because OpenBLAS replaces `getrf` with one that mishandles subnormal pivots.
#[precisions(dispatch)]
pub fn getrf<T>(a: &Dense) -> Factored {
    let (m, n) = (a.rows(), a.columns());
    let (mut entries, mut pivots, mut info) = (a.to_vec::<T>(), vec![0; m.min(n)], 0);
    // SAFETY: the slices hold an m × n matrix and its pivots.
    unsafe { lapack::__p__getrf2(m as i32, n as i32, &mut entries, m.max(1) as i32, &mut pivots, &mut info) };
    Factored { factors: Dense::from_slice(&entries, m, n), pivots, info, ..Factored::default() }
}

/// The determinant, and the sum of the magnitudes of the logarithm's terms, which bounds its rounding error.
pub fn determinant(lu: &Factored) -> (Determinant, f64) {
    let (mut sign, mut logarithm, mut magnitude) = (c64::ONE, 0.0, 0.0);
    for (step, &row) in lu.pivots.iter().enumerate() {
        let pivot = lu.factors[(step, step)];
        sign *= pivot.unscale(pivot.norm()) * if row as usize == step + 1 { 1.0 } else { -1.0 };
        logarithm += pivot.norm().ln();
        magnitude += pivot.norm().ln().abs();
    }
    (Determinant { sign, logarithm }, magnitude)
}
