//! Row interchanges.

use magma_macros::precisions;

use crate::{BatchMut, Pivots, Queue, Result, Scalar, Transpose, backend::Op, program::Program};

/// Swaps the rows of `a` as `pivots` say, which makes it P A or, from the last to the first, Pᵀ A: LAPACK's `laswp`.
///
/// There are pivots for each matrix of `a`, or one set for all of them.
///
/// # Errors
/// `pivots` is for another number of rows or matrices, or an argument belongs to another queue.
///
/// ```
/// use magma_core::{Batch, Device, Pivots, Transpose, laswp};
///
/// let queue = Device::best()?.queue()?;
/// let pivots = Pivots::from_slice(&queue, &[3, 3], 3, 2, 1)?;
/// let mut a = Batch::from_slice(&queue, &[1.0, 2.0, 3.0], 3, 1, 1)?;
/// laswp(&queue, Transpose::No, &pivots, a.as_mut())?;
/// assert_eq!(a.to_vec(&queue)?, [3.0, 1.0, 2.0]);
/// # Ok::<(), magma_core::Error>(())
/// ```
#[precisions]
pub fn laswp<T: Scalar>(queue: &Queue, transpose: Transpose, pivots: &Pivots, a: BatchMut<'_, T>) -> Result<()> {
    let a = a.as_ref().on(queue, "a")?;
    let swap = Op::SwapRows { a, pivots: pivots.for_rows_on(queue, a)?, first: 0, reverse: transpose != Transpose::No };
    // SAFETY: the shapes agree, the queue owns both, and `a` alone is written and is borrowed mutably.
    unsafe { Program::run(queue, T::PRECISION, |program| program.push(swap)) }
}
