//! Makes the call that a trial describes, and checks all that comes back.

use anyhow::Result;
use magma_core::{
    Batch, Buffer, Determinants, Info, Layout, Pivots, Queue, Scalar, Transpose, gesv, getrf, getri, getrs, invert,
    logdet,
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
    storage::{Placement, Stored, distinct_nans, stale_info},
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

impl Outcome {
    /// Every number in it, as bits.
    pub fn bits(&self) -> Vec<u64> {
        let matrices = self.factored.iter().map(|lu| &lu.factors).chain(&self.x);
        let determinants = self.determinants.iter().flat_map(|found| [found.sign, found.logarithm.into()]);
        let numbers = matrices.flat_map(|matrix| matrix.entries().iter().copied()).chain(determinants);
        let integers = self.factored.iter().flat_map(|lu| &lu.pivots).chain(&self.info).map(|&value| value as u64);
        numbers.flat_map(|number| [number.re.to_bits(), number.im.to_bits()]).chain(integers).collect()
    }
}

/// The arguments of a trial's call, on the device.
pub struct Call<'a, T: Scalar> {
    queue: &'a Queue,
    trial: &'a Trial,
    specimens: Vec<Specimen>,
    /// For the routines that start from factors.
    given: Vec<Factored>,
    a: Stored<T>,
    x: Stored<T>,
    pivots: Pivots,
    info: Info,
    determinants: Option<Determinants<T>>,
}

pub fn and_check<T: Scalar>(queue: &Queue, trial: &Trial) -> Result<()> {
    let mut call = Call::<T>::new(queue, trial)?;
    call.enqueue()?;
    call.check().map(drop)
}

impl<'a, T: Scalar> Call<'a, T> {
    /// The routines that start from factors get LAPACK's, so that a fault in `getrf` fails its own tests alone.
    pub fn new(queue: &'a Queue, trial: &'a Trial) -> Result<Self> {
        let specimens = trial.specimens();
        let factored = specimens.iter().filter(|_| starts_from_factors(trial));
        let given = factored.map(|specimen| reference::getrf(T::PRECISION, &specimen.a)).collect();
        Self::on(queue, trial, specimens, given)
    }

    pub fn on(queue: &'a Queue, trial: &'a Trial, specimens: Vec<Specimen>, given: Vec<Factored>) -> Result<Self> {
        let Problem { routine, m, n, rhs, batch, .. } = trial.problem;
        let count = if trial.broadcast { 1 } else { batch };
        let (a, pivots) = if starts_from_factors(trial) {
            let ipiv = Vec::from_iter(given[..count].iter().flat_map(|lu| lu.pivots.iter().copied()));
            let factors = Stored::new(queue, trial.a, [m, n, count], given[..count].iter().map(|lu| &lu.factors))?;
            (factors, Pivots::from_slice(queue, &ipiv, m, n, count)?)
        } else {
            let a = Stored::new(queue, trial.a, [m, n, count], specimens.iter().map(|specimen| &specimen.a))?;
            (a, Pivots::new(queue, m, n, count)?)
        };
        let x = match routine {
            Routine::Getri | Routine::Inverse => Stored::new(queue, trial.x, [n, n, batch], [])?,
            _ => Stored::new(queue, trial.x, [m, rhs, batch], specimens.iter().map(|specimen| &specimen.b))?,
        };
        // The inverse's determinants are optional, so one placement goes without.
        let wanted =
            routine == Routine::Getri || routine == Routine::Inverse && trial.a.placement != Placement::Aligned;
        let determinants = wanted.then(|| stale_determinants(queue, batch)).transpose()?;
        Ok(Self { queue, trial, specimens, given, a, x, pivots, info: stale_info(queue, batch)?, determinants })
    }

    /// The call itself, and nothing else.
    pub fn enqueue(&mut self) -> magma_core::Result<()> {
        let Self { queue, trial, a, x, pivots, info, determinants, .. } = self;
        match trial.problem.routine {
            Routine::Getrf => getrf(queue, a.view_mut(), pivots, info),
            Routine::Getrs => getrs(queue, trial.transpose, a.view(), pivots, x.view_mut()),
            Routine::Gesv => gesv(queue, a.view_mut(), pivots, x.view_mut(), info),
            Routine::Getri => {
                getri(queue, a.view(), pivots, x.view_mut(), info)?;
                determinants.iter_mut().try_for_each(|determinants| logdet(queue, a.view(), pivots, determinants))
            }
            Routine::Inverse => invert(queue, a.view_mut(), x.view_mut(), determinants.as_mut(), info),
        }
    }

    /// Puts the matrices back, for another call.
    pub fn restore(&mut self) -> Result<()> {
        self.a.restore().and_then(|()| self.x.restore())
    }

    pub fn check_unchanged(&self) -> Result<()> {
        self.a.check_unchanged().and_then(|()| self.x.check_unchanged())
    }

    /// The results, once all that the call does not own is known to be as it was.
    pub fn outcome(&self) -> Result<Outcome> {
        let Self { queue, a, .. } = self;
        let mut outcome = Outcome { x: self.x.read()?, info: self.info.to_vec(queue)?, ..Outcome::default() };
        match self.trial.problem.routine {
            Routine::Getrs | Routine::Getri => a.check_unchanged()?,
            Routine::Inverse => drop(a.read()?),
            Routine::Getrf | Routine::Gesv => {
                outcome.factored = gather(a.read()?, &self.pivots.to_vec(queue)?, &outcome.info);
            }
        }
        if let Some(determinants) = &self.determinants {
            outcome.determinants = read_determinants(queue, determinants)?;
        }
        Ok(outcome)
    }

    /// The results, once they are known to be right.
    pub fn check(&self) -> Result<Outcome> {
        let outcome = self.outcome()?;
        check_each(&self.specimens, |k, specimen| check(self.trial, specimen, self.given.get(k), &outcome, k))?;
        Ok(outcome)
    }
}

fn starts_from_factors(trial: &Trial) -> bool {
    matches!(trial.problem.routine, Routine::Getrs | Routine::Getri)
}

/// Judges matrix `index` of a batch.
pub fn check(
    trial: &Trial,
    specimen: &Specimen,
    given: Option<&Factored>,
    outcome: &Outcome,
    index: usize,
) -> Result<()> {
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

pub fn read_batch<T: Scalar>(queue: &Queue, batch: &Batch<T>) -> Result<Vec<Dense>> {
    Ok(unpack(&batch.to_vec(queue)?, batch.layout()))
}

pub fn unpack<T: Scalar>(entries: &[T], layout: Layout) -> Vec<Dense> {
    (0..layout.count).map(|index| Dense::from_layout(entries, layout, index)).collect()
}

pub fn read_determinants<T: Scalar>(queue: &Queue, determinants: &Determinants<T>) -> Result<Vec<Determinant>> {
    let pairs = determinants.signs.to_vec(queue)?.into_iter().zip(determinants.logarithms.to_vec(queue)?);
    Ok(pairs.map(|(sign, log)| Determinant { sign: widen(sign), logarithm: log.to_f64().unwrap() }).collect())
}
