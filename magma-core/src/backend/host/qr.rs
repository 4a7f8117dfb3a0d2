//! Householder reflectors on one matrix, in either order.
//!
//! LAPACK's own routines take column-major matrices alone, need workspace, and write to the reflectors that they
//! apply. These have its conventions, and leave the bulk of the work to gemm.

use std::ops::Range;

use super::{blas, matrix::Matrix, openblas};
use crate::{
    Layout, Scalar, c64,
    matrix::{View, parts},
    scalar::{narrow, widen},
    schedule,
};

/// Reflectors that are applied together.
const BLOCK: usize = 32;
/// Columns that they are applied to at a time.
const STRIP: usize = 64;
/// The widest matrix that is not halved, and that reflectors are applied to one by one.
const LOOP_COLUMNS: usize = 8;
/// The most columns that stay on one thread.
const TASK_COLUMNS: usize = 256;

/// `geqrf`.
pub fn factor<T: Scalar>(a: Matrix<T>, tau: Matrix<T>) {
    let Some(half) = split(a, tau) else {
        for j in 0..tau.rows() {
            let (v, c) = a.block(j..a.rows(), j..a.columns()).split_columns(1);
            tau.write(j, 0, make_reflector(v));
            reflect_once(v, tau.read(j, 0).conj(), c);
        }
        return;
    };
    let ((left, right), (left_tau, right_tau)) = (a.split_columns(half), tau.split_rows(half));
    factor(left, left_tau);
    reflect(left, left_tau, right, true);
    factor(right.split_rows(half).1, right_tau);
}

/// [`Op::FormQ`](crate::backend::Op::FormQ).
pub fn form<T: Scalar>(a: Matrix<T>, tau: Matrix<T>) {
    let Some(half) = split(a, tau) else {
        for j in (0..tau.rows()).rev() {
            let ((v, c), tau) = (a.block(j..a.rows(), j..a.columns()).split_columns(1), tau.read(j, 0));
            c.split_rows(1).0.fill(|_, _| T::zero());
            reflect_once(v, tau, c);
            v.fill(|i, _| if i == 0 { T::one() - tau } else { -tau * v.read(i, 0) });
        }
        return;
    };
    let ((left, right), (left_tau, right_tau)) = (a.split_columns(half), tau.split_rows(half));
    let (above, corner) = right.split_rows(half);
    form(corner, right_tau);
    above.fill(|_, _| T::zero());
    reflect(left, left_tau, right, false);
    form(left, left_tau);
}

/// The reflectors in the first half of a matrix that is too large for plain loops.
fn split<T: Scalar>(a: Matrix<T>, tau: Matrix<T>) -> Option<usize> {
    (tau.rows() > LOOP_COLUMNS && a.rows() > BLOCK).then(|| schedule::split(tau.rows(), LOOP_COLUMNS))
}

/// `larfg`: overwrites the column `x` by β and the rest of v, and returns τ.
fn make_reflector<T: Scalar>(x: Matrix<T>) -> T {
    let (below, entry) = (1..x.rows(), |i| widen(x.read(i, 0)));
    if entry(0).im == 0.0 && below.clone().all(|i| x.read(i, 0).is_zero()) {
        return T::zero();
    }
    // A power of two that keeps the squares in range and rounds nothing that matters.
    let largest = (0..x.rows()).map(entry).fold(0.0, |largest, z| z.re.abs().max(z.im.abs()).max(largest));
    let scale = 2_f64.powi(match largest {
        ..1e-120 => 600,
        1e120.. => -600,
        _ => 0,
    });
    let scaled = |i| entry(i) * scale;
    let alpha = scaled(0);
    let beta = -(0..x.rows()).map(|i| scaled(i).norm_sqr()).sum::<f64>().sqrt().copysign(alpha.re);
    let reciprocal = (alpha - beta).inv();
    below.for_each(|i| x.write(i, 0, narrow(scaled(i) * reciprocal)));
    x.write(0, 0, narrow(c64::from(beta / scale)));
    narrow((beta - alpha) / beta)
}

