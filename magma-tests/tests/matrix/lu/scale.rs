//! What shows only in large batches and large matrices.
//!
//! A large batch repeats a few matrices. Their first results are judged as usual, and the rest must equal those.

use anyhow::{Result, ensure};
use bytemuck::{Pod, cast_slice};
use magma_core::{
    Batch, Buffer, Info, Layout, Pivots, Queue, Scalar, c32, c64, gesv,
    plan::{Plan, Problem, Routine},
};
use magma_macros::precisions;
use magma_tests::{dense::Dense, generate::Kind};

use super::verdict;
use crate::harness::{
    call::{self, Call},
    child::alone,
    meter::Meter,
    outcome::{Factored, Outcome, gather, read_determinants},
    plans::{blocked, warp},
    setting::{Need, lacks, queue},
    storage::unpack,
    sweep::Sweep,
    trial::{Specimen, Trial, check_each, run_all},
};

/// Every kind of matrix and one more. It is odd, so an index that wraps at a power of two lands on another matrix.
const PERIOD: usize = Kind::ALL.len() + 1;

fn repeated<T: Scalar>(queue: &Queue, matrices: &[&Dense], times: usize) -> Result<Batch<T>> {
    let period = Vec::from_iter(matrices.iter().flat_map(|matrix| matrix.to_vec::<T>()));
    let (mut all, group) = (Buffer::zeros(queue, period.len() * times)?, times.isqrt());
    let piece = Buffer::from_slice(queue, &period.repeat(group))?;
    // The last piece overlaps the one before it.
    for start in (0..times).step_by(group) {
        all.copy_from(queue, start.min(times - group) * period.len(), &piece)?;
    }
    Ok(Batch::from_buffer(all, Layout::column_major(matrices[0].rows(), matrices[0].columns(), PERIOD * times))?)
}

/// The first of `times` periods, once the others are known to equal it.
fn period<T: Pod + PartialEq>(queue: &Queue, all: &Buffer<T>, times: usize) -> Result<Vec<T>> {
    let (len, group) = (all.len() / times, times.isqrt());
    let (mut first, mut piece) = (vec![T::zeroed(); len], vec![T::zeroed(); len * group]);
    all.read(queue, 0, &mut first)?;
    for start in (0..times).step_by(group).map(|start| start.min(times - group)) {
        all.read(queue, start * len, &mut piece)?;
        // The bits for NaN, and the values for zeros of either sign.
        let differs = |other: &[T]| cast_slice::<T, u8>(other) != cast_slice::<T, u8>(&first) && other != first;
        let stray = piece.chunks(len).position(differs).map(|place| (start + place) * PERIOD);
        ensure!(stray.is_none(), "the {PERIOD} matrices from {stray:?} differ from the first");
    }
    Ok(first)
}

fn matrices<T: Scalar>(queue: &Queue, all: &Batch<T>, times: usize) -> Result<Vec<Dense>> {
    Ok(unpack(&period(queue, all.buffer(), times)?, Layout { count: PERIOD, ..all.layout() }))
}

/// `gesv`, or the owning layer's inverse, on `specimens` repeated to at least `count` matrices.
fn on_many<T: Scalar>(trial: &Trial, specimens: &[Specimen], count: usize) -> Result<()> {
    let (queue, n, times) = (&trial.planned(&queue())?, trial.problem.n, count.div_ceil(PERIOD));
    let mut a = repeated::<T>(queue, &Vec::from_iter(specimens.iter().map(|specimen| &specimen.a)), times)?;
    let mut outcome = Outcome::default();
    if trial.problem.routine == Routine::Gesv {
        let mut b = repeated(queue, &Vec::from_iter(specimens.iter().map(|specimen| &specimen.b)), times)?;
        let (mut pivots, mut info) = (Pivots::new(queue, n, n, PERIOD * times)?, Info::new(queue, PERIOD * times)?);
        gesv(queue, a.as_mut(), &mut pivots, b.as_mut(), &mut info)?;
        (outcome.x, outcome.info) = (matrices(queue, &b, times)?, period(queue, info.buffer(), times)?);
        outcome.factored =
            gather(matrices(queue, &a, times)?, &period(queue, pivots.buffer(), times)?, &[], &outcome.info);
    } else {
        let (inverse, determinants) = a.inverse_with_logdet(queue)?;
        outcome.x = matrices(queue, &inverse.matrices, times)?;
        outcome.info = period(queue, inverse.info.buffer(), times)?;
        period(queue, &determinants.signs, times)?;
        period(queue, &determinants.logarithms, times)?;
        outcome.determinants = read_determinants(queue, &determinants)?;
    }
    check_each(specimens, |k, specimen| trial.family().check(trial, specimen, None, &outcome, k))
}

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
    of_every_kind::<f64>(Routine::Gesv, 4, Some(Sweep::new(warp(1), &[])), 66_000)
}

