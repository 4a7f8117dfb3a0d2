//! A call on matrices of one size.

use anyhow::Result;
use magma_core::{
    self as magma, Buffer, Determinants, Info, Pivots, Queue, Scalar, Tau,
    plan::{Problem, Routine::*},
};
use magma_tests::dense::{narrow, widen};
use num_traits::Float;

use super::Call;
use crate::harness::{
    flags::Flags,
    outcome::{Factored, Outcome, gather, read_determinants},
    storage::{Placement, Stored, distinct_nans, stale_info},
    trial::{Specimen, Trial, check_each},
};

/// Arguments that its routine lacks are empty, or go unused.
pub struct Uniform<T: Scalar> {
    queue: Queue,
    trial: Trial,
    specimens: Vec<Specimen>,
    pub(super) given: Vec<Factored>,
    a: Stored<T>,
    right: Stored<T>,
    x: Stored<T>,
    pivots: Pivots,
    tau: Tau<T>,
    info: Info,
    determinants: Option<Determinants<T>>,
}

impl<T: Scalar> Uniform<T> {
    pub fn new(queue: &Queue, trial: &Trial, specimens: Vec<Specimen>) -> Result<Self> {
        let given = specimens.iter().filter_map(|specimen| trial.family().given(trial, specimen)).collect();
        Self::on(queue, trial, specimens, given)
    }

    /// Unless `given` is empty, it stands in for the specimens' A.
    pub fn on(queue: &Queue, trial: &Trial, specimens: Vec<Specimen>, given: Vec<Factored>) -> Result<Self> {
        let Problem { routine, m, n, batch, .. } = trial.problem;
        let (count, [a_part, x_part]) = (if trial.broadcast { 1 } else { batch }, trial.parts());
        let [a, right, x] = trial.shapes();

        let matrices = (0..count).map(|k| given.get(k).map_or(&specimens[k].a, |given| &given.factors));
        let a = Stored::part_of(queue, trial.a, [a.0, a.1, count], a_part, matrices)?;
        let right = Stored::new(queue, trial.right, [right.0, right.1, batch], specimens.iter().map(|one| &one.right))?;
        // An inverse has no B, and starts as NaN.
        let matrices = specimens.iter().map(|specimen| &specimen.b).filter(|b| (b.rows(), b.columns()) == x);
        let x = Stored::part_of(queue, trial.x, [x.0, x.1, batch], x_part, matrices)?;

        let ipiv = Vec::from_iter(given.iter().take(count).flat_map(|given| given.pivots.iter().copied()));
        let pivots = match routine {
            Getrs | Getri | Laswp => Pivots::from_slice(queue, &ipiv, m, n, count)?,
            _ => Pivots::new(queue, m, n, count)?,
        };
        let reflectors = m.min(n).saturating_sub(trial.flags.spare);
        let tau = match routine {
            Ungqr | Unmqr => given[..count].iter().flat_map(|given| &given.tau).map(|&tau| narrow(tau)).collect(),
            _ => distinct_nans(reflectors * count),
        };
        let (tau, info) = (Tau::from_slice(queue, &tau, reflectors, count)?, stale_info(queue, batch)?);
        // The inverse's determinants are optional, so one placement goes without.
        let wanted = matches!(routine, Getri | Potri) || routine == Inverse && trial.a.placement != Placement::Aligned;
        let determinants = wanted.then(|| stale_determinants(queue, batch)).transpose()?;
        Ok(Self {
            queue: queue.clone(),
            trial: trial.clone(),
            specimens,
            given,
            a,
            right,
            x,
            pivots,
            tau,
            info,
            determinants,
        })
    }

    /// A, the second factor of a product, and X.
    pub fn operands(&self) -> [&Stored<T>; 3] {
        [&self.a, &self.right, &self.x]
    }

    pub fn judge(&self, outcome: &Outcome) -> Result<()> {
        let (trial, given) = (&self.trial, |k| self.given.get(if self.trial.broadcast { 0 } else { k }));
        check_each(&self.specimens, |k, specimen| trial.family().check(trial, specimen, given(k), outcome, k))
    }
}

