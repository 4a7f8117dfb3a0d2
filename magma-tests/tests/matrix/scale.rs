//! What shows only in large batches and large matrices.

use anyhow::{Result, ensure};
use itertools::iproduct;
use magma_core::{
    self as magma, Batch, Info, Pivots, Scalar, Tau, Transpose, Uplo, c32, c64,
    plan::{Plan, Problem, Routine},
};
use magma_macros::precisions;
use magma_tests::{
    generate::{Generator, Hermitian, Kind},
    residual,
};

use crate::{
    harness::{
        call::{self, Call, Uniform},
        child::alone,
        meter::Meter,
        outcome::{Factored, Outcome},
        periodic::{PERIOD, matrices, on_many, period, repeated},
        plans::{blocked, lanes, warp},
        setting::{Need, lacks, queue},
        storage::read_batch,
        sweep::Sweep,
        trial::{Trial, check_each, run_all},
        verdict::below_threshold,
    },
    lu::verdict,
    qr,
};

fn of_every_kind<T: Scalar>(routine: Routine, n: usize, sweep: Option<Sweep>, count: usize) -> Result<()> {
    let problem = Problem::square(routine, T::PRECISION, n, PERIOD);
    let trial = sweep.map_or(Trial::new(problem), |sweep| sweep.trial(problem));
    on_many::<T>(&trial, &trial.specimens(), count)
}

fn composed() -> Option<Sweep> {
    Some(Sweep::new(Plan::Composed, &[]))
}

#[test]
fn a_batch_may_pass_65_535_matrices() -> Result<()> {
    of_every_kind::<f64>(Routine::Gesv, 4, Some(Sweep::new(warp(1), &[])), 66_000)?;
    of_every_kind::<f64>(Routine::Posv, 4, Some(Sweep::new(warp(1), &[])), 66_000)
}

#[test]
fn qr_and_the_blas_take_more_than_65_535_matrices() -> Result<()> {
    if lacks(Need::Hardware) {
        return Ok(());
    }
    for (routine, n) in iproduct!([Routine::Gels, Routine::Gemm, Routine::Geadd], [3, 9]) {
        of_every_kind::<f64>(routine, n, None, 66_000)?;
    }
    Ok(())
}

/// Past 115 MB the factors of a part lie in the unwritten half of the result.
#[test]
fn a_large_inverse_goes_part_by_part() -> Result<()> {
    if lacks(Need::Hardware) {
        return Ok(());
    }
    of_every_kind::<c64>(Routine::Inverse, 17, composed(), 50_025)?;
    of_every_kind::<c64>(Routine::Potri, 17, composed(), 20_025)
}

/// Not even one matrix of this order fits in the workspace.
#[test]
fn a_large_hermitian_inverse_goes_strip_by_strip() -> Result<()> {
    const N: usize = 1650;
    if lacks(Need::Hardware) {
        return Ok(());
    }
    let (q, a) = (&queue(), Generator::new(c64::PRECISION, 0).matrix(Kind::Hermitian(Hermitian::Dominant), N, N));
    let (mut batch, info) = (Batch::from_slice(q, a.entries(), N, N, 1)?, &mut Info::new(q, 1)?);
    let whole = read_batch(q, &batch.cholesky(q, Uplo::Upper)?.inverse(q)?)?.remove(0);
    magma::potrf(q, Uplo::Lower, batch.as_mut(), info)?;
    magma::potri(q, Uplo::Lower, batch.as_mut(), info)?;
    let half = read_batch(q, &batch)?.remove(0);
    ensure!((0..N).all(|j| half.column(j)[..j] == a.column(j)[..j]), "the other triangle changed");
    let judge = |x| below_threshold("I - X A", residual::inverse_estimate(&a, &x, c64::PRECISION));
    [whole, residual::hermitian(&half, Uplo::Lower)].into_iter().try_for_each(judge)
}

