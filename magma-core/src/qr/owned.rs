//! The owning layer: it allocates results and leaves its inputs alone.

use super::{Reflectors, System, write_geqrf, write_ungqr};
use crate::{
    Batch, BatchMut, BatchRef, Info, Layout, Queue, Result, Scalar, Side, Tau, Transpose,
    backend::{Filling, Op, Part},
    c64,
    error::require,
    matrix::{Failure, View, parts, spare_count},
    program::Program,
    unmqr,
};

/// The QR factorizations of a batch of m × n matrices, from [`Batch::qr`].
#[derive(Debug)]
pub struct Qr<T> {
    factors: Batch<T>,
    tau: Tau<T>,
}

/// The result of [`Batch::least_squares`].
#[derive(Debug)]
pub struct Solution<T> {
    /// The solutions; NaN where A has an exactly singular R.
    pub matrices: Batch<T>,
    /// Which matrices A have one.
    pub info: Info,
}

impl<T: Scalar> Batch<T> {
    /// Factors each matrix as [`geqrf`](crate::geqrf) does, into new memory.
    ///
    /// # Errors
    /// The batch belongs to another queue, or there is no memory for the factors.
    ///
    /// ```
    /// use magma_core::{Batch, Device};
    ///
    /// let queue = Device::best()?.queue()?;
    /// let qr = Batch::from_slice(&queue, &[0.0, 2.0, 0.0, 3.0, 4.0, 0.0], 3, 2, 1)?.qr(&queue)?;
    /// assert_eq!(qr.q(&queue)?.to_vec(&queue)?, [0.0, -1.0, 0.0, -1.0, 0.0, 0.0]);
    /// assert_eq!(qr.r(&queue)?.to_vec(&queue)?, [-2.0, 0.0, -4.0, -3.0]);
    /// # Ok::<(), magma_core::Error>(())
    /// ```
    pub fn qr(&self, queue: &Queue) -> Result<Qr<T>> {
        let a = self.as_ref().on(queue, "self")?;
        // SAFETY: the factorization writes both new buffers, which have the shapes that it needs.
        unsafe {
            let qr = Qr { factors: self.uninitialised_like(queue, a.count)?, tau: Tau::uninitialised(queue, a)? };
            let Reflectors { factors, tau } = qr.reflectors(queue)?;
            Program::run(queue, T::PRECISION, |program| write_geqrf(program, a, factors, tau))?;
            Ok(qr)
        }
    }

    /// Solves A X = B for m × n matrices as [`gels`](crate::gels) does, into new memory. `b` has m rows and X has n.
    ///
    /// Either batch may have one matrix for all those of the other. The workspace holds a copy of at least one system,
    /// however large that is.
    ///
    /// # Errors
    /// The shapes disagree, an argument belongs to another queue, or there is no memory for the result or workspace.
    ///
    /// ```
    /// use magma_core::{Batch, Device};
    ///
    /// let queue = Device::best()?.queue()?;
    /// // The point of x + y = 2 that is nearest to the origin.
    /// let a = Batch::<f64>::from_slice(&queue, &[1.0, 1.0], 1, 2, 1)?;
    /// let solution = a.least_squares(&queue, Batch::from_slice(&queue, &[2.0], 1, 1, 1)?.as_ref())?;
    /// solution.info.check(&queue)?;
    /// assert!(solution.matrices.to_vec(&queue)?.iter().all(|x| (x - 1.0).abs() < 1e-14));
    /// # Ok::<(), magma_core::Error>(())
    /// ```
    pub fn least_squares(&self, queue: &Queue, b: BatchRef<'_, T>) -> Result<Solution<T>> {
        let a = self.as_ref().on(queue, "self")?;
        let b = b.on(queue, "b")?.broadcast(a.count);
        b.check_right_hand_sides(a.broadcast(b.count))?;
        let ((m, n), (a_part, b_part)) = ((a.rows, a.columns), part_counts(a, b));
        // SAFETY: the result is new and is written whole. The workspace is written before it is read, and is freed in
        // the queue's order.
        unsafe {
            let solution = Solution {
                matrices: Self::uninitialised(queue, Layout::dense(b.order, n, b.columns, b.count))?,
                info: Info::uninitialised(queue, a.count, Failure::Singular)?,
            };
            let (x, info) = (solution.matrices.as_ref().on(queue, "self")?, solution.info.on(queue, a.count)?);
            let factored = a.matrices(0..a_part);
            let qr = Qr {
                factors: self.uninitialised_like(queue, factored.count)?,
                tau: Tau::uninitialised(queue, factored)?,
            };
            let sides = Self::uninitialised(queue, Layout::dense(b.order, m.max(n), b.columns, b_part))?;
            let (q, sides) = (qr.reflectors(queue)?, sides.as_ref().on(queue, "self")?);
            Program::run(queue, T::PRECISION, |program| solve_in_parts(program, [a, b, x, info], q, sides))?;
            Ok(solution)
        }
    }
}

/// How many matrices of `a` and of `b` the workspace of [`Batch::least_squares`] holds.
fn part_counts(a: View, b: View) -> (usize, usize) {
    let (m, n) = (a.rows, a.columns);
    let [a_bytes, b_bytes] = [m * n + m.min(n), m.max(n) * b.columns].map(|len| len.saturating_mul(a.size));
    let systems = spare_count(a, a_bytes.saturating_add(b_bytes)).max(1);
    // One A for all is copied once, so its size does not limit the right-hand sides. They leave it half the room.
    let sides = if a.count == 1 { spare_count(b, b_bytes.saturating_mul(2)).max(systems) } else { systems };
    (systems.min(a.count), sides.min(b.count))
}

