//! An operation on a batch, as the same operation on each of its matrices.

use rayon::prelude::*;

use super::{arithmetic, blas, lu, matrix::Matrix};
use crate::{
    Scalar,
    backend::{Filling, Op},
    matrix::View,
};

/// Multiply-adds or moves that repay handing a task to another thread.
const TASK_WORK: usize = 1 << 15;

/// # Safety
/// As for [`Backend::run`](crate::backend::Backend::run), with `T` as the precision.
pub unsafe fn run<T: Scalar>(op: &Op) {
    // SAFETY: the views are valid until this returns. Each task has its own `k`, written matrices do not overlap, and
    // only those that `Op` calls outputs are written.
    let matrix = |view: &View, k| unsafe { Matrix::<T>::of(view, k) };
    // SAFETY: likewise.
    let integers = |view: &View, k| unsafe { Matrix::<i32>::of(view, k) };
    // SAFETY: likewise.
    let reals = |view: &View, k| unsafe { Matrix::<T::Real>::of(view, k) };

    match op {
        Op::Factor { source, factors, pivots, info, first, .. } => for_each_matrix(factors, pivots.rows, |k| {
            let (a, info) = (matrix(factors, k), integers(info, k));
            if source != factors {
                a.copy_from(matrix(source, k));
            }
            let zero_pivot = lu::factor(a, integers(pivots, k), *first);
            if *first == 0 || info.read(0, 0) == 0 {
                info.write(0, 0, as_info(zero_pivot));
            }
        }),
        Op::Substitute { triangles, pivots, x, sweeps, .. } => for_each_matrix(x, x.rows, |k| {
            let pivots = pivots.as_ref().map(|pivots| integers(pivots, k));
            lu::substitute(matrix(triangles, k), pivots, matrix(x, k), *sweeps);
        }),
        Op::SwapRows { a, pivots, first, reverse } => {
            for_each_matrix(a, 1, |k| blas::swap_rows(matrix(a, k), integers(pivots, k), *first, *reverse));
        }
        Op::SubtractProduct { a, b, c, .. } => {
            for_each_matrix(c, a.columns, |k| blas::subtract_product(matrix(a, k), matrix(b, k), matrix(c, k)));
        }
        Op::Copy { from, to } => for_each_matrix(to, 1, |k| matrix(to, k).copy_from(matrix(from, k))),
        Op::Fill { to, with: Filling::Zero } => for_each_matrix(to, 1, |k| matrix(to, k).fill(|_, _| T::zero())),
        Op::Fill { to, with: Filling::Identity } => for_each_matrix(to, 1, |k| matrix(to, k).set_identity()),
        Op::Fill { to, with: Filling::NanWhereFailed { info } } => for_each_matrix(info, 1, |k| {
            if integers(info, k).read(0, 0) != 0 {
                matrix(to, k).fill(|_, _| arithmetic::nan());
            }
        }),
        Op::ScanDiagonal { factors, pivots, determinants, info } => for_each_matrix(factors, 1, |k| {
            let factors = matrix(factors, k);
            if let Some(info) = info {
                integers(info, k).write(0, 0, as_info(lu::first_zero_pivot(factors)));
            }
            if let Some(determinants) = determinants {
                let (sign, logarithm) = lu::determinant(factors, integers(pivots, k));
                matrix(&determinants.signs, k).write(0, 0, sign);
                reals(&determinants.logarithms, k).write(0, 0, logarithm);
            }
        }),
        Op::FactorAndSolve { .. } | Op::Invert { .. } => unreachable!("`Host::prepare` refuses fused operations"),
    }
}

/// Calls `task` with the index of each matrix of `view`, in parallel if there is enough work.
fn for_each_matrix(view: &View, work_per_entry: usize, task: impl Fn(usize) + Send + Sync) {
    let work = (view.rows * view.columns).saturating_mul(work_per_entry);
    let matrices_per_task = TASK_WORK.div_ceil(work.max(1));
    if view.count < 2 * matrices_per_task {
        (0..view.count).for_each(task);
    } else {
        (0..view.count).into_par_iter().with_min_len(matrices_per_task).for_each(task);
    }
}

fn as_info(zero_pivot: Option<usize>) -> i32 {
    zero_pivot.map_or(0, |column| column as i32 + 1)
}
