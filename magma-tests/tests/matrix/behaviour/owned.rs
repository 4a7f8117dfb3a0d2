//! Every call of the owning layer for Cholesky, QR and products, on matrices whose results are known.

use anyhow::Result;
use magma_core::{Batch, Error, Info, Pivots, Queue, Uplo, getrf, potrf};

use crate::harness::setting::queue;

/// A = 4 and B = 8.
pub fn inputs(q: &Queue) -> magma_core::Result<[Batch<f64>; 2]> {
    Ok([Batch::from_slice(q, &[4.0], 1, 1, 1)?, Batch::from_slice(q, &[8.0], 1, 1, 1)?])
}

/// Enqueues them all, and returns each result with the value that it must have.
pub fn use_all(q: &Queue, [a, b]: &[Batch<f64>; 2]) -> magma_core::Result<Vec<(Batch<f64>, f64)>> {
    let (cholesky, qr) = (a.cholesky(q, Uplo::Lower)?, a.qr(q)?);
    let [mut first, mut second] = [a.multiply(q, b.as_ref())?, a.multiply(q, b.as_ref())?];
    cholesky.logdet(q)?;
    cholesky.solve(q, first.as_mut())?;
    qr.solve(q, second.as_mut())?;
    let (inverse, x) = (cholesky.inverse(q)?, a.least_squares(q, b.as_ref())?.matrices);
    Ok(vec![(first, 8.0), (second, 8.0), (inverse, 0.25), (x, 2.0), (qr.q(q)?, 1.0), (qr.r(q)?, 4.0)])
}

#[test]
fn factorizations_pass_to_another_queue() -> Result<()> {
    let (first, second) = (&queue(), &queue());
    let ([a, _], [_, mut b]) = (inputs(first)?, inputs(second)?);
    let (mut cholesky, mut qr) = (a.cholesky(first, Uplo::Lower)?, a.qr(first)?);
    cholesky.hand_over(second)?;
    qr.hand_over(second)?;
    cholesky.solve(second, b.as_mut())?;
    qr.solve(second, b.as_mut())?;
    cholesky.check(second)?;
    assert_eq!(b.to_vec(second)?, [0.5]);
    Ok(())
}

#[test]
fn info_words_the_failure_of_the_routine_that_wrote_it_last() -> Result<()> {
    let q = &queue();
    let (a, mut info) = (|| Batch::from_slice(q, &[1.0, 0.0], 1, 1, 2), Info::new(q, 2)?);
    potrf(q, Uplo::Lower, a()?.as_mut(), &mut info)?;
    assert!(matches!(info.check(q), Err(Error::NotPositiveDefinite { matrix: 1, column: 0 })));
    getrf(q, a()?.as_mut(), &mut Pivots::new(q, 1, 1, 2)?, &mut info)?;
    assert!(matches!(info.check(q), Err(Error::Singular { matrix: 1, column: 0 })));
    Ok(())
}
