//! The functions on a distributed matrix. Scattering and gathering are not part of the time.

use std::cell::RefCell;

use anyhow::{Result, bail, ensure};
use magma_core::{
    Queue, Scalar, Side,
    distributed::{self, Distributed, Distribution},
    plan::{Problem, Routine::*},
};

use super::{Author, Bench, Pool, Residual, in_place::InPlace, operand::Operand};
use crate::case::{Case, Storage};

/// The operands on the first lane give the inputs, and take the results to be checked.
pub(super) struct OnLanes<'a, T: Scalar> {
    whole: RefCell<InPlace<'a, T>>,
    /// A and X, each with its first values.
    spread: [(Distributed<'static, T>, Vec<T>); 2],
}

impl<'a, T: Scalar> OnLanes<'a, T> {
    pub fn new(queue: &Queue, case: &Case, pool: &'a Pool) -> Result<Self> {
        let Problem { routine, m, n, batch, .. } = case.problem;
        ensure!(batch == 1 && case.storage != Storage::Pointers, "a distributed matrix is one, without pointers");
        ensure!(!case.logdet && !case.with_q, "the distributed interface gives neither determinants nor Q");
        let whole = InPlace::<T>::new(queue, case, pool, Author::Library)?;
        let factorization = case.preparation().or(case.factorization()).unwrap_or(routine);
        let Distribution { block, .. } =
            Distribution::planned(queue, &Problem { routine: factorization, rhs: 0, ..case.problem });
        let spread = |operand: &Operand<T>, by_rows| {
            let distribution = if by_rows { Distribution::by_rows(block) } else { Distribution::by_columns(block) };
            let entries = operand.buffer.to_vec(queue)?;
            anyhow::Ok((Distributed::scatter(queue, distribution, &entries, operand.layout)?, entries))
        };
        let spread = [spread(&whole.a, routine == Gels && m < n)?, spread(&whole.x, case.side == Side::Right)?];
        Ok(Self { whole: whole.into(), spread })
    }
}

impl<T: Scalar> Bench for OnLanes<'_, T> {
    fn restore(&mut self, queue: &Queue) -> Result<()> {
        let InPlace { a, x, .. } = self.whole.get_mut();
        for ((matrix, entries), operand) in self.spread.iter_mut().zip([a, x]) {
            matrix.write(queue, entries, operand.layout)?;
        }
        Ok(())
    }

    fn call(&mut self, queue: &Queue) -> Result<()> {
        let (InPlace { case, pivots, tau, info, .. }, [(a, _), (x, _)]) = (self.whole.get_mut(), &mut self.spread);
        let (Case { problem: Problem { routine, .. }, transpose, side, .. }, uplo) = (*case, case.triangle());
        match routine {
            Getrf | Gesv => distributed::getrf(queue, a, pivots, info)?,
            Potrf | Posv => distributed::potrf(queue, uplo, a, info)?,
            Geqrf => distributed::geqrf(queue, a, tau)?,
            Unmqr => distributed::unmqr(queue, side, transpose, a, tau, x)?,
            Gels => distributed::gels(queue, transpose, a, tau, x, info)?,
            Getrs | Potrs => {}
            _ => bail!("{routine} has no distributed form in the tester"),
        }
        Ok(match routine {
            Getrs | Gesv => distributed::getrs(queue, transpose, a, pivots, x),
            Potrs | Posv => distributed::potrs(queue, uplo, a, x),
            _ => Ok(()),
        }?)
    }

    fn clear(&mut self, queue: &Queue) -> Result<()> {
        self.whole.get_mut().clear(queue)
    }

    fn check(&self, queue: &Queue) -> Result<Residual> {
        let whole = &mut *self.whole.borrow_mut();
        for ((matrix, first), operand) in self.spread.iter().zip([&mut whole.a, &mut whole.x]) {
            let mut entries = first.clone();
            matrix.gather(queue, &mut entries, operand.layout)?;
            operand.buffer.write(queue, &entries)?;
        }
        whole.check(queue)
    }
}
