//! The owning layer: it allocates results and leaves its inputs alone.

use super::{factor, inverse, solve};
use crate::{
    Batch, BatchMut, Buffer, Determinants, Info, Pivots, Queue, Result, Scalar, Transpose,
    backend::{DeterminantViews, Filling, Op},
    logdet,
    matrix::View,
    program::Program,
};

/// The LU factorizations of a batch, from [`Batch::lu`]. A solution or inverse from a singular matrix is NaN.
#[derive(Debug)]
pub struct Lu<T> {
    factors: Batch<T>,
    pivots: Pivots,
    info: Info,
}

/// The result of [`Batch::inverse`].
#[derive(Debug)]
pub struct Inverse<T> {
    /// The inverses; NaN for a singular matrix.
    pub matrices: Batch<T>,
    /// Which matrices are singular.
    pub info: Info,
}

impl<T: Scalar> Batch<T> {
    /// Factors each matrix as [`getrf`](crate::getrf) does, into new memory.
    pub fn lu(&self, queue: &Queue) -> Result<Lu<T>> {
        let a = self.as_ref().on(queue, "self")?;
        // SAFETY: the factorization writes all three new buffers, which have the shapes that it needs.
        unsafe {
            let lu = Lu {
                factors: self.uninitialised_like(queue, a.count)?,
                pivots: Pivots::uninitialised(queue, a)?,
                info: Info(Buffer::uninitialised(queue, a.count)?),
            };
            let factors = lu.factors.as_ref().on(queue, "self")?;
            let (pivots, info) = (lu.pivots.on(queue, a)?, lu.info.on(queue, a.count)?);
            Program::run(queue, T::PRECISION, |program| factor::write(program, a, factors, pivots, info))?;
            Ok(lu)
        }
    }

    /// Inverts each matrix as [`invert`](crate::invert) does, into new memory.
    pub fn inverse(&self, queue: &Queue) -> Result<Inverse<T>> {
        self.invert(queue, None)
    }

    /// [`inverse`](Self::inverse), with the determinants of the matrices from the same factorization.
    pub fn inverse_with_logdet(&self, queue: &Queue) -> Result<(Inverse<T>, Determinants<T>)> {
        let count = self.layout().count;
        let determinants = Determinants::new(queue, count)?;
        Ok((self.invert(queue, Some(determinants.on(queue, count)?))?, determinants))
    }

    fn invert(&self, queue: &Queue, determinants: Option<DeterminantViews>) -> Result<Inverse<T>> {
        let a = self.as_ref().square_on(queue, "self")?;
        let fused = inverse::is_fused::<T>(queue, a);
        let spare_count = if fused { 0 } else { spare_count(a) };
        // SAFETY: every new buffer is written before it is read, and the workspace is freed in the queue's order. A
        // part's factors never lie in the matrices of the result that it or an earlier part writes.
        unsafe {
            let result = Inverse {
                matrices: self.uninitialised_like(queue, a.count)?,
                info: Info(Buffer::uninitialised(queue, a.count)?),
            };
            let largest_part = a.matrices(0..if fused { 0 } else { spare_count.max(a.count / 2) });
            let workspace = (self.uninitialised_like(queue, spare_count)?, Pivots::uninitialised(queue, largest_part)?);
            let (spare, pivots) = (workspace.0.as_ref().on(queue, "self")?, workspace.1.on(queue, largest_part)?);
            let (x, info) = (result.matrices.as_ref().on(queue, "self")?, result.info.on(queue, a.count)?);
            Program::run(queue, T::PRECISION, |program| {
                if fused {
                    return inverse::write_inverse(program, a, spare, pivots, x, info, determinants);
                }
                // The batch goes in parts, and the unwritten half of the result holds their factors while it can.
                let mut done = 0;
                while done < a.count {
                    let left = a.count - done;
                    let factors = match left / 2 {
                        half if half > spare.count => x.matrices(a.count - half..a.count),
                        _ => spare.matrices(0..left.min(spare.count)),
                    };
                    let part = |view: View| view.matrices(done..done + factors.count);
                    let determinants = determinants
                        .map(|all| DeterminantViews { signs: part(all.signs), logarithms: part(all.logarithms) });
                    let pivots = pivots.matrices(0..factors.count);
                    inverse::write_composed(program, part(a), factors, pivots, part(x), part(info), determinants);
                    done += factors.count;
                }
            })?;
            Ok(result)
        }
    }
}

/// How many matrices like `a` fit in the workspace beside the pivots: the limit is a tenth of the data plus 64 MB.
fn spare_count(a: View) -> usize {
    let bytes = (a.rows * a.columns * a.size).max(1);
    (a.count / 12 + 48_000_000 / bytes).max(1).min(a.count)
}

impl<T: Scalar> Lu<T> {
    /// L and U, packed as [`getrf`](crate::getrf) leaves them.
    pub fn factors(&self) -> &Batch<T> {
        &self.factors
    }

    /// The row interchanges.
    pub fn pivots(&self) -> &Pivots {
        &self.pivots
    }

    /// Which matrices are singular.
    pub fn info(&self) -> &Info {
        &self.info
    }

    /// Waits, and returns [`Error::Singular`](crate::Error::Singular) for the first singular matrix.
    pub fn check(&self, queue: &Queue) -> Result<()> {
        self.info.check(queue)
    }

    /// Overwrites `b` by the solution of A X = B. One factorization may serve a whole batch `b`.
    pub fn solve(&self, queue: &Queue, b: BatchMut<'_, T>) -> Result<()> {
        self.solve_with(queue, Transpose::No, b)
    }

    /// As [`solve`](Self::solve), for A, Aᵀ or Aᴴ.
    pub fn solve_with(&self, queue: &Queue, transpose: Transpose, b: BatchMut<'_, T>) -> Result<()> {
        solve::solve(queue, transpose, self.factors.as_ref(), &self.pivots, Some(&self.info), b)
    }

    /// The inverses, as [`getri`](crate::getri) computes them.
    pub fn inverse(&self, queue: &Queue) -> Result<Batch<T>> {
        let factors = self.factors.as_ref().square_on(queue, "self")?;
        let (pivots, info) = (self.pivots.on(queue, factors)?, self.info.on(queue, factors.count)?);
        // SAFETY: the result is new, has the shape of the factors, and is written whole.
        unsafe {
            let result = self.factors.uninitialised_like(queue, factors.count)?;
            let x = result.as_ref().on(queue, "self")?;
            Program::run(queue, T::PRECISION, |program| {
                inverse::write_getri(program, factors, pivots, x);
                program.push(Op::Fill { to: x, with: Filling::NanWhereFailed { info } });
            })?;
            Ok(result)
        }
    }

    /// The signs and log-determinants.
    pub fn logdet(&self, queue: &Queue) -> Result<Determinants<T>> {
        let mut determinants = Determinants::new(queue, self.factors.layout().count)?;
        logdet(queue, self.factors.as_ref(), &self.pivots, &mut determinants)?;
        Ok(determinants)
    }

    /// Gives the factorizations to another queue, as [`Buffer::hand_over`] does.
    pub fn hand_over(&mut self, to: &Queue) -> Result<()> {
        self.factors.hand_over(to)?;
        self.pivots.hand_over(to)?;
        self.info.hand_over(to)
    }
}
