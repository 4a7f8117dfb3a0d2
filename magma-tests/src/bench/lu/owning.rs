//! The methods of `Batch` and `Lu`. Their allocations are part of the time.

use anyhow::{Context, Result, ensure};
use magma_core::{Batch, Determinants, Info, Lu, Queue, Scalar, plan::Routine};

use super::check::{Author, Outputs};
use crate::{
    bench::{Bench, Pool, Residual, operand::Operand},
    case::{Case, Storage},
};

pub(super) struct Owning<'a, T: Scalar> {
    case: Case,
    pool: &'a Pool,
    a: Batch<T>,
    b: Operand<T>,
    /// An input for a routine that starts from factors, and otherwise a result.
    lu: Option<Lu<T>>,
    inverse: Option<Batch<T>>,
    info: Option<Info>,
    determinants: Option<Determinants<T>>,
}

impl<'a, T: Scalar> Owning<'a, T> {
    pub fn new(queue: &Queue, case: &Case, pool: &'a Pool) -> Result<Self> {
        ensure!(case.storage != Storage::Pointers, "the owning interface takes no arrays of pointers");
        let a = Operand::repeating(queue, case, pool.a())?.into_batch()?;
        let mut b = Operand::repeating(queue, case, pool.b())?;
        b.save(queue)?;
        let lu = matches!(case.problem.routine, Routine::Getrs | Routine::Getri).then(|| a.lu(queue)).transpose()?;
        Ok(Self { case: *case, pool, a, b, lu, inverse: None, info: None, determinants: None })
    }

    fn factors(&self) -> bool {
        matches!(self.case.problem.routine, Routine::Getrf | Routine::Gesv)
    }
}

impl<T: Scalar> Bench for Owning<'_, T> {
    fn restore(&mut self, queue: &Queue) -> Result<()> {
        self.clear(queue)?;
        self.b.restore(queue)
    }

    fn call(&mut self, queue: &Queue) -> Result<()> {
        if self.factors() {
            self.lu = Some(self.a.lu(queue)?);
        }
        match (self.case.problem.routine, &self.lu) {
            (Routine::Getrf, _) => {}
            (Routine::Getri, Some(lu)) => self.inverse = Some(lu.inverse(queue)?),
            (_, Some(lu)) => lu.solve_with(queue, self.case.transpose, self.b.view(queue)?)?,
            (_, None) => {
                let inverse;
                (inverse, self.determinants) = match self.case.logdet {
                    true => self.a.inverse_with_logdet(queue).map(|(inverse, logdet)| (inverse, Some(logdet)))?,
                    false => (self.a.inverse(queue)?, None),
                };
                (self.inverse, self.info) = (Some(inverse.matrices), Some(inverse.info));
            }
        }
        Ok(())
    }

    fn clear(&mut self, _: &Queue) -> Result<()> {
        if self.factors() {
            self.lu = None;
        }
        (self.inverse, self.info, self.determinants) = (None, None, None);
        Ok(())
    }

    fn check(&self, queue: &Queue) -> Result<Residual> {
        let made = self.lu.as_ref().filter(|_| self.factors());
        let solutions = self.case.problem.routine.has_rhs().then_some((&self.b.buffer, self.b.layout));
        let outputs = Outputs {
            factors: made.map(|lu| (lu.factors().buffer(), lu.factors().layout(), lu.pivots())),
            x: self.inverse.as_ref().map(|inverse| (inverse.buffer(), inverse.layout())).or(solutions),
            determinants: self.determinants.as_ref(),
            info: self.info.as_ref().or(self.lu.as_ref().map(Lu::info)).context("no call has been made")?,
        };
        outputs.check(queue, &self.case, self.pool, Author::Library)
    }
}
