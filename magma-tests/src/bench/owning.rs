//! The methods of `Batch` and its factorizations. Their allocations are part of the time.

use anyhow::{Result, bail, ensure};
use magma_core::{
    Batch, Buffer, Cholesky, Determinants, Info, Layout, Lu, Qr, Queue, Scalar, Transpose,
    plan::{Problem, Routine, Routine::*},
};

use super::{Author, Bench, Pool, Residual, check::Outputs, operand::Operand};
use crate::case::{Case, Storage};

pub(super) struct Owning<'a, T: Scalar> {
    case: Case,
    pool: &'a Pool,
    a: Batch<T>,
    b: Batch<T>,
    x: Operand<T>,
    /// An input for a routine that starts from factors, and otherwise a result.
    factors: Option<Factors<T>>,
    made: Option<Batch<T>>,
    info: Option<Info>,
    signs: Option<Buffer<T>>,
    logarithms: Option<Buffer<T::Real>>,
}

enum Factors<T: Scalar> {
    Lu(Lu<T>),
    Cholesky(Cholesky<T>),
    Qr(Qr<T>),
}

impl<T: Scalar> Factors<T> {
    fn new(queue: &Queue, case: &Case, routine: Routine, a: &Batch<T>) -> Result<Self> {
        Ok(match routine {
            Getrf => Self::Lu(a.lu(queue)?),
            Potrf => Self::Cholesky(a.cholesky(queue, case.triangle())?),
            _ => Self::Qr(a.qr(queue)?),
        })
    }
}

impl<'a, T: Scalar> Owning<'a, T> {
    pub fn new(queue: &Queue, case: &Case, pool: &'a Pool) -> Result<Self> {
        let routine = case.problem.routine;
        ensure!(case.storage != Storage::Pointers, "the owning interface takes no arrays of pointers");
        let transposed = case.transpose != Transpose::No || case.transpose_b != Transpose::No;
        ensure!(!(transposed && matches!(routine, Gels | Gemm)), "the owning form of {routine} takes no transposes");
        let inputs = pool.operands(Author::Library).map(|matrices| Operand::repeating(queue, case, matrices));
        let (a, b, mut x) = (inputs.a?.into_batch()?, inputs.b?.into_batch()?, inputs.x?);
        x.save(queue)?;
        let factors = case.preparation().map(|routine| Factors::new(queue, case, routine, &a)).transpose()?;
        Ok(Self { case: *case, pool, a, b, x, factors, made: None, info: None, signs: None, logarithms: None })
    }
}

impl<T: Scalar> Bench for Owning<'_, T> {
    fn restore(&mut self, queue: &Queue) -> Result<()> {
        self.clear(queue)?;
        self.x.restore(queue)
    }

    fn call(&mut self, queue: &Queue) -> Result<()> {
        let Self { case, a, b, x, factors, made, info, signs, logarithms, .. } = self;
        let (Problem { routine, m, rhs, .. }, x) = (case.problem, x.view(queue)?);
        if let Some(factorization) = case.factorization().filter(|_| !matches!(routine, Inverse | Gels)) {
            *factors = Some(Factors::new(queue, case, factorization, a)?);
        }
        match (routine, &*factors) {
            (Getrs | Gesv, Some(Factors::Lu(lu))) => lu.solve_with(queue, case.transpose, x)?,
            (Getri, Some(Factors::Lu(lu))) => *made = Some(lu.inverse(queue)?),
            (Inverse, _) if case.logdet => {
                let (inverse, Determinants { signs: s, logarithms: l }) = a.inverse_with_logdet(queue)?;
                (*made, *info, *signs, *logarithms) = (Some(inverse.matrices), Some(inverse.info), Some(s), Some(l));
            }
            (Inverse, _) => {
                let inverse = a.inverse(queue)?;
                (*made, *info) = (Some(inverse.matrices), Some(inverse.info));
            }
            (Potrs | Posv, Some(Factors::Cholesky(cholesky))) => cholesky.solve(queue, x)?,
            (Potri, Some(Factors::Cholesky(cholesky))) => *made = Some(cholesky.inverse(queue)?),
            (Unmqr, Some(Factors::Qr(qr))) => qr.apply_q(queue, case.side, case.transpose, x)?,
            (_, Some(Factors::Qr(qr))) if routine == Ungqr || case.with_q => *made = Some(qr.q(queue)?),
            (Gels, _) => {
                let solution = a.least_squares(queue, x.as_ref().block(0..m, 0..rhs)?)?;
                (*made, *info) = (Some(solution.matrices), Some(solution.info));
            }
            (Gemm, _) => *made = Some(a.multiply(queue, b.as_ref())?),
            (Getrf | Potrf | Geqrf, _) => {}
            _ => bail!("{routine} has no owning form"),
        }
        if let (true, Some(Factors::Cholesky(cholesky))) = (case.logdet, factors) {
            *logarithms = Some(cholesky.logdet(queue)?);
        }
        Ok(())
    }

    fn clear(&mut self, _: &Queue) -> Result<()> {
        if self.case.preparation().is_none() {
            self.factors = None;
        }
        (self.made, self.info, self.signs, self.logarithms) = (None, None, None, None);
        Ok(())
    }

    fn check(&self, queue: &Queue) -> Result<Residual> {
        fn stored<T: Scalar>(batch: &Batch<T>) -> (&Buffer<T>, Layout) {
            (batch.buffer(), batch.layout())
        }
        ensure!(self.factors.is_some() || self.made.is_some(), "no call has been made");
        let (factors, pivots, tau, info) = match &self.factors {
            Some(Factors::Lu(lu)) => (Some(lu.factors()), Some(lu.pivots().buffer()), None, Some(lu.info())),
            Some(Factors::Cholesky(cholesky)) => (Some(cholesky.factors()), None, None, Some(cholesky.info())),
            Some(Factors::Qr(qr)) => (Some(qr.factors()), None, Some(qr.tau().buffer()), None),
            None => (None, None, None, self.info.as_ref()),
        };
        let (factors, x) = (factors.map(stored), Some(self.made.as_ref().map_or(self.x.stored(), stored)));
        let (signs, logarithms) = (self.signs.as_ref(), self.logarithms.as_ref());
        Outputs { factors, pivots, tau, x, signs, logarithms, info }.check(
            queue,
            &self.case,
            self.pool,
            Author::Library,
        )
    }
}
