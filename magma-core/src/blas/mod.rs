//! The BLAS that the factorizations are built on.

mod trsm;

pub(crate) use trsm::substitute;

use crate::{backend::Op, matrix::View, program::Program};

/// C -= A B, by one gemm per matrix if it has at least the work of a cube of side `streams_from`.
pub(crate) fn subtract_product(program: &mut Program, a: View, b: View, c: View, streams_from: usize) {
    let streamed = c.rows as f64 * c.columns as f64 * a.columns as f64 >= (streams_from as f64).powi(3);
    program.push(Op::SubtractProduct { a, b, c, streamed });
}
