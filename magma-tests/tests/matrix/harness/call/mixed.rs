//! A call on matrices of mixed sizes. Each is set up and judged as a batch of one, in memory of its own.

use anyhow::{Context, Result};
use magma_core::{
    Info, Queue, Scalar,
    mixed::{self, MixedBatch, MixedPivots},
    plan::Routine::*,
};
use magma_tests::dense::narrow;

use super::{Call, Uniform};
use crate::harness::{
    flags::Flags,
    outcome::Outcome,
    storage::{Placement, overwrite, stale_info},
    trial::{Trial, problem},
};

pub struct Mixed<T: Scalar> {
    queue: Queue,
    trial: Trial,
    a: MixedBatch<T>,
    right: MixedBatch<T>,
    x: MixedBatch<T>,
    pivots: MixedPivots,
    info: Info,
    members: Vec<Uniform<T>>,
}

impl<T: Scalar> Mixed<T> {
    pub fn new(queue: &Queue, trial: &Trial) -> Result<Self> {
        let (routine, kinds) = (trial.problem.routine, trial.family().kinds(trial));
        let member = |(index, &sizes): (usize, _)| {
            let placement = [Placement::Tight, Placement::Odd, Placement::Aligned][index % 3];
            let one = Trial { problem: problem(routine, T::PRECISION, sizes, 1), ..trial.clone() }.placed(placement);
            // Every other one is healthy.
            let kind = kinds[if index % 2 == 0 { 0 } else { (1 + index / 2) % kinds.len() }];
            Uniform::<T>::new(queue, &one, one.specimens_of(index as u64, [kind]))
        };
        let members = trial.mixed_sizes.iter().enumerate().map(member).collect::<Result<Vec<_>>>()?;
        let batch = |operand: usize, order| {
            let matrices = Vec::from_iter(members.iter().map(|member| member.operands()[operand].first()));
            // SAFETY: each lies in a buffer of its own on this queue, which lives as long as the batch.
            unsafe { MixedBatch::from_raw(queue, &matrices, order) }
        };
        let (a, right, x) = (batch(0, trial.a.order)?, batch(1, trial.right.order)?, batch(2, trial.x.order)?);

        let pivots = MixedPivots::new(queue, &Vec::from_iter(a.matrices().iter().map(|a| (a.rows, a.columns))))?;
        if routine == Getrs {
            let ipiv = Vec::from_iter(members.iter().flat_map(|member| member.given[0].pivots.iter().copied()));
            // SAFETY: nothing else refers to them yet, and LAPACK's pivots are rows of their matrices.
            unsafe { overwrite(queue, pivots.buffer(), &ipiv) }?;
        }
        let info = stale_info(queue, members.len())?;
        Ok(Self { queue: queue.clone(), trial: trial.clone(), a, right, x, pivots, info, members })
    }

    fn outcomes(&self) -> Result<Vec<Outcome>> {
        let (mut pivots, info) = (self.pivots.to_vec(&self.queue)?.into_iter(), self.info.to_vec(&self.queue)?);
        let one = |(index, member): (usize, &Uniform<T>)| {
            let mut outcome =
                Outcome { info: vec![info[index]], ..member.outcome().with_context(|| self.name(index))? };
            for found in &mut outcome.factored {
                (found.pivots, found.info) = (pivots.by_ref().take(found.pivots.len()).collect(), info[index]);
            }
            Ok(outcome)
        };
        self.members.iter().enumerate().map(one).collect()
    }

    fn name(&self, index: usize) -> String {
        format!("member {index} of sizes {:?}", self.trial.mixed_sizes[index])
    }
}

impl<T: Scalar> Call for Mixed<T> {
    fn enqueue(&mut self) -> magma_core::Result<()> {
        let Self { queue: q, trial, a, right, x, pivots, info, .. } = self;
        let Flags { transpose, transpose_right, uplo, side, diagonal, alpha, beta, .. } = trial.flags;
        let (alpha, beta, x) = (narrow(alpha), narrow(beta), x.as_mut());
        match trial.problem.routine {
            Getrf => mixed::getrf(q, a.as_mut(), pivots, info),
            Getrs => mixed::getrs(q, transpose, a.as_ref(), pivots, x),
            Potrf => mixed::potrf(q, uplo, a.as_mut(), info),
            Potrs => mixed::potrs(q, uplo, a.as_ref(), x),
            Gemm => mixed::gemm(q, transpose, transpose_right, alpha, a.as_ref(), right.as_ref(), beta, x),
            Trsm => mixed::trsm(q, side, uplo, transpose, diagonal, alpha, a.as_ref(), x),
            other => panic!("{other} takes no mixed sizes"),
        }
    }

    fn restore(&mut self) -> Result<()> {
        self.members.iter_mut().try_for_each(Call::restore)
    }

    fn check_unchanged(&self) -> Result<()> {
        self.members.iter().try_for_each(Call::check_unchanged)
    }

    fn outcome(&self) -> Result<Outcome> {
        self.outcomes().map(joined)
    }

    fn check(&self) -> Result<Outcome> {
        let outcomes = self.outcomes()?;
        for (index, (member, outcome)) in self.members.iter().zip(&outcomes).enumerate() {
            member.judge(outcome).with_context(|| self.name(index))?;
        }
        Ok(joined(outcomes))
    }
}

fn joined(outcomes: Vec<Outcome>) -> Outcome {
    let mut all = Outcome::default();
    for one in outcomes {
        all.factored.extend(one.factored);
        all.x.extend(one.x);
        all.info.extend(one.info);
    }
    all
}
