//! The owning layer: it allocates results and leaves its inputs alone.

use super::{solve_with_factors, strip_layout, write_by_strips, write_potrf};
use crate::{
    Batch, BatchMut, Buffer, Info, Queue, Result, Scalar, Uplo,
    backend::{Filling, Op, Part},
    cholesky_logdet,
    matrix::Failure,
    program::Program,
};

/// The Cholesky factorizations of a batch, from [`Batch::cholesky`]. A solution, inverse or log-determinant from a
/// matrix that is not positive definite is NaN.
#[derive(Debug)]
pub struct Cholesky<T> {
    factors: Batch<T>,
    uplo: Uplo,
    info: Info,
}

impl<T: Scalar> Batch<T> {
    /// Factors each matrix from its triangle `uplo` as [`potrf`](crate::potrf) does, into new memory.
    ///
    /// # Errors
    /// The matrices are not square or belong to another queue, or there is no memory for the factors.
    ///
    /// ```
    /// use magma_core::{Batch, Device, Uplo};
    ///
    /// let queue = Device::best()?.queue()?;
    /// let cholesky = Batch::from_slice(&queue, &[1.0, 2.0, 2.0, 5.0], 2, 2, 1)?.cholesky(&queue, Uplo::Lower)?;
    /// cholesky.check(&queue)?;
    /// assert_eq!(cholesky.factors().to_vec(&queue)?, [1.0, 2.0, 0.0, 1.0]);
    /// assert_eq!(cholesky.inverse(&queue)?.to_vec(&queue)?, [5.0, -2.0, -2.0, 1.0]);
    /// assert_eq!(cholesky.logdet(&queue)?.to_vec(&queue)?, [0.0]);
    /// # Ok::<(), magma_core::Error>(())
    /// ```
    pub fn cholesky(&self, queue: &Queue, uplo: Uplo) -> Result<Cholesky<T>> {
        let a = uplo.as_lower(self.as_ref().square_on(queue, "self")?);
        // SAFETY: both new buffers have the shapes that the factorization needs, and are written whole.
        unsafe {
            let cholesky = Cholesky {
                factors: self.uninitialised_like(queue, a.count)?,
                uplo,
                info: Info::uninitialised(queue, a.count, Failure::NotPositiveDefinite)?,
            };
            let l = uplo.as_lower(cholesky.factors.as_ref().on(queue, "self")?);
            let info = cholesky.info.on(queue, a.count)?;
            Program::run(queue, T::PRECISION, |program| {
                program.push(Op::Fill { to: l, part: Part::Upper, with: Filling::ZERO });
                write_potrf(program, a, l, info);
            })?;
            Ok(cholesky)
        }
    }
}

impl<T: Scalar> Cholesky<T> {
    /// L or U, with zeros in the other triangle.
    pub fn factors(&self) -> &Batch<T> {
        &self.factors
    }

    /// The triangle that the factors are in.
    pub fn uplo(&self) -> Uplo {
        self.uplo
    }

    /// Which matrices are not positive definite.
    pub fn info(&self) -> &Info {
        &self.info
    }

    /// Waits, and returns [`Error::NotPositiveDefinite`](crate::Error::NotPositiveDefinite) for the first such matrix.
    pub fn check(&self, queue: &Queue) -> Result<()> {
        self.info.check(queue)
    }

    /// Overwrites `b` by the solution of A X = B. One factorization may serve a whole batch `b`.
    ///
    /// # Errors
    /// Those of [`potrs`](crate::potrs).
    pub fn solve(&self, queue: &Queue, b: BatchMut<'_, T>) -> Result<()> {
        solve_with_factors(queue, self.uplo, self.factors.as_ref(), Some(&self.info), b)
    }

    /// The inverses, as [`potri`](crate::potri) computes them but in both triangles. They are exactly Hermitian.
    pub fn inverse(&self, queue: &Queue) -> Result<Batch<T>> {
        let l = self.uplo.as_lower(self.factors.as_ref().on(queue, "self")?);
        let info = self.info.on(queue, l.count)?;
        // SAFETY: the result is new, has the shape of the factors, and is written whole. The strips are written before
        // they are read, and are freed in the queue's order.
        unsafe {
            let result = self.factors.uninitialised_like(queue, l.count)?;
            let workspace = Batch::<T>::uninitialised(queue, strip_layout(l))?;
            let (x, strips) = (result.as_ref().on(queue, "self")?, workspace.as_ref().on(queue, "self")?);
            Program::run(queue, T::PRECISION, |program| {
                write_by_strips(program, l, strips, self.uplo.as_lower(x), &[Uplo::Upper, Uplo::Lower]);
                program.spoil_failed(x, info);
            })?;
            Ok(result)
        }
    }

    /// ln det A for each matrix.
    pub fn logdet(&self, queue: &Queue) -> Result<Buffer<T::Real>> {
        let count = self.factors.layout().count;
        let mut logarithms = Buffer::zeros(queue, count)?;
        cholesky_logdet(queue, self.factors.as_ref(), &mut logarithms)?;
        let (result, info) = (logarithms.vectors(queue, "self", 1, count)?, self.info.on(queue, count)?);
        // SAFETY: the result is new and real, and the queue owns both.
        unsafe { Program::run(queue, T::PRECISION.real(), |program| program.spoil_failed(result, info)) }?;
        Ok(logarithms)
    }

    /// Gives the factorizations to another queue, as [`Buffer::hand_over`] does.
    pub fn hand_over(&mut self, to: &Queue) -> Result<()> {
        self.factors.hand_over(to)?;
        self.info.hand_over(to)
    }
}
