//! The shapes of a case's operands, and its count of operations.

use magma_core::{
    Side, Transpose,
    plan::{Problem, Routine::*},
};
use rand::{SeedableRng, rngs::SmallRng, seq::SliceRandom};

use super::Case;

/// Something for each matrix argument of a call. One that the routine lacks is 0 × 0.
#[derive(Clone, Copy, Debug)]
pub struct Operands<T> {
    /// The first matrix, which a factorization overwrites.
    pub a: T,
    /// The second factor of a product.
    pub b: T,
    /// What any other result overwrites, such as right-hand sides.
    pub x: T,
}

impl<T> Operands<T> {
    /// `change` of each.
    pub fn map<U>(self, mut change: impl FnMut(T) -> U) -> Operands<U> {
        Operands { a: change(self.a), b: change(self.b), x: change(self.x) }
    }
}

impl Case {
    /// The rows and columns of each operand as it is stored.
    pub fn shapes(&self) -> Operands<(usize, usize)> {
        let Problem { routine, m, n, rhs, .. } = self.problem;
        let stored =
            |transpose, rows, columns| if transpose == Transpose::No { (rows, columns) } else { (columns, rows) };
        let (whole, none) = ((m, n), (0, 0));
        let (a, b, x) = match routine {
            Geqrf if self.with_q => (whole, none, (m, m.min(n))),
            Getrf | Potrf | Geqrf => (whole, none, none),
            Getri | Inverse | Potri | Ungqr | Laswp | Lacpy => (whole, none, whole),
            Unmqr | Trsm if self.side == Side::Right => (whole, none, (rhs, m)),
            Getrs | Gesv | Potrs | Posv | Unmqr | Trsm => (whole, none, (m, rhs)),
            Gels => (whole, none, (m.max(n), rhs)),
            Gemm => (stored(self.transpose, m, rhs), stored(self.transpose_b, rhs, n), whole),
            Gemv => (stored(self.transpose, m, n), (n, 1), (m, 1)),
            Herk => (stored(self.transpose, n, rhs), none, whole),
            Geadd => (stored(self.transpose, m, n), none, whole),
            Laset => (none, none, whole),
        };
        Operands { a, b, x }
    }

    /// About the entries in one matrix of each operand, and never 0. It is a float so that it cannot overflow.
    pub fn entries(&self) -> f64 {
        let Operands { a, b, x } = self.shapes().map(|(rows, columns)| rows.max(1) as f64 * columns.max(1) as f64);
        a + b + x
    }

    /// The orders in a mixed batch: a seeded shuffle of 1 to n, over and over.
    pub fn orders(&self) -> impl Iterator<Item = usize> + use<> {
        let mut orders = Vec::from_iter(1..=self.problem.n);
        orders.shuffle(&mut SmallRng::seed_from_u64(0));
        orders.into_iter().cycle().take(self.problem.batch)
    }

    /// One matrix of a mixed batch. The depth of a product follows the order.
    pub fn of_order(&self, n: usize) -> Self {
        let rhs = if self.problem.routine == Gemm { n } else { self.problem.rhs };
        Self { problem: Problem { m: n, n, rhs, batch: 1, ..self.problem }, mixed: false, ..*self }
    }

    /// The leading terms of LAPACK's count of real operations, for the whole batch.
    pub fn flops(&self) -> f64 {
        if self.mixed {
            return self.orders().map(|n| self.of_order(n).flops()).sum();
        }
        let Problem { routine, precision, m, n, rhs, batch } = self.problem;
        let (long, short, rhs) = (m.max(n) as f64, m.min(n) as f64, rhs as f64);
        let (lu, sweep) = (short * short * (long - short / 3.0), short * short * rhs);
        let reflect = 4.0 * long * short * rhs - 2.0 * sweep;
        let per_matrix = match routine {
            Getrf | Potri => lu,
            Getrs | Potrs => 2.0 * sweep,
            Gesv => lu + 2.0 * sweep,
            Geqrf if self.with_q => 4.0 * lu,
            Getri | Geqrf | Ungqr => 2.0 * lu,
            Inverse => 3.0 * lu,
            Potrf => lu / 2.0,
            Posv => lu / 2.0 + 2.0 * sweep,
            Unmqr => reflect,
            Gels => 2.0 * lu + reflect + sweep,
            Gemm => 2.0 * long * short * rhs,
            Gemv | Geadd => 2.0 * long * short,
            Trsm | Herk => sweep,
            Laswp | Lacpy | Laset => 0.0,
        };
        per_matrix * batch as f64 * if precision.is_complex() { 4.0 } else { 1.0 }
    }
}
