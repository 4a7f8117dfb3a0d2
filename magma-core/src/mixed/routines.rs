//! The routines. Each checks every matrix, and then writes its pieces as its namesake writes a whole call.

use magma_macros::precisions;

use super::{MixedMut, MixedPivots, MixedRef, call::Call, table::in_matrix};
use crate::{
    Diagonal, Info, Queue, Result, Scalar, Side, Transpose, Uplo,
    backend::Part,
    blas::{self, Update},
    cholesky,
    error::require,
    lu,
    matrix::{Failure, View},
    plan::Routine,
};

/// [`getrf`](crate::getrf) of each matrix.
///
/// # Errors
/// The shapes or the numbers of the matrices disagree, or an argument belongs to another queue.
#[precisions]
pub fn getrf<T: Scalar>(queue: &Queue, a: MixedMut<'_, T>, pivots: &mut MixedPivots, info: &mut Info) -> Result<()> {
    let count = a.count();
    let (a, pivots) = (a.table.on(queue, "a", count)?, pivots.table.on(queue, "pivots", count)?);
    check_each(count, |k| check_pivots(pivots.one(k), a.one(k)))?;
    let info = info.output(queue, count, Failure::Singular)?;
    // SAFETY: the shapes agree, the queue owns all three, and each is borrowed mutably.
    unsafe {
        Call { routine: Routine::Getrf, precision: T::PRECISION, leader: a, info: Some(info) }.run(
            queue,
            |program, piece| {
                let a = piece.of(a);
                lu::factor::write(program, a, a, piece.of(pivots), piece.of_uniform(info));
            },
        )
    }
}

/// [`getrs`](crate::getrs) for each matrix of `b`, which has its own number of right-hand sides.
///
/// # Errors
/// The shapes or the numbers of the matrices disagree, or an argument belongs to another queue.
#[precisions]
pub fn getrs<T: Scalar>(
    queue: &Queue,
    transpose: Transpose,
    factors: MixedRef<'_, T>,
    pivots: &MixedPivots,
    b: MixedMut<'_, T>,
) -> Result<()> {
    let count = factors.count();
    let (factors, b) = (factors.table.on(queue, "factors", count)?, b.table.on(queue, "b", count)?);
    let pivots = pivots.table.on(queue, "pivots", count)?;
    check_each(count, |k| {
        factors.one(k).check_square("factors")?;
        check_pivots(pivots.one(k), factors.one(k))?;
        b.one(k).check_right_hand_sides(factors.one(k))
    })?;
    // SAFETY: the shapes agree, the queue owns all three, and `b` alone is written and is borrowed mutably.
    unsafe {
        Call { routine: Routine::Getrs, precision: T::PRECISION, leader: factors, info: None }.run(
            queue,
            |program, piece| {
                lu::solve::write_getrs(program, transpose, piece.of(factors), piece.of(pivots), piece.of(b));
            },
        )
    }
}

/// [`potrf`](crate::potrf) of each matrix.
///
/// # Errors
/// A matrix is not square, `info` is for another number of them, or an argument belongs to another queue.
#[precisions]
pub fn potrf<T: Scalar>(queue: &Queue, uplo: Uplo, a: MixedMut<'_, T>, info: &mut Info) -> Result<()> {
    let count = a.count();
    let a = a.table.on(queue, "a", count)?;
    check_each(count, |k| a.one(k).check_square("a"))?;
    let info = info.output(queue, count, Failure::NotPositiveDefinite)?;
    // SAFETY: the shapes agree, the queue owns both, and each is borrowed mutably.
    unsafe {
        Call { routine: Routine::Potrf, precision: T::PRECISION, leader: a, info: Some(info) }.run(
            queue,
            |program, piece| {
                let a = uplo.as_lower(piece.of(a));
                cholesky::write_potrf(program, a, a, piece.of_uniform(info));
            },
        )
    }
}

