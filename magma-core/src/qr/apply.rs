//! Multiplying by Q without forming it.

use std::ops::Range;

use itertools::iproduct;
use magma_macros::precisions;

use super::block::Block;
use crate::{
    BatchMut, BatchRef, Queue, Result, Scalar, Side, Tau, Transpose,
    backend::Op,
    matrix::{View, parts},
    plan::{Plan, Routine},
    program::Program,
};

/// Overwrites `c` by op(Q) C or C op(Q), for the square Q of [`geqrf`](crate::geqrf): LAPACK's `unmqr` and `ormqr`.
///
/// Q is the product of as many reflectors as `tau` has, from the leading columns of `factors`. There is a Q for each
/// matrix of `c`, or one for all of them. Unlike LAPACK's, it takes every [`Transpose`] in every precision.
///
/// # Errors
/// The shapes disagree, or an argument belongs to another queue.
///
/// ```
/// use magma_core::{Batch, Device, Side, Transpose, unmqr};
///
/// let queue = Device::best()?.queue()?;
/// let mut a = Batch::from_slice(&queue, &[0.0, 2.0, 3.0, 4.0], 2, 2, 1)?;
/// let qr = a.qr(&queue)?;
/// unmqr(&queue, Side::Left, Transpose::Conjugate, qr.factors().as_ref(), qr.tau(), a.as_mut())?;
/// assert_eq!(a.to_vec(&queue)?, [-2.0, 0.0, -4.0, -3.0]);
/// # Ok::<(), magma_core::Error>(())
/// ```
#[precisions(real = "ormqr")]
pub fn unmqr<T: Scalar>(
    queue: &Queue,
    side: Side,
    transpose: Transpose,
    factors: BatchRef<'_, T>,
    tau: &Tau<T>,
    c: BatchMut<'_, T>,
) -> Result<()> {
    let (factors, c) = (factors.on(queue, "factors")?, c.as_ref().on(queue, "c")?);
    let q = Reflectors { factors, tau: tau.leading_on(queue, factors)? }.broadcast(c.count);
    c.check_beside("c", side, "Q", q.factors)?;
    let (adjoint, conjugate) = as_left(side, transpose);
    let q = if conjugate { q.conjugated() } else { q };
    // SAFETY: the shapes agree, the queue owns all three, and `c` alone is written and is borrowed mutably.
    unsafe { Program::run(queue, T::PRECISION, |program| q.reflect(program, side.as_left(c), adjoint)) }
}

/// Whether op(Q) from `side` takes the adjoint of Q, and its conjugate, once it is put on the left: C X = (Xᵀ Cᵀ)ᵀ, and a
/// transpose is both.
pub(crate) fn as_left(side: Side, transpose: Transpose) -> (bool, bool) {
    let adjoint = (transpose != Transpose::No) ^ (side == Side::Right);
    (adjoint, adjoint ^ (transpose == Transpose::Conjugate))
}

/// Q, as `geqrf` leaves it. There may be fewer `tau` than `factors` has room for.
#[derive(Clone, Copy)]
pub(crate) struct Reflectors {
    pub factors: View,
    pub tau: View,
}

impl Reflectors {
    /// Those in `columns`, on the rows that they change.
    pub fn panel(self, columns: Range<usize>) -> Self {
        let factors = self.factors.block(columns.start..self.factors.rows, columns.clone());
        Self { factors, tau: self.tau.row_range(columns) }
    }

    /// Those of conj(Q) conj(R).
    pub fn conjugated(self) -> Self {
        Self { factors: self.factors.conjugated(), ..self }
    }

    pub fn matrices(self, matrices: Range<usize>) -> Self {
        Self { factors: self.factors.matrices(matrices.clone()), tau: self.tau.matrices(matrices) }
    }

    pub fn broadcast(self, count: usize) -> Self {
        Self { factors: self.factors.broadcast(count), tau: self.tau.broadcast(count) }
    }

    /// The square on whose diagonal R starts.
    pub fn r(self) -> View {
        self.factors.block(0..self.tau.rows, 0..self.tau.rows)
    }

    /// The one kernel that runs `routine` on this panel, if it is at most `leaf` wide and there is one.
    pub fn leaf_plan(self, program: &Program, routine: Routine, leaf: usize) -> Option<Plan> {
        (self.tau.rows <= leaf).then(|| program.leaf_plan_if_any(routine, self.factors, 0))?
    }

    /// C = Q C.
    pub fn apply(self, program: &mut Program, c: View) {
        self.reflect(program, c, false);
    }

    /// C = Qᴴ C.
    pub fn apply_adjoint(self, program: &mut Program, c: View) {
        self.reflect(program, c, true);
    }

    /// Either of those.
    pub fn reflect(self, program: &mut Program, c: View, adjoint: bool) {
        let v = self.factors.column_range(0..self.tau.rows);
        if v.is_empty() || c.is_empty() {
            return;
        }
        let block = match program.plan(Routine::Unmqr, v, c.columns) {
            Plan::Products { block } => Block::width(c, block.min(v.columns)),
            plan => return program.push(Op::Reflect { v, tau: self.tau, c, adjoint, plan }),
        };
        let mut panels: Vec<_> = parts(v.columns, block).collect();
        if !adjoint {
            panels.reverse();
        }
        for (matrices, panel) in iproduct!(Block::groups(c, block), panels) {
            let c = c.matrices(matrices.clone()).row_range(panel.start..c.rows);
            Block::of(program, self.matrices(matrices).panel(panel)).apply(program, c, adjoint);
        }
    }
}