/// [`Op::Reflect`](crate::backend::Op::Reflect).
pub fn reflect<T: Scalar>(v: Matrix<T>, tau: Matrix<T>, c: Matrix<T>, adjoint: bool) {
    if c.columns() > TASK_COLUMNS {
        return blas::in_parallel_halves(c, |half| reflect(v, tau, half, adjoint));
    }
    let tau = if v.is_conjugated() != adjoint { tau.conjugated() } else { tau };
    let one_by_one = c.columns() < LOOP_COLUMNS || c.rows() <= BLOCK;
    let apply = |block: Range<usize>| {
        let rows = block.start..c.rows();
        let (v, c) = (v.block(rows.clone(), block.clone()), c.block(rows, 0..c.columns()));
        if one_by_one {
            reflect_once(v, tau.get(block.start, 0), c);
        } else {
            reflect_block(v, tau.block(block, 0..1), c, adjoint);
        }
    };
    let blocks = parts(tau.rows(), if one_by_one { 1 } else { BLOCK });
    if adjoint { blocks.for_each(apply) } else { blocks.rev().for_each(apply) }
}

/// C -= τ v vᴴ C.
fn reflect_once<T: Scalar>(v: Matrix<T>, tau: T, c: Matrix<T>) {
    if tau.is_zero() {
        return;
    }
    for j in 0..c.columns() {
        let y = tau * (1..c.rows()).fold(c.read(0, j), |sum, i| sum + v.get(i, 0).conj() * c.read(i, j));
        c.write(0, j, c.read(0, j) - y);
        (1..c.rows()).for_each(|i| c.write(i, j, c.read(i, j) - v.get(i, 0) * y));
    }
}

/// C -= V Y, for the reflectors taken `forward` or backward. Row j of Y is τⱼ vⱼᴴ (C - Σ vᵢ yᵢ), over the reflectors i
/// that come before, so Y follows from Vᴴ C and Vᴴ V.
///
/// It starts no tasks and is not inlined, so a thread's stack holds its scratch only once.
#[inline(never)]
fn reflect_block<T: Scalar>(v: Matrix<T>, tau: Matrix<T>, c: Matrix<T>, forward: bool) {
    let k = v.columns();
    let mut scratch = [T::zero(); BLOCK * (2 * BLOCK + STRIP)];
    let view = View::strided(scratch.as_mut_ptr() as u64, size_of::<T>(), Layout::column_major(k, 2 * k + STRIP, 1));
    // SAFETY: the scratch is large enough and outlives its blocks, which alone use it.
    let (v1, rest) = unsafe { Matrix::<T>::of(&view, 0) }.split_columns(k);
    let ((gram, strip), v2) = (rest.split_columns(k), v.split_rows(k).1);
    v1.set_identity();
    (0..k).for_each(|j| (j + 1..k).for_each(|i| v1.write(i, j, v.get(i, j))));

    let project = |top, bottom, to| {
        openblas::gemm(T::one(), v1.transpose().conjugated(), top, T::zero(), to);
        openblas::gemm(T::one(), v2.transpose().conjugated(), bottom, T::one(), to);
    };
    project(v1, v2, gram);
    for columns in parts(c.columns(), STRIP) {
        let (y, (c1, c2)) = (strip.split_columns(columns.len()).0, c.block(0..c.rows(), columns).split_rows(k));
        project(c1, c2, y);
        for column in 0..y.columns() {
            for step in 0..k {
                let (j, later) = if forward { (step, step + 1..k) } else { (k - 1 - step, 0..k - 1 - step) };
                let solved = tau.get(j, 0) * y.read(j, column);
                y.write(j, column, solved);
                later.for_each(|i| y.write(i, column, y.read(i, column) - gram.read(i, j) * solved));
            }
        }
        openblas::gemm(-T::one(), v1, y, T::one(), c1);
        openblas::gemm(-T::one(), v2, y, T::one(), c2);
    }
}
