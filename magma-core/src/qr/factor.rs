//! A = Q R.

use std::ops::Range;

use magma_macros::precisions;

use super::Reflectors;
use crate::{
    BatchMut, Queue, Result, Scalar, Tau,
    backend::Op,
    matrix::View,
    plan::{Plan, Routine},
    program::Program,
    schedule::{self, LargeSteps, Operands, Steps},
};

/// Factors each m × n matrix as A = Q R, by Householder reflectors: LAPACK's `geqrf`.
///
/// `a` is overwritten by R, whose diagonal is real, and below that by the vectors v without their leading ones.
/// Q is the product of the min(m, n) reflectors I - `tau[j]` v vᴴ. Columns near overflow or underflow are scaled.
///
/// # Errors
/// `tau` is for another shape, or an argument belongs to another queue.
///
/// ```
/// use magma_core::{Batch, Device, Tau, geqrf};
///
/// let queue = Device::best()?.queue()?;
/// let mut a = Batch::from_slice(&queue, &[0.0, 2.0, 3.0, 4.0], 2, 2, 1)?;
/// let mut tau = Tau::new(&queue, 2, 1)?;
/// geqrf(&queue, a.as_mut(), &mut tau)?;
/// assert_eq!(a.to_vec(&queue)?, [-2.0, 1.0, -4.0, -3.0]);
/// assert_eq!(tau.to_vec(&queue)?, [1.0, 0.0]);
/// # Ok::<(), magma_core::Error>(())
/// ```
#[precisions]
pub fn geqrf<T: Scalar>(queue: &Queue, a: BatchMut<'_, T>, tau: &mut Tau<T>) -> Result<()> {
    let a = a.as_ref().on(queue, "a")?;
    let tau = tau.on(queue, a)?;
    // SAFETY: the shapes agree, the queue owns both, and each is borrowed mutably.
    unsafe { Program::run(queue, T::PRECISION, |program| write_geqrf(program, a, a, tau)) }
}

/// Factors `source` into `factors`, which may be the same view.
pub(crate) fn write_geqrf(program: &mut Program, source: View, factors: View, tau: View) {
    if factors.is_empty() {
        return;
    }
    let plan = program.plan(Routine::Geqrf, factors, 0);
    if plan.is_leaf() {
        return program.push(Op::Qr { source, factors, tau, plan });
    }
    if source != factors {
        program.push(Op::copy(source, factors));
    }
    let (operands, n) = (Operands::new(factors, Some(tau), None), factors.columns);
    match plan {
        Plan::Blocked { block, leaf, .. } => {
            schedule::right_looking(program, &BlockedQr { leaf, ..BlockedQr::on(operands) }, tau.rows, n, block)
        }
        _ => schedule::factor::<BlockedQr>(program, operands, 0..n, plan),
    }
}

pub(crate) struct BlockedQr {
    a: View,
    q: Reflectors,
    leaf: usize,
}

impl LargeSteps for BlockedQr {
    const ROUTINE: Routine = Routine::Geqrf;

    fn on(Operands { a, panels, records, .. }: Operands) -> Self {
        Self { a, q: Reflectors { factors: panels, tau: records }, leaf: usize::MAX }
    }

    fn factor_leaf(&self, program: &mut Program, panel: Range<usize>, plan: Plan) {
        let Reflectors { factors, tau } = self.q.panel(panel);
        program.push(Op::Qr { source: factors, factors, tau, plan });
    }
}

impl Steps for BlockedQr {
    /// A panel that no one kernel takes is the same steps on its two halves.
    fn factor_panel(&self, program: &mut Program, panel: Range<usize>) {
        if let Some(plan) = self.q.panel(panel.clone()).leaf_plan(program, Routine::Geqrf, self.leaf) {
            return self.factor_leaf(program, panel, plan);
        }
        let (left, right) = schedule::halves(panel, self.leaf);
        self.factor_panel(program, left.clone());
        self.apply_panel(program, left, right.clone());
        self.factor_panel(program, right);
    }

    fn apply_panel(&self, program: &mut Program, panel: Range<usize>, columns: Range<usize>) {
        let c = self.a.block(panel.start..self.a.rows, columns);
        self.q.panel(panel).apply_adjoint(program, c);
    }
}
