//! Makes the call that a trial describes, and checks all that comes back.

use anyhow::Result;
use magma_core::{
    Buffer, Determinants, Pivots, Queue, Scalar, Transpose, gesv, getrf, getri, getrs, invert, logdet,
    plan::{Problem, Routine},
};
use magma_tests::{
    dense::{Dense, widen},
    generate::Kind,
};
use num_traits::{Float, ToPrimitive};

use super::{
    reference::{self, Determinant, Factored},
    verdict,
};
use crate::harness::{
    storage::{Stored, distinct_nans, stale_info},
    trial::{Specimen, Trial, check_each},
};

/// What a routine left behind. What it does not write is empty.
#[derive(Default)]
pub struct Outcome {
    pub factored: Vec<Factored>,
    /// Solutions or inverses.
    pub x: Vec<Dense>,
    pub info: Vec<i32>,
    pub determinants: Vec<Determinant>,
}

pub fn and_check<T: Scalar>(queue: &Queue, trial: &Trial) -> Result<()> {
    let specimens = trial.specimens();
    // The routines that start from factors get LAPACK's, so that a fault in `getrf` fails its own tests alone.
    let given = match trial.problem.routine {
        Routine::Getrs | Routine::Getri => {
            specimens.iter().map(|specimen| reference::getrf(T::PRECISION, &specimen.a)).collect()
        }
        _ => Vec::new(),
    };
    let outcome = call::<T>(queue, trial, &specimens, &given)?;
    check_each(&specimens, |index, specimen| check(trial, specimen, given.get(index), &outcome, index))
}

/// Runs the trial's routine on `specimens`, or on their factors if those are `given`.
pub fn call<T: Scalar>(queue: &Queue, trial: &Trial, specimens: &[Specimen], given: &[Factored]) -> Result<Outcome> {
    let Problem { routine, m, n, rhs, batch, .. } = trial.problem;
    let count = if trial.broadcast { 1 } else { batch };
    let (mut a, mut pivots) = if matches!(routine, Routine::Getrs | Routine::Getri) {
        let ipiv = Vec::from_iter(given[..count].iter().flat_map(|lu| lu.pivots.iter().copied()));
        let factors = Stored::<T>::new(queue, trial.a, [m, n, count], given[..count].iter().map(|lu| &lu.factors))?;
        (factors, Pivots::from_slice(queue, &ipiv, m, n, count)?)
    } else {
        let a = Stored::new(queue, trial.a, [m, n, count], specimens.iter().map(|specimen| &specimen.a))?;
        (a, Pivots::new(queue, m, n, count)?)
    };
    let mut x = match routine {
        Routine::Getri | Routine::Inverse => Stored::new(queue, trial.x, [n, n, batch], [])?,
        _ => Stored::new(queue, trial.x, [m, rhs, batch], specimens.iter().map(|specimen| &specimen.b))?,
    };
    let mut info = stale_info(queue, batch)?;
    let mut determinants = stale_determinants(queue, batch)?;
    // The inverse goes without determinants in some trials.
    let has_determinants = routine == Routine::Getri || routine == Routine::Inverse && trial.a.placement as u8 != 1;
    match routine {
        Routine::Getrf => getrf(queue, a.view_mut(), &mut pivots, &mut info)?,
        Routine::Getrs => getrs(queue, trial.transpose, a.view(), &pivots, x.view_mut())?,
        Routine::Gesv => gesv(queue, a.view_mut(), &mut pivots, x.view_mut(), &mut info)?,
        Routine::Getri => {
            getri(queue, a.view(), &pivots, x.view_mut(), &mut info)?;
            logdet(queue, a.view(), &pivots, &mut determinants)?;
        }
        Routine::Inverse => {
            invert(queue, a.view_mut(), x.view_mut(), has_determinants.then_some(&mut determinants), &mut info)?;
        }
    }

    let mut outcome = Outcome { x: x.read()?, info: info.to_vec(queue)?, ..Outcome::default() };
    match routine {
        Routine::Getrs | Routine::Getri => a.check_unchanged()?,
        Routine::Inverse => drop(a.read()?),
        Routine::Getrf | Routine::Gesv => outcome.factored = gather(a.read()?, &pivots.to_vec(queue)?, &outcome.info),
    }
    if has_determinants {
        outcome.determinants = read_determinants(queue, &determinants)?;
    }
    Ok(outcome)
}

fn check(trial: &Trial, specimen: &Specimen, given: Option<&Factored>, outcome: &Outcome, index: usize) -> Result<()> {
    let (precision, x, info) = (trial.problem.precision, &outcome.x[index], outcome.info[index]);
    if let Some(found) = outcome.factored.get(index) {
        verdict::factorization(specimen, found, precision)?;
    }
    match (trial.problem.routine, given) {
        (Routine::Getrs, Some(lu)) if lu.info == 0 => verdict::solution(specimen, trial.transpose, x, precision),
        (Routine::Gesv, _) if info == 0 => verdict::solution(specimen, Transpose::No, x, precision),
        (Routine::Gesv, _) => verdict::all_nan(x),
        (Routine::Getri, Some(lu)) => {
            verdict::info(specimen, info, lu)?;
            verdict::inverse(specimen, x, info, precision)?;
            verdict::determinant(outcome.determinants[index], lu, 1.0, precision)
        }
        (Routine::Inverse, _) => {
            let expected = reference::getrf(precision, &specimen.a);
            verdict::info(specimen, info, &expected)?;
            verdict::inverse(specimen, x, info, precision)?;
            let condition = match specimen.kind {
                Kind::Random => specimen.a.norm_1() * x.norm_1(),
                kind if kind.has_certain_pivots() || expected.info != 0 => 1.0,
                _ => return Ok(()),
            };
            let found = outcome.determinants.get(index);
            found.map_or(Ok(()), |&found| verdict::determinant(found, &expected, condition, precision))
        }
        // LAPACK promises nothing of `getrs` with a singular matrix.
        _ => Ok(()),
    }
}

/// Each matrix with its own pivots and `info`.
pub fn gather(factors: Vec<Dense>, pivots: &[i32], info: &[i32]) -> Vec<Factored> {
    let steps = pivots.len() / factors.len().max(1);
    let one =
        |(index, factors)| Factored { factors, pivots: pivots[index * steps..][..steps].into(), info: info[index] };
    factors.into_iter().enumerate().map(one).collect()
}

fn stale_determinants<T: Scalar>(queue: &Queue, count: usize) -> Result<Determinants<T>> {
    let logarithms = Buffer::from_slice(queue, &vec![T::Real::max_value(); count])?;
    Ok(Determinants { signs: Buffer::from_slice(queue, &distinct_nans(count))?, logarithms })
}

pub fn read_determinants<T: Scalar>(queue: &Queue, determinants: &Determinants<T>) -> Result<Vec<Determinant>> {
    let pairs = determinants.signs.to_vec(queue)?.into_iter().zip(determinants.logarithms.to_vec(queue)?);
    Ok(pairs.map(|(sign, log)| Determinant { sign: widen(sign), logarithm: log.to_f64().unwrap() }).collect())
}
