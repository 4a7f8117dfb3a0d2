//! LAPACK's answer.

use magma_macros::precisions;
use magma_tests::dense::{Dense, widen};

use crate::harness::outcome::Factored;

/// By `geqr2`, a reflector at a time.
#[precisions(dispatch)]
pub fn geqrf<T>(a: &Dense) -> Factored {
    let (m, n) = (a.rows(), a.columns());
    let (mut entries, mut tau, mut work) = (a.to_vec::<T>(), vec![T::default(); m.min(n)], vec![T::default(); n]);
    // SAFETY: the slices hold an m × n matrix, its `tau` and a row.
    unsafe { lapack::__p__geqr2(m as i32, n as i32, &mut entries, m.max(1) as i32, &mut tau, &mut work, &mut 0) };
    let tau = tau.into_iter().map(widen).collect();
    Factored { factors: Dense::from_slice(&entries, m, n), tau, ..Factored::default() }
}
