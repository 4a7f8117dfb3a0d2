//! The owning layer: it allocates results and leaves its inputs alone.

use super::{
    factor,
    inverse::{self, Factorization},
    solve,
};
use crate::{
    Batch, BatchMut, Buffer, Determinants, Info, Pivots, Queue, Result, Scalar, Transpose,
    backend::{DeterminantViews, Op},
    logdet,
    matrix::{Failure, View, spare_count},
    plan::Plan,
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
    ///
    /// # Errors
    /// The batch belongs to another queue, or there is no memory for the factors.
    pub fn lu(&self, queue: &Queue) -> Result<Lu<T>> {
        let a = self.as_ref().on(queue, "self")?;
        // SAFETY: the factorization writes all three new buffers, which have the shapes that it needs.
        unsafe {
            let lu = Lu {
                factors: self.uninitialised_like(queue, a.count)?,
                pivots: Pivots::uninitialised(queue, a)?,
                info: Info::uninitialised(queue, a.count, Failure::Singular)?,
            };
            let factors = lu.factors.as_ref().on(queue, "self")?;
            let (pivots, info) = (lu.pivots.on(queue, a)?, lu.info.on(queue, a.count)?);
            Program::run(queue, T::PRECISION, |program| factor::write(program, a, factors, pivots, info))?;
            Ok(lu)
        }
    }

    /// Inverts each matrix as [`invert`](crate::invert) does, into new memory.
    ///
    /// # Errors
    /// The matrices are not square or belong to another queue, or there is no memory for the result.
    ///
    /// ```
    /// use magma_core::{Batch, Device};
    ///
    /// let queue = Device::best()?.queue()?;
    /// let inverse = Batch::from_slice(&queue, &[1.0, 2.0, 3.0, 4.0], 2, 2, 1)?.inverse(&queue)?;
    /// inverse.info.check(&queue)?;
    /// assert_eq!(inverse.matrices.to_vec(&queue)?, [-2.0, 1.0, 1.5, -0.5]);
    /// # Ok::<(), magma_core::Error>(())
    /// ```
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
        // SAFETY: the result is new, has the shape of `a`, and is written whole.
        unsafe {
            let result = Inverse {
                matrices: self.uninitialised_like(queue, a.count)?,
                info: Info::uninitialised(queue, a.count, Failure::Singular)?,
            };
            let (x, info) = (result.matrices.as_ref().on(queue, "self")?, result.info.on(queue, a.count)?);
            let spare_count = spare_count(a, (a.rows * a.rows).saturating_mul(a.size));
            match inverse::plan::<T>(queue, a) {
                Plan::Composed if spare_count == 0 => invert_in_result::<T>(queue, a, x, info, determinants)?,
                Plan::Composed => {
                    let spare = self.uninitialised_like(queue, spare_count.min(a.count))?;
                    invert_in_parts::<T>(queue, a, spare.as_ref().on(queue, "self")?, x, info, determinants)?;
                }
                plan => {
                    let invert = Op::Invert { source: a, inverse: x, info, determinants, plan };
                    Program::run(queue, T::PRECISION, |program| program.push(invert))?;
                }
            }
            Ok(result)
        }
    }
}

/// Inverts `a` into `x` part by part. The unwritten half of `x` holds a part's factors while it is larger than `spare`.
///
/// # Safety
/// The views must be distinct memory of the queue, with the shapes of an inverse.
unsafe fn invert_in_parts<T: Scalar>(
    queue: &Queue,
    a: View,
    spare: View,
    x: View,
    info: View,
    determinants: Option<DeterminantViews>,
) -> Result<()> {
    let largest_part = a.matrices(0..spare.count.max(a.count / 2));
    // SAFETY: the caller's promise. The pivots are written before they are read, and a part's factors never lie in the
    // matrices that it or an earlier part writes.
    unsafe {
        let workspace = Pivots::uninitialised(queue, largest_part)?;
        let pivots = workspace.on(queue, largest_part)?;
        Program::run(queue, T::PRECISION, |program| {
            let mut done = 0;
            while done < a.count {
                let left = a.count - done;
                let factors = match left / 2 {
                    half if half > spare.count => x.matrices(a.count - half..a.count),
                    _ => spare.matrices(0..left.min(spare.count)),
                };
                let part = |view: View| view.matrices(done..done + factors.count);
                let determinants = determinants
                    .map(|all| DeterminantViews { signs: all.signs.map(part), logarithms: part(all.logarithms) });
                let lu = Factorization {
                    factors,
                    pivots: pivots.matrices(0..factors.count),
                    info: part(info),
                    determinants,
                };
                inverse::write_inverse(program, Plan::Composed, part(a), lu, part(x));
                done += factors.count;
            }
        })
    }
}

/// Factors `a` into `x` and inverts it there: for a few matrices, each too large for the workspace.
///
/// # Safety
/// As for [`invert_in_parts`].
unsafe fn invert_in_result<T: Scalar>(
    queue: &Queue,
    a: View,
    x: View,
    info: View,
    determinants: Option<DeterminantViews>,
) -> Result<()> {
    let width = (a.rows / 24).next_multiple_of(32);
    // SAFETY: the caller's promise, and the workspace is written before it is read.
    unsafe {
        let len = 2 * a.rows * width;
        let (pivots, strips) = (Pivots::uninitialised(queue, a)?, Buffer::<T>::uninitialised(queue, len * a.count)?);
        let lu = Factorization { factors: x, pivots: pivots.on(queue, a)?, info, determinants };
        let workspace = strips.vectors(queue, "self", len, a.count)?;
        Program::run(queue, T::PRECISION, |program| {
            lu.write(program, a);
            inverse::write_in_place(program, lu, workspace, width);
        })
    }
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
    ///
    /// # Errors
    /// Those of [`getrs`](crate::getrs).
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
                inverse::write_from_factors(program, factors, pivots, x, info)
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
