//! LAPACK's answer.

use magma_core::Uplo;
use magma_macros::precisions;
use magma_tests::dense::Dense;

use crate::harness::outcome::Factored;

/// By `potrf2`, because OpenBLAS replaces `potrf` with one that lets NaN pass.
#[precisions(dispatch)]
pub fn potrf<T>(uplo: Uplo, a: &Dense) -> Factored {
    let (n, letter) = (a.rows(), if uplo == Uplo::Lower { b'L' } else { b'U' });
    let (mut entries, mut info) = (a.to_vec::<T>(), 0);
    // SAFETY: the slice holds a matrix of order n.
    unsafe { lapack::__p__potrf2(letter, n as i32, &mut entries, n.max(1) as i32, &mut info) };
    Factored { factors: Dense::from_slice(&entries, n, n), info, ..Factored::default() }
}
