//! The leading columns of Q, from its reflectors.

use std::ops::Range;

use magma_macros::precisions;

use super::{Reflectors, block::Block};
use crate::{
    BatchMut, Queue, Result, Scalar, Tau,
    backend::{Filling, Op, Part},
    error::require,
    matrix::View,
    matrix::parts,
    plan::{Plan, Routine},
    program::Program,
    schedule,
};

/// Overwrites the m × n `a` by the first n columns of the Q of [`geqrf`](crate::geqrf): LAPACK's `ungqr` and `orgqr`.
///
/// Q is the product of as many reflectors as `tau` has, from the leading columns of `a`. The other entries of `a` have
/// no effect, so the whole of Q comes from a square `a` that starts with the factors.
///
/// # Errors
/// `a` has more columns than rows or fewer than `tau` has reflectors, the counts disagree, or an argument belongs to
/// another queue.
///
/// ```
/// use magma_core::{Batch, Device, Tau, geqrf, ungqr};
///
/// let queue = Device::best()?.queue()?;
/// let mut a = Batch::from_slice(&queue, &[0.0, 2.0, 3.0, 4.0], 2, 2, 1)?;
/// let mut tau = Tau::new(&queue, 2, 1)?;
/// geqrf(&queue, a.as_mut(), &mut tau)?;
/// ungqr(&queue, a.as_mut(), &tau)?;
/// assert_eq!(a.to_vec(&queue)?, [0.0, -1.0, -1.0, 0.0]);
/// # Ok::<(), magma_core::Error>(())
/// ```
#[precisions(real = "orgqr")]
pub fn ungqr<T: Scalar>(queue: &Queue, a: BatchMut<'_, T>, tau: &Tau<T>) -> Result<()> {
    let a = a.as_ref().on(queue, "a")?;
    require!(a.columns <= a.rows, "`a` is {} × {}, but it must not have more columns than rows", a.rows, a.columns);
    let q = Reflectors { factors: a, tau: tau.leading_on(queue, a)? };
    // SAFETY: the shapes agree, the queue owns both, and `a` alone is written and is borrowed mutably.
    unsafe { Program::run(queue, T::PRECISION, |program| write_ungqr(program, a, q)) }
}

/// Goes from the last reflector to the first, so that each meets only the rows and columns from its own on. The
/// reflectors are in `source`, which may be `q.factors`.
pub(crate) fn write_ungqr(program: &mut Program, source: View, q: Reflectors) {
    let (a, k) = (q.factors, q.tau.rows);
    program.push(Op::Fill { to: a.block(k..a.rows, k..a.columns), part: Part::All, with: Filling::IDENTITY });
    let v = a.column_range(0..k);
    if v.is_empty() {
        return;
    }
    let (plan, source) = (program.plan(Routine::Ungqr, v, 0), source.column_range(0..k));
    if plan.is_leaf() && k == a.columns {
        return program.push(Op::FormQ { source, a, tau: q.tau, plan });
    }
    if source != v {
        program.push(Op::copy(source, v));
    }
    match plan {
        Plan::Blocked { block, leaf, .. } => {
            for panel in parts(k, block).rev() {
                extend(program, q, panel.clone(), panel.end..a.columns);
                form_panel(program, q, panel, leaf);
            }
        }
        Plan::Large { block, .. } => {
            for panel in parts(k, Block::width(a, block)).rev() {
                let c = formed_columns(program, q, panel.clone(), panel.end..a.columns);
                for matrices in Block::groups(a, panel.len()) {
                    let own = q.matrices(matrices.clone()).panel(panel.clone());
                    let block = Block::of(program, own);
                    block.apply_past_zeros(program, c.matrices(matrices), false, panel.len());
                    block.form(program, own.factors);
                }
            }
        }
        plan => {
            extend(program, q, 0..k, k..a.columns);
            program.push(Op::FormQ { source: v, a: v, tau: q.tau, plan });
        }
    }
}

/// Applies the reflectors of `panel` to `columns`, which are formed from the row below the panel's on.
fn extend(program: &mut Program, q: Reflectors, panel: Range<usize>, columns: Range<usize>) {
    let c = formed_columns(program, q, panel.clone(), columns);
    q.panel(panel).apply(program, c);
}

/// What `panel` is then applied to: those `columns`, with zeros in its own rows.
fn formed_columns(program: &mut Program, q: Reflectors, panel: Range<usize>, columns: Range<usize>) -> View {
    let c = q.factors.block(panel.start..q.factors.rows, columns);
    program.push(Op::Fill { to: c.row_range(0..panel.len()), part: Part::All, with: Filling::ZERO });
    c
}

fn form_panel(program: &mut Program, q: Reflectors, panel: Range<usize>, leaf: usize) {
    let own = q.panel(panel.clone());
    if let Some(plan) = own.leaf_plan(program, Routine::Ungqr, leaf) {
        return program.push(Op::FormQ { source: own.factors, a: own.factors, tau: own.tau, plan });
    }
    let (left, right) = schedule::halves(panel, leaf);
    form_panel(program, q, right.clone(), leaf);
    extend(program, q, left.clone(), right);
    form_panel(program, q, left, leaf);
}