/// `gels` on copies, of as many matrices at a time as `q` and `sides` have room for.
fn solve_in_parts(program: &mut Program, [a, b, x, info]: [View; 4], q: Reflectors, sides: View) {
    for matrices in parts(a.count, q.factors.count) {
        let [factors, tau] = [q.factors, q.tau].map(|view| view.matrices(0..matrices.len()));
        let [part, info] = [a, info].map(|view| view.matrices(matrices.clone()));
        let system = System::factor(program, part, factors, tau, info);
        let [b, x] = [b, x].map(|view| if a.count == 1 { view } else { view.matrices(matrices.clone()) });
        for matrices in parts(b.count, sides.count) {
            let sides = sides.matrices(0..matrices.len());
            program.push(Op::copy(b.matrices(matrices.clone()), sides.row_range(0..b.rows)));
            system.solve(program, Transpose::No, sides);
            program.push(Op::copy(sides.row_range(0..x.rows), x.matrices(matrices)));
        }
    }
}

impl<T: Scalar> Qr<T> {
    /// R and the reflectors, packed as [`geqrf`](crate::geqrf) leaves them.
    pub fn factors(&self) -> &Batch<T> {
        &self.factors
    }

    /// The reflectors' scalars.
    pub fn tau(&self) -> &Tau<T> {
        &self.tau
    }

    /// The first min(m, n) columns of Q.
    pub fn q(&self, queue: &Queue) -> Result<Batch<T>> {
        let Reflectors { factors, tau } = self.reflectors(queue)?;
        // SAFETY: forming Q writes the whole result.
        unsafe {
            Batch::written(queue, Layout::dense(factors.order, factors.rows, tau.rows, tau.count), |program, q| {
                write_ungqr(program, factors, Reflectors { factors: q, tau });
            })
        }
    }

    /// The first min(m, n) rows of R, with zeros below the diagonal.
    pub fn r(&self, queue: &Queue) -> Result<Batch<T>> {
        let Reflectors { factors, tau } = self.reflectors(queue)?;
        let from = factors.row_range(0..tau.rows);
        // SAFETY: the two triangles make up the whole result.
        unsafe {
            Batch::written(queue, Layout::dense(from.order, from.rows, from.columns, from.count), |program, to| {
                program.push(Op::Fill { to, part: Part::Lower, with: Filling::ZERO });
                program.push(Op::Combine { alpha: c64::ONE, from, beta: c64::ZERO, to, part: Part::Upper });
            })
        }
    }

    /// Overwrites `c` by op(Q) C or C op(Q), for the whole m × m Q. One factorization may serve a whole batch `c`.
    ///
    /// # Errors
    /// Those of [`unmqr`].
    pub fn apply_q(&self, queue: &Queue, side: Side, transpose: Transpose, c: BatchMut<'_, T>) -> Result<()> {
        unmqr(queue, side, transpose, self.factors.as_ref(), &self.tau, c)
    }

    /// Overwrites the first n of the m rows of `b` by the least-squares solution of A X = B, as [`gels`](crate::gels)
    /// does. `b` is NaN where R is exactly singular. One factorization may serve a whole batch `b`.
    ///
    /// # Errors
    /// A is wide, the shapes disagree, an argument belongs to another queue, or the workspace finds no memory.
    pub fn solve(&self, queue: &Queue, b: BatchMut<'_, T>) -> Result<()> {
        let (q, b) = (self.reflectors(queue)?, b.as_ref().on(queue, "b")?);
        let View { rows, columns, count, .. } = q.factors;
        require!(
            rows >= columns,
            "`self` is the QR of {rows} × {columns} matrices, but they must not be wide: use `Batch::least_squares`"
        );
        b.check_right_hand_sides(q.factors.broadcast(b.count))?;
        // SAFETY: the status is written before it is read, and is freed in the queue's order. The shapes agree, the
        // queue owns all of them, and `b` is borrowed mutably.
        unsafe {
            let workspace = Info::uninitialised(queue, count, Failure::Singular)?;
            let info = workspace.on(queue, count)?;
            Program::run(queue, T::PRECISION, |program| {
                program.find_zero_on_diagonal(q.r(), info);
                System { q, is_wide: false, info }.solve(program, Transpose::No, b);
            })
        }
    }

    /// Gives the factorizations to another queue, as [`Buffer::hand_over`](crate::Buffer::hand_over) does.
    pub fn hand_over(&mut self, to: &Queue) -> Result<()> {
        self.factors.hand_over(to)?;
        self.tau.hand_over(to)
    }

    fn reflectors(&self, queue: &Queue) -> Result<Reflectors> {
        let factors = self.factors.as_ref().on(queue, "self")?;
        Ok(Reflectors { factors, tau: self.tau.on(queue, factors)? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_large_matrix_solves_many_right_hand_sides_in_few_parts() {
        let view = |columns, count| View::strided(0, 8, Layout::column_major(5000, columns, count));
        let (systems, sides) = part_counts(view(1000, 1), view(1, 100_000));
        assert_eq!(systems, 1);
        assert!((100_000 / 30..100_000 / 10).contains(&sides), "{sides}");
        assert_eq!(part_counts(view(1000, 28), view(1, 28)), (2, 2));
    }
}
