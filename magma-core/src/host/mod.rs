//! Matrices in ordinary host memory, through one call.
//!
//! Each function does what its namesake at the crate's root does, to matrices that lie in a slice as a [`Layout`] says.
//! It takes them through the queue's [lanes](crate::Queue::with_lanes), and returns when they are back. A large matrix
//! is factored while it is still on its way, and finished parts go back meanwhile.
//!
//! A call keeps within the queue's [memory](crate::Queue::with_memory), which by default is what is free. A batch that
//! needs more goes part by part, and a matrix out of core. [`Pinned`] memory makes that quicker.
//!
//! After a device fault, part of a slice may have been overwritten. Any other error leaves it untouched.
//!
//! ```
//! use magma_core::{Device, Info, Layout, Pivots, host};
//!
//! let queue = Device::best()?.queue()?;
//! let (mut a, mut b) = ([1.0, 2.0, 3.0, 4.0], [4.0, 6.0]);
//! let (mut pivots, mut info) = (Pivots::new(&queue, 2, 2, 1)?, Info::new(&queue, 1)?);
//! let (square, column) = (Layout::column_major(2, 2, 1), Layout::column_major(2, 1, 1));
//! host::gesv(&queue, (&mut a, square), &mut pivots, (&mut b, column), &mut info)?;
//! info.check(&queue)?;
//! assert_eq!(b, [1.0, 1.0]);
//! # Ok::<(), magma_core::Error>(())
//! ```

mod budget;
mod job;
mod pinned;

use job::{Job, Kind};
use magma_macros::precisions;
pub use pinned::Pinned;

use crate::{
    Info, Layout, Pivots, Queue, Result, Scalar, Tau, Transpose, Uplo,
    matrix::{Failure, View},
    qr::System,
    schedule::Operands,
};

/// A slice, and where the matrices lie in it.
pub type Matrices<'a, T> = (&'a mut [T], Layout);

/// [`getrf`](crate::getrf)
#[precisions]
pub fn getrf<T: Scalar>(queue: &Queue, a: Matrices<'_, T>, pivots: &mut Pivots, info: &mut Info) -> Result<()> {
    let layout = no_columns(a.1);
    gesv_or_getrf(queue, a, pivots, (&mut [], layout), info)
}

/// [`gesv`](crate::gesv)
#[precisions]
pub fn gesv<T: Scalar>(
    queue: &Queue,
    a: Matrices<'_, T>,
    pivots: &mut Pivots,
    b: Matrices<'_, T>,
    info: &mut Info,
) -> Result<()> {
    View::strided(0, size_of::<T>(), a.1).check_square("a")?;
    gesv_or_getrf(queue, a, pivots, b, info)
}

fn gesv_or_getrf<T: Scalar>(
    queue: &Queue,
    a: Matrices<'_, T>,
    pivots: &mut Pivots,
    b: Matrices<'_, T>,
    info: &mut Info,
) -> Result<()> {
    let [a, b] = system(a, b)?;
    let (pivots, info) = (pivots.on(queue, a)?, info.output(queue, a.count, Failure::Singular)?);
    // SAFETY: the shapes agree, the queue owns the pivots and `info`, and all four are borrowed mutably.
    unsafe { Job { kind: Kind::Lu, operands: Operands::new(a, Some(pivots), Some(info)), b }.run(queue, T::PRECISION) }
}

/// [`potrf`](crate::potrf)
#[precisions]
pub fn potrf<T: Scalar>(queue: &Queue, uplo: Uplo, a: Matrices<'_, T>, info: &mut Info) -> Result<()> {
    let layout = no_columns(a.1);
    posv(queue, uplo, a, (&mut [], layout), info)
}

/// [`posv`](crate::posv)
#[precisions]
pub fn posv<T: Scalar>(
    queue: &Queue,
    uplo: Uplo,
    a: Matrices<'_, T>,
    b: Matrices<'_, T>,
    info: &mut Info,
) -> Result<()> {
    View::strided(0, size_of::<T>(), a.1).check_square("a")?;
    let [a, b] = system(a, b)?;
    let operands =
        Operands::new(uplo.as_lower(a), None, Some(info.output(queue, a.count, Failure::NotPositiveDefinite)?));
    // SAFETY: the shapes agree, the queue owns `info`, and all three are borrowed mutably.
    unsafe { Job { kind: Kind::Cholesky { conjugate: uplo == Uplo::Upper }, operands, b }.run(queue, T::PRECISION) }
}

/// [`geqrf`](crate::geqrf)
#[precisions]
pub fn geqrf<T: Scalar>(queue: &Queue, a: Matrices<'_, T>, tau: &mut Tau<T>) -> Result<()> {
    let layout = no_columns(a.1);
    let [a, b] = system::<T>(a, (&mut [], layout))?;
    let operands = Operands::new(a, Some(tau.on(queue, a)?), None);
    // SAFETY: the shapes agree, the queue owns `tau`, and both are borrowed mutably.
    unsafe { Job { kind: Kind::Qr, operands, b }.run(queue, T::PRECISION) }
}

/// [`gels`](crate::gels)
#[precisions]
pub fn gels<T: Scalar>(
    queue: &Queue,
    transpose: Transpose,
    a: Matrices<'_, T>,
    tau: &mut Tau<T>,
    b: Matrices<'_, T>,
    info: &mut Info,
) -> Result<()> {
    let (a, b) = (view(a)?, view(b)?);
    b.check_least_squares(a)?;
    let (tau, info) = (tau.on(queue, a)?, info.output(queue, a.count, Failure::Singular)?);
    let System { q, is_wide, .. } = System::new(a, tau, info);
    let (kind, operands) = (Kind::LeastSquares { transpose, is_wide }, Operands::new(q.factors, Some(tau), Some(info)));
    // SAFETY: the shapes agree, the queue owns `tau` and `info`, and all four are borrowed mutably.
    unsafe { Job { kind, operands, b }.run(queue, T::PRECISION) }
}

/// The right-hand sides of a call that only factors.
fn no_columns(a: Layout) -> Layout {
    Layout::column_major(a.rows, 0, a.count)
}

fn view<T>((elements, layout): Matrices<'_, T>) -> Result<View> {
    layout.check_within(elements.len())?;
    layout.check_disjoint()?;
    Ok(View::strided(elements.as_mut_ptr() as u64, size_of::<T>(), layout))
}

fn system<T>(a: Matrices<'_, T>, b: Matrices<'_, T>) -> Result<[View; 2]> {
    let (a, b) = (view(a)?, view(b)?);
    b.check_right_hand_sides(a).map(|()| [a, b])
}
