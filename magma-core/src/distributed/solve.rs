//! Solves, and products with Q. The right-hand sides are in blocks of columns, of any width, and each panel of the
//! factors goes to the lanes that have some.

use magma_macros::precisions;

use super::{Blocks, Distributed, factor::factor, matrix::run};
use crate::{
    Info, Pivots, Queue, Result, Scalar, Side, Tau, Transpose, Uplo,
    matrix::{Failure, View},
    qr::{self, BlockedQr},
    schedule::{
        Dealt, Lanes, Operands, Store,
        sweeps::{self, Solver},
    },
};

/// [`getrs`](crate::getrs), with the results of [`getrf`](super::getrf).
#[precisions]
pub fn getrs<T: Scalar>(
    queue: &Queue,
    transpose: Transpose,
    factors: &Distributed<'_, T>,
    pivots: &Pivots,
    b: &mut Distributed<'_, T>,
) -> Result<()> {
    let (dealt, b) = (factors.dealt_on(queue, "factors", Blocks::Columns)?, sides(queue, factors, b)?);
    let (pivots, n) = (pivots.on(queue, factors.whole())?, factors.shape().0);
    // SAFETY: the shapes agree, the lanes own all three, and `b` alone is written and is borrowed mutably.
    unsafe { solve::<T>(queue, [&dealt, &b], Some(pivots), n, |solver| solver.lu(transpose)) }
}

/// [`potrs`](crate::potrs), with the result of [`potrf`](super::potrf).
#[precisions]
pub fn potrs<T: Scalar>(
    queue: &Queue,
    uplo: Uplo,
    factors: &Distributed<'_, T>,
    b: &mut Distributed<'_, T>,
) -> Result<()> {
    let (dealt, b, triangle) = (factors.on(queue, "factors")?, sides(queue, factors, b)?, factors.dealt_triangle(uplo));
    // The transpose of a Hermitian matrix is its conjugate.
    let write = |solver: &mut Solver| solver.cholesky(triangle, triangle != uplo);
    // SAFETY: the shapes agree, the lanes own both, and `b` alone is written and is borrowed mutably.
    unsafe { solve::<T>(queue, [&dealt, &b], None, factors.shape().0, write) }
}

/// [`unmqr`](crate::unmqr), with the results of [`geqrf`](super::geqrf). From the right, `c` is in blocks of rows.
#[precisions(real = "ormqr")]
pub fn unmqr<T: Scalar>(
    queue: &Queue,
    side: Side,
    transpose: Transpose,
    factors: &Distributed<'_, T>,
    tau: &Tau<T>,
    c: &mut Distributed<'_, T>,
) -> Result<()> {
    c.whole().check_beside("c", side, "Q", factors.whole())?;
    let (dealt, tau) = (factors.dealt_on(queue, "factors", Blocks::Columns)?, tau.leading_on(queue, factors.whole())?);
    let c = c.dealt_on(queue, "c", if side == Side::Left { Blocks::Columns } else { Blocks::Rows })?.beside();
    let (adjoint, conjugate) = qr::as_left(side, transpose);
    // SAFETY: the shapes agree, the lanes own all three, and `c` alone is written and is borrowed mutably.
    unsafe { solve::<T>(queue, [&dealt, &c], Some(tau), tau.rows, |solver| solver.reflect(adjoint, conjugate)) }
}

/// [`gels`](crate::gels). `a` is in blocks of columns or, if it has fewer rows than columns, of rows.
#[precisions]
pub fn gels<T: Scalar>(
    queue: &Queue,
    transpose: Transpose,
    a: &mut Distributed<'_, T>,
    tau: &mut Tau<T>,
    b: &mut Distributed<'_, T>,
    info: &mut Info,
) -> Result<()> {
    b.whole().check_least_squares(a.whole())?;
    let (is_wide, b) = (a.shape().0 < a.shape().1, b.dealt_on(queue, "b", Blocks::Columns)?.beside());
    let dealt = a.dealt_on(queue, "a", if is_wide { Blocks::Rows } else { Blocks::Columns })?;
    let (tau, info) = (tau.on(queue, a.whole())?, info.output(queue, 1, Failure::Singular)?);
    let (operands, factors) = (Operands::new(a.whole(), Some(tau), Some(info)), Store::Dealt(&dealt));
    let write = |lanes: &mut Lanes| {
        factor::<BlockedQr>(lanes, &dealt, operands);
        if tau.rows > 0 {
            sweeps::find_zero_on_diagonal(lanes, factors, tau.rows);
        }
        let mut solver = Solver { lanes, factors, rank: tau.rows, b: &b };
        solver.least_squares(transpose, is_wide);
        solver.spoil_if_failed();
    };
    // SAFETY: the shapes agree, the lanes own all four, and each is borrowed mutably.
    unsafe { run::<T>(queue, operands, write) }
}

/// The right-hand sides for square factors.
fn sides<T: Scalar>(queue: &Queue, factors: &Distributed<'_, T>, b: &Distributed<'_, T>) -> Result<Dealt> {
    factors.whole().check_square("factors")?;
    b.whole().check_right_hand_sides(factors.whole())?;
    Ok(b.dealt_on(queue, "b", Blocks::Columns)?.beside())
}

/// # Safety
/// As for [`run`].
unsafe fn solve<T: Scalar>(
    queue: &Queue,
    [factors, b]: [&Dealt; 2],
    records: Option<View>,
    rank: usize,
    write: impl FnOnce(&mut Solver),
) -> Result<()> {
    let write = |lanes: &mut Lanes| {
        lanes.spread_records(0, 0..rank);
        write(&mut Solver { lanes, factors: Store::Dealt(factors), rank, b });
    };
    // SAFETY: the caller's promise.
    unsafe { run::<T>(queue, Operands::new(factors.shape(), records, None), write) }
}
