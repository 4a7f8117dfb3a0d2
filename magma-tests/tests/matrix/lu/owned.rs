//! The owning layer: it leaves its inputs alone, keeps their order, and answers a singular matrix with NaN.

use anyhow::{Result, bail, ensure};
use magma_core::{
    Batch, Error, Queue, Scalar, c64,
    plan::{Plan, Problem, Routine::*},
};
use magma_macros::precisions;
use magma_tests::{dense::Dense, residual};
use rand::{Rng, SeedableRng, rngs::SmallRng};

use super::verdict;
use crate::harness::{
    outcome::{Outcome, gather, read_determinants},
    owned::{on_batch, trials},
    plans::{blocked, bordered, tiled, warp},
    setting::{Need, lacks, queue},
    storage::{Stored, read_batch},
    sweep::Sweep,
    trial::{Trial, check_each, run_all},
    verdict::all_nan,
};

fn factor_and_use<T: Scalar>(queue: &Queue, trial: &Trial) -> Result<()> {
    let Problem { n, rhs, batch, precision, .. } = trial.problem;
    on_batch::<T>(queue, trial, |a, specimens| {
        let lu = a.lu(queue)?;
        let info = lu.info().to_vec(queue)?;
        let factored = gather(read_batch(queue, lu.factors())?, &lu.pivots().to_vec(queue)?, &[], &info);
        let mut b = Stored::new(queue, trial.x, [n, rhs, batch], specimens.iter().map(|specimen| &specimen.b))?;
        lu.solve_with(queue, trial.flags.transpose, b.view_mut())?;
        let (x, inverses) = (b.read()?, lu.inverse(queue)?);
        ensure!(
            [lu.factors(), &inverses].iter().all(|result| result.layout().order == trial.a.order),
            "the order changed"
        );
        let (inverses, determinants) = (read_batch(queue, &inverses)?, read_determinants(queue, &lu.logdet(queue)?)?);
        check_each(specimens, |k, specimen| {
            verdict::factorization(specimen, &factored[k], precision)?;
            verdict::inverse(specimen, &inverses[k], info[k], precision)?;
            verdict::determinant(determinants[k], &factored[k], 1.0, precision)?;
            if info[k] == 0 {
                verdict::solution(specimen, trial.flags.transpose, &x[k], precision)
            } else {
                all_nan(&x[k])
            }
        })?;
        match (lu.check(queue), info.iter().position(|&info| info != 0)) {
            (Err(Error::Singular { matrix, column }), Some(k)) if (matrix, column + 1) == (k, info[k] as usize) => {
                Ok(())
            }
            (result, first) => bail!("`check` gives {result:?}, but the first singular matrix is {first:?}"),
        }
    })
}

fn invert<T: Scalar>(queue: &Queue, trial: &Trial) -> Result<()> {
    on_batch::<T>(queue, trial, |a, specimens| {
        let (plain, (inverse, determinants)) = (a.inverse(queue)?, a.inverse_with_logdet(queue)?);
        for (inverse, determinants) in [(plain, Vec::new()), (inverse, read_determinants(queue, &determinants)?)] {
            ensure!(inverse.matrices.layout().order == trial.a.order, "the order changed");
            let (x, info) = (read_batch(queue, &inverse.matrices)?, inverse.info.to_vec(queue)?);
            let outcome = Outcome { x, info, determinants, ..Outcome::default() };
            check_each(specimens, |k, specimen| trial.family().check(trial, specimen, None, &outcome, k))?;
        }
        Ok(())
    })
}

#[precisions]
#[test]
fn owned_lu<T: Scalar>() {
    if lacks(Need::Kernels(T::PRECISION)) {
        return;
    }
    let row = |n, plan| ((n, n), Sweep::new(plan, &[]));
    let rows = [
        row(3, warp(1)),
        row(35, tiled(16, 1)),
        row(35, bordered(16, 1, true)),
        row(20, Plan::Unblocked),
        row(35, blocked(16, 8)),
        ((35, 35), Sweep::new(blocked(16, 8), &[]).row_major().conjugated()),
    ];
    let problem = Problem { rhs: 2, ..Problem::square(Getrf, T::PRECISION, 0, 0) };
    run_all(&trials(problem, &rows), factor_and_use::<T>);
}

#[precisions]
#[test]
fn owned_inverse<T: Scalar>() {
    if lacks(Need::Kernels(T::PRECISION)) {
        return;
    }
    let composed = Sweep::new(Plan::Composed, &[]);
    let rows = [
        ((3, 3), Sweep::new(warp(1), &[])),
        ((10, 10), Sweep::new(warp(4), &[]).row_major()),
        ((35, 35), composed.clone()),
        ((35, 35), composed.step(Getrf, blocked(16, 8)).row_major()),
    ];
    run_all(&trials(Problem::square(Inverse, T::PRECISION, 0, 0), &rows), invert::<T>);
}

#[test]
fn one_factorization_serves_a_batch_and_a_singular_one_spoils_all_of_it() -> Result<()> {
    let queue = queue();
    let solve = |a: &[f64]| {
        let lu = Batch::from_slice(&queue, a, 2, 2, 1)?.lu(&queue)?;
        let mut b = Batch::from_slice(&queue, &[4.0, 6.0, 1.0, 2.0, 3.0, 4.0], 2, 1, 3)?;
        lu.solve(&queue, b.as_mut())?;
        b.to_vec(&queue)
    };
    assert_eq!(solve(&[1.0, 2.0, 3.0, 4.0])?, [1.0, 1.0, 1.0, 0.0, 0.0, 1.0]);
    assert!(solve(&[1.0, 2.0, 2.0, 4.0])?.iter().all(|x| x.is_nan()));
    Ok(())
}

/// Not even one matrix of this order fits in the workspace, so it is inverted in the result.
#[test]
fn a_large_inverse_is_made_in_place() -> Result<()> {
    const N: usize = 1601;
    if lacks(Need::Hardware) {
        return Ok(());
    }
    let (queue, mut random) = (queue(), SmallRng::seed_from_u64(0));
    let a = Dense::from_fn(N, N, |_, _| c64::new(random.random(), random.random()) - c64::new(0.5, 0.5));
    let singular = vec![c64::ONE; N * N];
    let entries = [a.entries(), &singular].concat();
    // Read in row-major order, the same entries are the transposes, whose inverses lie in memory in the same way.
    for batch in [Batch::from_slice(&queue, &entries, N, N, 2)?, Batch::from_row_major(&queue, &entries, N, N, 2)?] {
        let inverse = batch.inverse(&queue)?;
        let (x, layout) = (inverse.matrices.to_vec(&queue)?, batch.layout());
        let [a, healthy] = [&entries, &x].map(|all| Dense::from_layout(all, layout, 0));
        let ratio = residual::inverse_estimate(&a, &healthy, c64::PRECISION);
        ensure!(ratio < residual::THRESHOLD, "the ratio of X A - I is {ratio:e} in {:?} order", layout.order);
        assert_eq!(inverse.info.to_vec(&queue)?, [0, 2]);
        assert!(x[N * N..].iter().all(|entry| entry.is_nan()));
    }
    Ok(())
}