/// Past 40 MB the copies of A and B are made part by part.
#[test]
fn a_large_least_squares_problem_goes_part_by_part() -> Result<()> {
    if lacks(Need::Hardware) {
        return Ok(());
    }
    let problem = Problem { m: 40, rhs: 3, ..Problem::square(Routine::Gels, c64::PRECISION, 13, PERIOD) };
    let trial = Sweep::new(Plan::Composed, &[]).step(Routine::Geqrf, lanes(8, 4, 4, 4)).trial(problem);
    let (q, specimens, times) = (&trial.planned(&queue())?, trial.specimens(), 401);
    let a = repeated::<c64>(q, specimens.iter().map(|specimen| &specimen.a), times)?;
    let solution = a.least_squares(q, repeated(q, specimens.iter().map(|specimen| &specimen.b), times)?.as_ref())?;
    let (x, info) = (matrices(q, &solution.matrices, times)?, period(q, solution.info.buffer(), times)?);
    check_each(&specimens, |k, specimen| qr::verdict::solution(specimen, &x[k], info[k], c64::PRECISION))
}

#[test]
fn a_million_and_a_half_matrices_of_order_20() -> Result<()> {
    if lacks(Need::RealGpu) {
        return Ok(());
    }
    of_every_kind::<f64>(Routine::Gesv, 20, None, 1_500_000)?;
    of_every_kind::<f64>(Routine::Posv, 20, None, 1_500_000)?;
    of_every_kind::<f64>(Routine::Gels, 20, None, 1_500_000)?;
    of_every_kind::<f32>(Routine::Inverse, 20, Some(Sweep::new(warp(32), &[])), 1_500_000)
}

/// Needs 20 GB on the GPU.
#[test]
fn a_batch_may_pass_two_to_the_31_elements() -> Result<()> {
    if lacks(Need::RealGpu) {
        return Ok(());
    }
    let count = |n: usize| (1 << 31) / (n * n) + 1000;
    of_every_kind::<f32>(Routine::Gesv, 16, None, count(16))?;
    for (routine, n) in iproduct!([Routine::Posv, Routine::Gels, Routine::Geadd], [16, 48]) {
        of_every_kind::<f32>(routine, n, None, count(n))?;
    }
    of_every_kind::<f32>(Routine::Inverse, 70, composed(), count(70))?;
    // cuBLAS may sum in another order from one part of a batch to the next, so these matrices are exact.
    let sweep = Sweep::new(Plan::Composed, &[]).step(Routine::Getrf, blocked(32, 16));
    let trial = sweep.trial(Problem::square(Routine::Gesv, f32::PRECISION, 70, PERIOD));
    on_many::<f32>(&trial, &trial.specimens_of(0, [Kind::ExactTies; PERIOD]), count(70))
}

#[precisions]
#[test]
fn solves_with_2000_right_hand_sides<T: Scalar>() {
    if lacks(Need::RealGpu) {
        return;
    }
    let routines = [Routine::Getrs, Routine::Potrs, Routine::Unmqr, Routine::Gels, Routine::Trsm];
    let problem = |(routine, n)| Problem { rhs: 2000, ..Problem::square(routine, T::PRECISION, n, 3) };
    run_all(&Vec::from_iter(iproduct!(routines, [8, 100, 300]).map(problem).map(Trial::new)), call::and_check::<T>);
}

#[test]
fn a_matrix_of_order_2000_may_be_all_nan() -> Result<()> {
    if lacks(Need::RealGpu) {
        return Ok(());
    }
    let (queue, trial) = (queue(), Trial::new(Problem::square(Routine::Gesv, f64::PRECISION, 2000, 2)));
    let specimens = trial.specimens_of(0, [Kind::AllNan, Kind::Random]);
    let mut call = Uniform::<f64>::on(&queue, &trial, specimens.clone(), Vec::new())?;
    call.enqueue()?;
    let Outcome { factored, x, info, .. } = call.outcome()?;
    factored.iter().try_for_each(|Factored { pivots, .. }| verdict::pivots_in_range(pivots, 2000))?;
    ensure!(info == [0, 0], "`info` is {info:?}");
    check_each(&specimens, |k, specimen| verdict::solution(specimen, trial.flags.transpose, &x[k], f64::PRECISION))
}

