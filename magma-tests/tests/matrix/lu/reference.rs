//! LAPACK's answer.

use magma_core::c64;
use magma_macros::precisions;
use magma_tests::dense::Dense;

/// What `getrf` makes of one matrix.
pub struct Factored {
    pub factors: Dense,
    pub pivots: Vec<i32>,
    pub info: i32,
}

/// By `getrf2`, because OpenBLAS replaces `getrf` with one that mishandles subnormal pivots.
#[precisions(dispatch)]
pub fn getrf<T>(a: &Dense) -> Factored {
    let (m, n) = (a.rows(), a.columns());
    let (mut entries, mut pivots, mut info) = (a.to_vec::<T>(), vec![0; m.min(n)], 0);
    // SAFETY: the slices hold an m × n matrix and its pivots.
    unsafe { lapack::__p__getrf2(m as i32, n as i32, &mut entries, m.max(1) as i32, &mut pivots, &mut info) };
    Factored { factors: Dense::from_slice(&entries, m, n), pivots, info }
}

/// det A = `sign` × exp(`logarithm`).
#[derive(Clone, Copy, Debug)]
pub struct Determinant {
    pub sign: c64,
    pub logarithm: f64,
}

impl Factored {
    /// The determinant, and the sum of the magnitudes of the logarithm's terms, which bounds its rounding error.
    pub fn determinant(&self) -> (Determinant, f64) {
        let (mut sign, mut logarithm, mut magnitude) = (c64::ONE, 0.0, 0.0);
        for (step, &row) in self.pivots.iter().enumerate() {
            let pivot = self.factors[(step, step)];
            sign *= pivot.unscale(pivot.norm()) * if row as usize == step + 1 { 1.0 } else { -1.0 };
            logarithm += pivot.norm().ln();
            magnitude += pivot.norm().ln().abs();
        }
        (Determinant { sign, logarithm }, magnitude)
    }
}
