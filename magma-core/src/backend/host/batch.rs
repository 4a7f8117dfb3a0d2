//! An operation on a batch, as the same operation on each of its matrices.

use std::ptr;

use rayon::prelude::*;

use super::{arithmetic, blas, cholesky, elementwise, lu, matrix::Matrix, qr};
use crate::{
    Scalar,
    backend::{Direction, Filling, Op, Part},
    matrix::View,
    scalar::narrow,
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
    let copied = |source: &View, factors: &View, part, k| {
        let (from, to) = (matrix(source, k), matrix(factors, k));
        if source != factors {
            elementwise::fill(to, part, |i, j| from.read(i, j));
        }
        to
    };

    match op {
        Op::Factor { source, factors, pivots, info, first, .. } => for_each_matrix(factors, pivots.rows, |k| {
            let zero_pivot = lu::factor(copied(source, factors, Part::All, k), integers(pivots, k), *first);
            record_failure(integers(info, k), *first, zero_pivot);
        }),
        Op::Cholesky { source, factors, info, first, x: None, .. } => for_each_matrix(factors, factors.rows, |k| {
            let failed = cholesky::factor(copied(source, factors, Part::Lower, k));
            record_failure(integers(info, k), *first, failed.map(|column| first + column));
        }),
        Op::Qr { source, factors, tau, .. } => {
            for_each_matrix(factors, tau.rows, |k| qr::factor(copied(source, factors, Part::All, k), matrix(tau, k)));
        }
        Op::FormQ { source, a, tau, .. } => {
            for_each_matrix(a, tau.rows, |k| qr::form(copied(source, a, Part::All, k), matrix(tau, k)))
        }
        Op::Reflect { v, tau, c, adjoint, .. } => {
            for_each_matrix(c, tau.rows, |k| qr::reflect(matrix(v, k), matrix(tau, k), matrix(c, k), *adjoint));
        }
        Op::Substitute { triangles, pivots, x, sweeps, .. } => for_each_matrix(x, x.rows, |k| {
            let pivots = pivots.as_ref().map(|pivots| integers(pivots, k));
            lu::substitute(matrix(triangles, k), pivots, matrix(x, k), *sweeps);
        }),
        Op::SwapRows { a, pivots, first, reverse } => {
            for_each_matrix(a, 1, |k| blas::swap_rows(matrix(a, k), integers(pivots, k), *first, *reverse));
        }
        Op::Product { alpha, a, b, beta, c, part, .. } => for_each_matrix(c, a.columns, |k| {
            blas::multiply_part(narrow(*alpha), matrix(a, k), matrix(b, k), narrow(*beta), matrix(c, k), *part);
        }),
        Op::Combine { alpha, from, beta, to, part } => for_each_matrix(to, 1, |k| {
            let from = matrix(from, k);
            elementwise::combine(narrow(*alpha), |i, j| from.get(i, j), narrow(*beta), matrix(to, k), *part);
        }),
        Op::Fill { to, part, with: Filling::Constant { off_diagonal, diagonal } } => {
            let (off_diagonal, diagonal) = (narrow(*off_diagonal), narrow(*diagonal));
            let entry = |i, j| if i == j { diagonal } else { off_diagonal };
            for_each_matrix(to, 1, |k| elementwise::fill(matrix(to, k), *part, entry));
        }
        Op::Fill { to, part, with: Filling::NanWhereFailed { info } } => for_each_matrix(info, 1, |k| {
            if integers(info, k).read(0, 0) != 0 {
                elementwise::fill(matrix(to, k), *part, |_, _| arithmetic::nan());
            }
        }),
        Op::ScanDiagonal { factors, pivots, determinants, info } => for_each_matrix(factors, 1, |k| {
            let factors = matrix(factors, k);
            if let Some(info) = info {
                record_failure(integers(info, k), 0, lu::first_zero_pivot(factors));
            }
            if let Some(determinants) = determinants {
                let (sign, logarithm) = lu::determinant(factors, pivots.as_ref().map(|pivots| integers(pivots, k)));
                reals(&determinants.logarithms, k).write(0, 0, logarithm);
                if let Some(signs) = &determinants.signs {
                    matrix(signs, k).write(0, 0, sign);
                }
            }
        }),
        Op::FactorAndSolve { .. } | Op::Invert { .. } | Op::Cholesky { x: Some(_), .. } | Op::Mirror { .. } => {
            unreachable!("these are for a GPU alone")
        }
        Op::Transfer { host: from, device: to, direction: Direction::Upload }
        | Op::Transfer { device: from, host: to, direction: Direction::Download }
        | Op::Send { from, to, .. } => for_each_matrix(to, 1, |k| {
            let (length, lines) = to.order.minor_major(to.rows, to.columns);
            for line in 0..lines {
                let [from, start] = [from, to].map(|view| view.line_address(k, line));
                // SAFETY: the views are valid, and do not overlap.
                unsafe { ptr::copy_nonoverlapping(from as *const u8, start as *mut u8, length * to.size) }
            }
        }),
        Op::Order(_) => unreachable!("the host has one track"),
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

/// Writes `info` for the panel at `first`, unless an earlier panel has failed.
fn record_failure(info: Matrix<i32>, first: usize, column: Option<usize>) {
    if first == 0 || info.read(0, 0) == 0 {
        info.write(0, 0, column.map_or(0, |column| column as i32 + 1));
    }
}