/// [`potrs`](crate::potrs) for each matrix of `b`, which has its own number of right-hand sides.
///
/// # Errors
/// The shapes or the numbers of the matrices disagree, or an argument belongs to another queue.
#[precisions]
pub fn potrs<T: Scalar>(queue: &Queue, uplo: Uplo, factors: MixedRef<'_, T>, b: MixedMut<'_, T>) -> Result<()> {
    let count = factors.count();
    let (factors, b) = (factors.table.on(queue, "factors", count)?, b.table.on(queue, "b", count)?);
    check_each(count, |k| {
        factors.one(k).check_square("factors")?;
        b.one(k).check_right_hand_sides(factors.one(k))
    })?;
    // SAFETY: the shapes agree, the queue owns both, and `b` alone is written and is borrowed mutably.
    unsafe {
        Call { routine: Routine::Potrs, precision: T::PRECISION, leader: factors, info: None }.run(
            queue,
            |program, piece| {
                cholesky::write_potrs(program, uplo, piece.of(factors), piece.of(b));
            },
        )
    }
}

/// [`gemm`](crate::gemm()) for each matrix of `c`.
///
/// # Errors
/// The shapes or the numbers of the matrices disagree, or an argument belongs to another queue.
#[precisions]
#[allow(clippy::too_many_arguments)]
pub fn gemm<T: Scalar>(
    queue: &Queue,
    transpose_a: Transpose,
    transpose_b: Transpose,
    alpha: T,
    a: MixedRef<'_, T>,
    b: MixedRef<'_, T>,
    beta: T,
    c: MixedMut<'_, T>,
) -> Result<()> {
    let count = c.count();
    let (a, b, c) = (a.table.on(queue, "a", count)?, b.table.on(queue, "b", count)?, c.table.on(queue, "c", count)?);
    check_each(count, |k| c.one(k).check_product(transpose_a.of(a.one(k)), transpose_b.of(b.one(k))))?;
    // SAFETY: the shapes agree, the queue owns all three, and `c` alone is written and is borrowed mutably.
    unsafe {
        Call { routine: Routine::Gemm, precision: T::PRECISION, leader: c, info: None }.run(queue, |program, piece| {
            let (a, b) = (transpose_a.of(piece.of(a)), transpose_b.of(piece.of(b)));
            Update::new(alpha, beta).write(program, a, b, piece.of(c), Part::All);
        })
    }
}

/// [`trsm`](crate::trsm()) for each matrix of `b`.
///
/// # Errors
/// The shapes or the numbers of the matrices disagree, or an argument belongs to another queue.
#[precisions]
#[allow(clippy::too_many_arguments)]
pub fn trsm<T: Scalar>(
    queue: &Queue,
    side: Side,
    uplo: Uplo,
    transpose: Transpose,
    diagonal: Diagonal,
    alpha: T,
    a: MixedRef<'_, T>,
    b: MixedMut<'_, T>,
) -> Result<()> {
    let count = a.count();
    let (a, b) = (a.table.on(queue, "a", count)?, b.table.on(queue, "b", count)?);
    check_each(count, |k| {
        a.one(k).check_square("a")?;
        b.one(k).check_beside("b", side, "A", a.one(k))
    })?;
    // SAFETY: the shapes agree, the queue owns both, and `b` alone is written and is borrowed mutably.
    unsafe {
        Call { routine: Routine::Getrs, precision: T::PRECISION, leader: a, info: None }.run(queue, |program, piece| {
            let (a, b) = (piece.of(a), piece.of(b));
            // A product that reads neither factor scales B, as no elementwise kernel takes mixed sizes.
            let x = side.as_left(b);
            Update::new(T::zero(), alpha).write(program, a, x, x, Part::All);
            if !alpha.is_zero() {
                blas::write_trsm(program, side, uplo, transpose, diagonal, a, b);
            }
        })
    }
}

fn check_each(count: usize, check: impl Fn(usize) -> Result<()>) -> Result<()> {
    (0..count).try_for_each(|k| check(k).map_err(in_matrix(k)))
}

fn check_pivots(pivots: View, a: View) -> Result<()> {
    let needed = a.rows.min(a.columns);
    require!(
        pivots.rows == needed,
        "`pivots` has {} values, but {} × {} needs {needed}",
        pivots.rows,
        a.rows,
        a.columns
    );
    Ok(())
}
