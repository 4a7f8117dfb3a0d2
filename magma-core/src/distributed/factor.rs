//! The factorizations.

use magma_macros::precisions;

use super::{Blocks, Distributed, matrix::run};
use crate::{
    Info, Pivots, Queue, Result, Scalar, Tau, Uplo,
    cholesky::{BlockedCholesky, CholeskyByRows},
    error::require,
    lu::factor::BlockedLu,
    matrix::Failure,
    qr::BlockedQr,
    schedule::{Dealt, Lanes, LargeSteps, Operands, large, sweeps},
};

/// [`getrf`](crate::getrf), for a matrix in blocks of columns. It is quickest with row-major parts.
#[precisions]
pub fn getrf<T: Scalar>(queue: &Queue, a: &mut Distributed<'_, T>, pivots: &mut Pivots, info: &mut Info) -> Result<()> {
    let dealt = a.dealt_on(queue, "a", Blocks::Columns)?;
    let (pivots, info) = (pivots.on(queue, a.whole())?, info.output(queue, 1, Failure::Singular)?);
    let operands = Operands::new(a.whole(), Some(pivots), Some(info));
    // SAFETY: the shapes agree, the lanes own all three, and each is borrowed mutably.
    unsafe { run::<T>(queue, operands, |lanes| factor::<BlockedLu>(lanes, &dealt, operands)) }
}

/// [`geqrf`](crate::geqrf), for a matrix in blocks of columns.
#[precisions]
pub fn geqrf<T: Scalar>(queue: &Queue, a: &mut Distributed<'_, T>, tau: &mut Tau<T>) -> Result<()> {
    let dealt = a.dealt_on(queue, "a", Blocks::Columns)?;
    let operands = Operands::new(a.whole(), Some(tau.on(queue, a.whole())?), None);
    // SAFETY: the shapes agree, the lanes own both, and each is borrowed mutably.
    unsafe { run::<T>(queue, operands, |lanes| factor::<BlockedQr>(lanes, &dealt, operands)) }
}

/// [`potrf`](crate::potrf). It is right-looking for L in blocks of columns and for U in blocks of rows, and otherwise
/// left-looking.
#[precisions]
pub fn potrf<T: Scalar>(queue: &Queue, uplo: Uplo, a: &mut Distributed<'_, T>, info: &mut Info) -> Result<()> {
    a.whole().check_square("a")?;
    potrf_slab(queue, uplo, 0, a, info)
}

/// [`potrf`] of some columns of L, or rows of U, from their diagonal on. All that come before them must have been
/// subtracted.
///
/// `a` is the tall or wide slab, whose first entry is on the diagonal at `offset` in the whole matrix. `info` counts in
/// that, and unless `offset` is 0, it keeps the failure of an earlier slab.
#[precisions]
pub fn potrf_slab<T: Scalar>(
    queue: &Queue,
    uplo: Uplo,
    offset: usize,
    a: &mut Distributed<'_, T>,
    info: &mut Info,
) -> Result<()> {
    let (dealt, l, (rows, columns)) = (a.on(queue, "a")?, uplo.as_lower(a.whole()), a.shape());
    require!(l.rows >= l.columns, "`a` is {rows} × {columns}, which cuts off some of the triangle `{uplo:?}`");
    let most = i32::MAX as usize - l.columns;
    require!(offset <= most, "`offset` is {offset}, but it must be at most {most}");
    let info = info.output(queue, 1, Failure::NotPositiveDefinite)?;
    let operands = Operands { offset, ..Operands::new(l, None, Some(info)) };
    let write = |lanes: &mut Lanes| match a.dealt_triangle(uplo) {
        Uplo::Lower => factor::<BlockedCholesky>(lanes, &dealt, operands),
        Uplo::Upper => factor::<CholeskyByRows>(lanes, &dealt, operands),
    };
    // SAFETY: the shapes agree, the lanes own both, and each is borrowed mutably.
    unsafe { run::<T>(queue, operands, write) }
}

impl<T: Scalar> Distributed<'_, T> {
    /// What the triangle `uplo` is in the view whose columns are dealt.
    pub(super) fn dealt_triangle(&self, uplo: Uplo) -> Uplo {
        if (uplo == Uplo::Lower) == (self.distribution().blocks == Blocks::Columns) { Uplo::Lower } else { Uplo::Upper }
    }
}

pub(super) fn factor<S: LargeSteps>(lanes: &mut Lanes, dealt: &Dealt, operands: Operands) {
    if !dealt.shape().is_empty() {
        let plan = large::plan_from::<S>(lanes.program, dealt, 0);
        large::right_looking::<S>(lanes, dealt, plan);
    } else if operands.info.rows > 0 && operands.offset == 0 {
        sweeps::find_zero_on_diagonal(lanes, crate::schedule::Store::Dealt(dealt), 0);
    }
}