#[test]
fn workspace_stays_under_a_tenth_of_the_data_plus_64_mb() {
    if lacks(Need::RealGpu) {
        return;
    }
    alone(|| {
        // A fused kernel, a block per matrix and the blocked algorithm, each on a gigabyte. Then one matrix.
        for (n, count) in
            [8, 128, 1024, 4096].map(|n| (n, (1 << 27) / (n * n))).into_iter().chain([(3001, 1), (11_000, 1)])
        {
            let queue = queue();
            let (meter, data) = (Meter::new(&queue), n * n * count * size_of::<c32>());
            let zeros = |columns| Batch::<c32>::zeros(&queue, n, columns, count).unwrap();
            let (mut a, mut b, mut x) = (zeros(n), zeros(1), zeros(n));
            let (mut pivots, mut info) = (Pivots::new(&queue, n, n, count).unwrap(), Info::new(&queue, count).unwrap());
            let (mut tau, lower) = (Tau::new(&queue, n, count).unwrap(), Uplo::Lower);
            let results = data + count * size_of::<i32>();
            let peaks = [
                meter.peak_of(|| drop(a.inverse(&queue).unwrap())).checked_sub(results).expect("the result counts"),
                meter.peak_of(|| magma::gesv(&queue, a.as_mut(), &mut pivots, b.as_mut(), &mut info).unwrap()),
                meter.peak_of(|| magma::getri(&queue, a.as_ref(), &pivots, x.as_mut(), &mut info).unwrap()),
                meter.peak_of(|| magma::invert(&queue, a.as_mut(), x.as_mut(), None, &mut info).unwrap()),
                meter.peak_of(|| magma::posv(&queue, lower, a.as_mut(), b.as_mut(), &mut info).unwrap()),
                meter.peak_of(|| magma::potri(&queue, lower, a.as_mut(), &mut info).unwrap()),
                meter.peak_of(|| {
                    magma::gels(&queue, Transpose::No, a.as_mut(), &mut tau, b.as_mut(), &mut info).unwrap()
                }),
                meter.peak_of(|| magma::ungqr(&queue, a.as_mut(), &tau).unwrap()),
                meter.peak_of(|| drop(a.least_squares(&queue, b.as_ref()).unwrap()))
                    - data / n
                    - if count == 1 { data } else { 0 },
            ];
            assert!(peaks.iter().all(|&peak| peak < data / 10 + 64_000_000), "n = {n}: {peaks:?} bytes beside {data}");
        }
        for (m, n) in [(131_072, 512), (1 << 20, 64), (512, 131_072)] {
            let (queue, data) = (queue(), m * n * size_of::<c32>());
            let (meter, mut a) = (Meter::new(&queue), Batch::<c32>::zeros(&queue, m, n, 1).unwrap());
            let (mut pivots, mut info) = (Pivots::new(&queue, m, n, 1).unwrap(), Info::new(&queue, 1).unwrap());
            let mut tau = Tau::new(&queue, m.min(n), 1).unwrap();
            let peaks = [
                meter.peak_of(|| magma::getrf(&queue, a.as_mut(), &mut pivots, &mut info).unwrap()),
                meter.peak_of(|| magma::geqrf(&queue, a.as_mut(), &mut tau).unwrap()),
            ];
            assert!(
                peaks.iter().all(|&peak| peak < data / 10 + 64_000_000),
                "{m} × {n}: {peaks:?} bytes beside {data}"
            );
        }
    });
}

#[test]
fn a_batch_that_is_staged_in_parts_comes_back_whole() -> Result<()> {
    let (queue, count) = (queue(), 1_500_007);
    let entries = Vec::from_iter((0..3 * count).map(|place| place as f64));
    ensure!(Batch::from_slice(&queue, &entries, 3, 1, count)?.to_vec(&queue)? == entries);
    Ok(())
}
