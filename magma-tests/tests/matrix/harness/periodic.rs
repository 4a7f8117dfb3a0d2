//! Large batches that repeat a few matrices. Their first results are judged as usual, and the rest must equal those.

use anyhow::{Result, ensure};
use bytemuck::{Pod, cast_slice};
use magma_core::{
    self as magma, Batch, Buffer, Info, Layout, Pivots, Queue, Scalar, Tau,
    plan::{Problem, Routine::*},
};
use magma_tests::{
    dense::{Dense, narrow, widen},
    generate::Kind,
};

use super::{
    outcome::{Outcome, gather, read_determinants},
    setting::queue,
    storage::unpack,
    trial::{Specimen, Trial, check_each},
};

/// Every kind of matrix and one more. It is odd, so an index that wraps at a power of two lands on another matrix.
pub const PERIOD: usize = Kind::ALL.len() + 1;

pub fn repeated<'a, T: Scalar>(
    queue: &Queue,
    matrices: impl Iterator<Item = &'a Dense>,
    times: usize,
) -> Result<Batch<T>> {
    let matrices = Vec::from_iter(matrices);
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
pub fn period<T: Pod + PartialEq>(queue: &Queue, all: &Buffer<T>, times: usize) -> Result<Vec<T>> {
    if all.is_empty() {
        return Ok(Vec::new());
    }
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

pub fn matrices<T: Scalar>(queue: &Queue, all: &Batch<T>, times: usize) -> Result<Vec<Dense>> {
    Ok(unpack(&period(queue, all.buffer(), times)?, Layout { count: PERIOD, ..all.layout() }))
}

/// Runs and checks `trial` on `specimens` repeated to at least `count` tight, column-major matrices.
pub fn on_many<T: Scalar>(trial: &Trial, specimens: &[Specimen], count: usize) -> Result<()> {
    let (q, times, flags) = (&trial.planned(&queue())?, count.div_ceil(PERIOD), trial.flags);
    let (Problem { routine, m, n, .. }, count) = (trial.problem, PERIOD * times);
    let given = Vec::from_iter(specimens.iter().map(|specimen| trial.family().given(trial, specimen)));
    let inputs = specimens.iter().zip(&given).map(|(one, given)| given.as_ref().map_or(&one.a, |it| &it.factors));
    let (mut a, mut x) = (repeated::<T>(q, inputs, times)?, repeated(q, specimens.iter().map(|one| &one.b), times)?);
    let (mut pivots, mut tau) = (Pivots::new(q, m, n, count)?, Tau::new(q, m.min(n), count)?);
    let (mut info, mut determinants) = (Info::new(q, count)?, Vec::new());
    let [alpha, beta] = [flags.alpha, flags.beta].map(narrow::<T>);
    match routine {
        Gesv => magma::gesv(q, a.as_mut(), &mut pivots, x.as_mut(), &mut info)?,
        Posv => magma::posv(q, flags.uplo, a.as_mut(), x.as_mut(), &mut info)?,
        Gels => magma::gels(q, flags.transpose, a.as_mut(), &mut tau, x.as_mut(), &mut info)?,
        Geadd => magma::geadd(q, flags.transpose, alpha, a.as_ref(), beta, x.as_mut())?,
        Gemm => {
            let right = repeated(q, specimens.iter().map(|one| &one.right), times)?;
            magma::gemm(
                q,
                flags.transpose,
                flags.transpose_right,
                alpha,
                a.as_ref(),
                right.as_ref(),
                beta,
                x.as_mut(),
            )?;
        }
        Potri => {
            let mut all = magma::Determinants::<T>::new(q, count)?;
            magma::cholesky_logdet(q, a.as_ref(), &mut all.logarithms)?;
            magma::potri(q, flags.uplo, a.as_mut(), &mut info)?;
            period(q, &all.logarithms, times)?;
            determinants = read_determinants(q, &all)?;
        }
        // By the owning layer.
        Inverse => {
            let (inverse, all) = a.inverse_with_logdet(q)?;
            period(q, &all.signs, times)?;
            period(q, &all.logarithms, times)?;
            (x, info, determinants) = (inverse.matrices, inverse.info, read_determinants(q, &all)?);
        }
        other => panic!("{other} has no periodic test"),
    }
    let (x, info) = (matrices(q, &x, times)?, period(q, info.buffer(), times)?);
    let mut outcome = Outcome { x, info, determinants, factored: Vec::new() };
    if matches!(routine, Gesv | Posv | Gels | Potri) {
        let tau = Vec::from_iter(period(q, tau.buffer(), times)?.into_iter().map(widen));
        outcome.factored = gather(matrices(q, &a, times)?, &period(q, pivots.buffer(), times)?, &tau, &outcome.info);
    }
    check_each(specimens, |k, specimen| trial.family().check(trial, specimen, given[k].as_ref(), &outcome, k))
}
