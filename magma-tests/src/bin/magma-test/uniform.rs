//! What the matrices of a mixed batch would take in uniform batches.

use anyhow::{Context, Result};
use itertools::Itertools;
use magma_core::{Queue, plan::Problem};
use magma_tests::{
    bench::{self, Pool, Timer},
    case::Case,
};

use crate::call::default_batch;

/// It is odd, so that the orders that are timed lie anywhere among those at which plans change.
const STEP: usize = 7;

/// The uniform batches to time, by rising order: none unless `case` is a mixed factorization.
pub fn samples(queue: &Queue, case: &Case) -> Vec<Case> {
    if !case.mixed || case.factorization().is_none() {
        return Vec::new();
    }
    let uniform = |n| {
        let single = case.of_order(n);
        Case { problem: Problem { batch: default_batch(queue, n, n), ..single.problem }, ..single }
    };
    (1..case.problem.n).step_by(STEP).chain([case.problem.n]).map(uniform).collect()
}

/// The sum of the times per matrix, in ms, interpolated between the [`samples`] if there are any.
pub fn total_ms(queue: &Queue, timer: &Timer, case: &Case) -> Result<Option<f64>> {
    let time = |sample: &Case| {
        let pool = Pool::random(queue, sample)?;
        let mut bench = bench::new(queue, sample, &pool)?;
        let ms = timer.median(queue, &mut *bench, f64::INFINITY)?.ms;
        bench.check(queue)?.require_small()?;
        anyhow::Ok((sample.problem.n, ms / sample.problem.batch as f64))
    };
    let samples = samples(queue, case);
    let points: Vec<_> = samples.iter().map(|sample| time(sample).with_context(|| sample.to_string())).try_collect()?;
    Ok((!points.is_empty()).then(|| case.orders().map(|n| interpolate(&points, n)).sum()))
}

/// `points` rise, and span `n`.
fn interpolate(points: &[(usize, f64)], n: usize) -> f64 {
    match points[..=points.partition_point(|&(order, _)| order < n)] {
        [.., (low, low_ms), (high, high_ms)] => low_ms + (high_ms - low_ms) * (n - low) as f64 / (high - low) as f64,
        _ => points[0].1,
    }
}

#[test]
fn orders_between_samples_are_interpolated() {
    let points = [(1, 2.0), (5, 4.0), (6, 10.0)];
    assert_eq!([1, 2, 5, 6].map(|n| interpolate(&points, n)), [2.0, 2.5, 4.0, 10.0]);
}
