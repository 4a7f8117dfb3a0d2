//! The functions with LAPACK's names.

use anyhow::Result;
use magma_core::{
    Determinants, Info, Pivots, Queue, Scalar, gesv, getrf, getri, getrs, invert,
    plan::{Problem, Routine},
};

use super::check::{Author, Outputs};
use crate::{
    bench::{Bench, Pool, Residual, operand::Operand},
    case::Case,
};

pub(super) struct InPlace<'a, T: Scalar> {
    pub case: Case,
    pool: &'a Pool,
    /// The matrices, or their factors for a routine that starts from those.
    pub a: Operand<T>,
    /// The right-hand sides or the inverses.
    pub x: Operand<T>,
    pub pivots: Pivots,
    pub info: Info,
    determinants: Option<Determinants<T>>,
}

impl<'a, T: Scalar> InPlace<'a, T> {
    pub fn new(queue: &Queue, case: &Case, pool: &'a Pool) -> Result<Self> {
        let Problem { routine, m, n, batch, .. } = case.problem;
        let mut a = Operand::repeating(queue, case, pool.a())?;
        let (mut pivots, mut info) = (Pivots::new(queue, m, n, batch)?, Info::new(queue, batch)?);
        match routine {
            Routine::Getrs | Routine::Getri => getrf(queue, a.view(queue)?, &mut pivots, &mut info)?,
            _ => a.save(queue)?,
        }
        let x = match routine {
            Routine::Getrf => Operand::zeros(queue, case, 0)?,
            Routine::Getri | Routine::Inverse => Operand::zeros(queue, case, n)?,
            Routine::Getrs | Routine::Gesv => {
                let mut b = Operand::repeating(queue, case, pool.b())?;
                b.save(queue)?;
                b
            }
        };
        let determinants = case.logdet.then(|| Determinants::new(queue, batch)).transpose()?;
        Ok(Self { case: *case, pool, a, x, pivots, info, determinants })
    }

    pub fn check_as(&self, queue: &Queue, author: Author) -> Result<Residual> {
        let routine = self.case.problem.routine;
        let outputs = Outputs {
            factors: matches!(routine, Routine::Getrf | Routine::Gesv).then_some((
                &self.a.buffer,
                self.a.layout,
                &self.pivots,
            )),
            x: (routine != Routine::Getrf).then_some((&self.x.buffer, self.x.layout)),
            determinants: self.determinants.as_ref(),
            info: &self.info,
        };
        outputs.check(queue, &self.case, self.pool, author)
    }
}

impl<T: Scalar> Bench for InPlace<'_, T> {
    fn restore(&mut self, queue: &Queue) -> Result<()> {
        self.x.restore(queue)?;
        self.a.restore(queue)
    }

    fn call(&mut self, queue: &Queue) -> Result<()> {
        let (a, x, pivots, info) = (self.a.view(queue)?, self.x.view(queue)?, &mut self.pivots, &mut self.info);
        Ok(match self.case.problem.routine {
            Routine::Getrf => getrf(queue, a, pivots, info),
            Routine::Getrs => getrs(queue, self.case.transpose, a.as_ref(), pivots, x),
            Routine::Getri => getri(queue, a.as_ref(), pivots, x, info),
            Routine::Gesv => gesv(queue, a, pivots, x, info),
            Routine::Inverse => invert(queue, a, x, self.determinants.as_mut(), info),
        }?)
    }

    fn clear(&mut self, queue: &Queue) -> Result<()> {
        let Problem { routine, m, n, batch, .. } = self.case.problem;
        match routine {
            Routine::Getrs => {}
            Routine::Getrf | Routine::Gesv => self.pivots = Pivots::new(queue, m, n, batch)?,
            Routine::Getri | Routine::Inverse => self.x = Operand::zeros(queue, &self.case, n)?,
        }
        if let Some(determinants) = &mut self.determinants {
            *determinants = Determinants::new(queue, batch)?;
        }
        Ok(())
    }

    fn check(&self, queue: &Queue) -> Result<Residual> {
        self.check_as(queue, Author::Library)
    }
}