/// Past 115 MB the factors of a part lie in the unwritten half of the result.
#[test]
fn a_large_inverse_goes_part_by_part() -> Result<()> {
    if lacks(Need::Hardware) {
        return Ok(());
    }
    of_every_kind::<c64>(Routine::Inverse, 17, composed(), 50_025)
}

#[test]
fn a_million_and_a_half_matrices_of_order_20() -> Result<()> {
    if lacks(Need::RealGpu) {
        return Ok(());
    }
    of_every_kind::<f64>(Routine::Gesv, 20, None, 1_500_000)?;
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
    of_every_kind::<f32>(Routine::Inverse, 70, composed(), count(70))?;
    // cuBLAS may sum in another order from one part of a batch to the next, so these matrices are exact.
    let sweep = Sweep::new(Plan::Composed, &[]).step(Routine::Getrf, blocked(32, 16));
    let trial = sweep.trial(Problem::square(Routine::Gesv, f32::PRECISION, 70, PERIOD));
    on_many::<f32>(&trial, &trial.specimens_of(0, [Kind::ExactTies; PERIOD]), count(70))
}

#[precisions]
#[test]
fn getrs_with_2000_right_hand_sides<T: Scalar>() {
    if lacks(Need::RealGpu) {
        return;
    }
    let problem = |n| Problem { rhs: 2000, ..Problem::square(Routine::Getrs, T::PRECISION, n, 3) };
    run_all(&[8, 100, 300].map(|n| Trial::new(problem(n))), call::and_check::<T>);
}

#[test]
fn a_matrix_of_order_2000_may_be_all_nan() -> Result<()> {
    if lacks(Need::RealGpu) {
        return Ok(());
    }
    let (queue, trial) = (queue(), Trial::new(Problem::square(Routine::Gesv, f64::PRECISION, 2000, 2)));
    let specimens = trial.specimens_of(0, [Kind::AllNan, Kind::Random]);
    let mut call = Call::<f64>::on(&queue, &trial, specimens.clone(), Vec::new())?;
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
        // A fused kernel, a block per matrix and the blocked algorithm, each on a gigabyte.
        for n in [8, 128, 1024, 4096] {
            let (queue, count) = (queue(), (1 << 27) / (n * n));
            let (meter, data) = (Meter::new(&queue), n * n * count * size_of::<c32>());
            let zeros = |columns| Batch::<c32>::zeros(&queue, n, columns, count).unwrap();
            let (mut a, mut b, mut x) = (zeros(n), zeros(1), zeros(n));
            let (mut pivots, mut info) = (Pivots::new(&queue, n, n, count).unwrap(), Info::new(&queue, count).unwrap());
            let results = data + count * size_of::<i32>();
            let peaks = [
                meter.peak_of(|| drop(a.inverse(&queue).unwrap())).checked_sub(results).expect("the result counts"),
                meter.peak_of(|| gesv(&queue, a.as_mut(), &mut pivots, b.as_mut(), &mut info).unwrap()),
                meter.peak_of(|| magma_core::getri(&queue, a.as_ref(), &pivots, x.as_mut(), &mut info).unwrap()),
                meter.peak_of(|| magma_core::invert(&queue, a.as_mut(), x.as_mut(), None, &mut info).unwrap()),
            ];
            assert!(peaks.iter().all(|&peak| peak < data / 10 + 64_000_000), "n = {n}: {peaks:?} bytes beside {data}");
        }
    });
}
