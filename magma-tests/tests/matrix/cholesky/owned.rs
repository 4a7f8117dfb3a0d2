//! The owning layer: it leaves its inputs alone, keeps their order, and answers a matrix that fails with NaN.

use anyhow::{Result, bail, ensure};
use magma_core::{
    Batch, Error, Queue, Scalar, Uplo, c64,
    plan::{Problem, Routine::Potrf},
};
use magma_macros::precisions;
use magma_tests::{dense::is_within, residual::hermitian};
use num_traits::ToPrimitive;

use super::verdict;
use crate::harness::{
    outcome::gather,
    owned::{on_batch, trials},
    plans::{blocked, chunked, warp},
    setting::{Need, lacks, queue},
    storage::{Stored, read_batch},
    sweep::Sweep,
    trial::{Trial, check_each, run_all},
    verdict::all_nan,
};

fn factor_and_use<T: Scalar>(queue: &Queue, trial: &Trial) -> Result<()> {
    let (Problem { n, rhs, batch, precision, .. }, uplo) = (trial.problem, trial.flags.uplo);
    on_batch::<T>(queue, trial, |a, specimens| {
        let cholesky = a.cholesky(queue, uplo)?;
        let info = cholesky.info().to_vec(queue)?;
        let factored = gather(read_batch(queue, cholesky.factors())?, &[], &[], &info);
        let mut b = Stored::new(queue, trial.x, [n, rhs, batch], specimens.iter().map(|specimen| &specimen.b))?;
        cholesky.solve(queue, b.view_mut())?;
        let (x, inverses) = (b.read()?, cholesky.inverse(queue)?);
        let orders = [cholesky.factors(), &inverses].map(|result| result.layout().order);
        ensure!(orders == [trial.a.order; 2], "the order changed");
        let (inverses, logarithms) = (read_batch(queue, &inverses)?, cholesky.logdet(queue)?.to_vec(queue)?);
        check_each(specimens, |k, specimen| {
            let (factor, logarithm) = (&factored[k].factors, logarithms[k].to_f64().unwrap());
            verdict::factorization(specimen, &factored[k], uplo, precision)?;
            let other = factor.map_indexed(|i, j, entry| if is_within(Some(uplo), i, j) { c64::ZERO } else { entry });
            ensure!(other.norm_1() == 0.0, "the factor's other triangle is not zero");
            if info[k] != 0 {
                ensure!(logarithm.is_nan(), "the logarithm for a matrix that failed is {logarithm}");
                return all_nan(&x[k]).and_then(|()| all_nan(&inverses[k]));
            }
            verdict::solution(specimen, &x[k], precision)?;
            ensure!(inverses[k] == hermitian(&inverses[k], uplo), "the inverse is not Hermitian");
            verdict::inverse(specimen, &inverses[k], uplo, precision)?;
            verdict::logarithm(logarithm, factor, precision)
        })?;
        match (cholesky.check(queue), info.iter().position(|&info| info != 0)) {
            (Err(Error::NotPositiveDefinite { matrix, .. }), Some(k)) if matrix == k => Ok(()),
            (result, first) => bail!("`check` gives {result:?}, but the first matrix that failed is {first:?}"),
        }
    })
}

#[precisions]
#[test]
fn owned_cholesky<T: Scalar>() {
    if lacks(Need::Kernels(T::PRECISION)) {
        return;
    }
    let row = |plan| Sweep::new(plan, &[]);
    let rows = [
        ((13, 13), row(warp(4))),
        ((35, 35), row(chunked(16, 16, 2, true))),
        ((35, 35), row(chunked(16, 16, 2, true)).upper().row_major()),
        ((35, 35), row(blocked(16, 8))),
        ((35, 35), row(blocked(16, 8)).upper()),
    ];
    let problem = Problem { rhs: 2, ..Problem::square(Potrf, T::PRECISION, 0, 0) };
    run_all(&trials(problem, &rows), factor_and_use::<T>);
}

#[test]
fn one_factor_serves_a_batch_and_one_that_failed_spoils_all_of_it() -> Result<()> {
    let queue = queue();
    let solve = |a: &[f64]| {
        let cholesky = Batch::from_slice(&queue, a, 2, 2, 1)?.cholesky(&queue, Uplo::Lower)?;
        let mut b = Batch::from_slice(&queue, &[6.0, 4.0, 4.0, 2.0, 2.0, 2.0], 2, 1, 3)?;
        cholesky.solve(&queue, b.as_mut())?;
        b.to_vec(&queue)
    };
    assert_eq!(solve(&[4.0, 2.0, 2.0, 2.0])?, [1.0, 1.0, 1.0, 0.0, 0.0, 1.0]);
    assert!(solve(&[4.0, 2.0, 2.0, 1.0])?.iter().all(|x| x.is_nan()));
    Ok(())
}