impl<T: Scalar> Call for Uniform<T> {
    fn enqueue(&mut self) -> magma::Result<()> {
        let Self { queue: q, trial, a, right, x, pivots, tau, info, determinants, .. } = self;
        let Flags { transpose, transpose_right, uplo, side, diagonal, symmetric, reverse, .. } = trial.flags;
        let ([alpha, beta], [_, part]) = ([trial.flags.alpha, trial.flags.beta].map(narrow::<T>), trial.parts());
        let x = x.view_mut();
        match trial.problem.routine {
            Getrf => magma::getrf(q, a.view_mut(), pivots, info),
            Getrs => magma::getrs(q, transpose, a.view(), pivots, x),
            Gesv => magma::gesv(q, a.view_mut(), pivots, x, info),
            Getri => {
                magma::getri(q, a.view(), pivots, x, info)?;
                determinants.iter_mut().try_for_each(|determinants| magma::logdet(q, a.view(), pivots, determinants))
            }
            Inverse => magma::invert(q, a.view_mut(), x, determinants.as_mut(), info),
            Potrf => magma::potrf(q, uplo, a.view_mut(), info),
            Potrs => magma::potrs(q, uplo, a.view(), x),
            Posv => magma::posv(q, uplo, a.view_mut(), x, info),
            Potri => {
                determinants.iter_mut().try_for_each(|all| magma::cholesky_logdet(q, a.view(), &mut all.logarithms))?;
                magma::potri(q, uplo, a.view_mut(), info)
            }
            Geqrf => magma::geqrf(q, a.view_mut(), tau),
            Ungqr => magma::ungqr(q, a.view_mut(), tau),
            Unmqr => magma::unmqr(q, side, transpose, a.view(), tau, x),
            Gels => magma::gels(q, transpose, a.view_mut(), tau, x, info),
            Gemm => magma::gemm(q, transpose, transpose_right, alpha, a.view(), right.view(), beta, x),
            Gemv => magma::gemv(q, transpose, alpha, a.view(), right.view(), beta, x),
            Trsm => magma::trsm(q, side, uplo, transpose, diagonal, alpha, a.view(), x),
            Herk if symmetric => magma::syrk(q, uplo, transpose, alpha, a.view(), beta, x),
            Herk => magma::herk(q, uplo, transpose, alpha.re(), a.view(), beta.re(), x),
            Laswp => magma::laswp(q, if reverse { magma::Transpose::Yes } else { magma::Transpose::No }, pivots, x),
            Lacpy => magma::lacpy(q, part, a.view(), x),
            Laset => magma::laset(q, part, alpha, beta, x),
            Geadd => magma::geadd(q, transpose, alpha, a.view(), beta, x),
        }
    }

    fn restore(&mut self) -> Result<()> {
        self.a.restore().and_then(|()| self.x.restore())
    }

    fn check_unchanged(&self) -> Result<()> {
        self.a.check_unchanged().and_then(|()| self.x.check_unchanged())
    }

    fn outcome(&self) -> Result<Outcome> {
        let Self { queue, a, .. } = self;
        let mut outcome = Outcome { x: self.x.read()?, info: self.info.to_vec(queue)?, ..Outcome::default() };
        self.right.check_unchanged()?;
        match self.trial.problem.routine {
            Getrf | Gesv | Potrf | Posv | Potri | Geqrf | Ungqr | Gels => {
                let tau = Vec::from_iter(self.tau.to_vec(queue)?.into_iter().map(widen));
                outcome.factored = gather(a.read()?, &self.pivots.to_vec(queue)?, &tau, &outcome.info);
            }
            Inverse => drop(a.read()?),
            _ => a.check_unchanged()?,
        }
        if let Some(determinants) = &self.determinants {
            outcome.determinants = read_determinants(queue, determinants)?;
        }
        Ok(outcome)
    }

    fn check(&self) -> Result<Outcome> {
        let outcome = self.outcome()?;
        self.judge(&outcome).map(|()| outcome)
    }
}

fn stale_determinants<T: Scalar>(queue: &Queue, count: usize) -> Result<Determinants<T>> {
    let logarithms = Buffer::from_slice(queue, &vec![T::Real::max_value(); count])?;
    Ok(Determinants { signs: Buffer::from_slice(queue, &distinct_nans(count))?, logarithms })
}
