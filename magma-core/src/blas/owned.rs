//! The owning layer: it allocates results and leaves its inputs alone.

use super::Update;
use crate::{Batch, BatchRef, Layout, Queue, Result, Scalar, backend::Part, error::require};

impl<T: Scalar> Batch<T> {
    /// The products A B, in new memory. Either batch may have one matrix for all those of the other.
    ///
    /// # Errors
    /// The shapes disagree, an argument belongs to another queue, or there is no memory for the result.
    ///
    /// ```
    /// use magma_core::{Batch, Device};
    ///
    /// let queue = Device::best()?.queue()?;
    /// let a = Batch::from_slice(&queue, &[1.0, 2.0, 3.0, 4.0], 2, 2, 1)?;
    /// assert_eq!(a.multiply(&queue, a.as_ref().transpose())?.to_vec(&queue)?, [10.0, 14.0, 14.0, 20.0]);
    /// # Ok::<(), magma_core::Error>(())
    /// ```
    pub fn multiply(&self, queue: &Queue, b: BatchRef<'_, T>) -> Result<Self> {
        let a = self.as_ref().on(queue, "self")?.broadcast(b.count());
        let b = b.repeated_on(queue, "b", "self", a.count)?;
        require!(
            b.rows == a.columns,
            "`b` has {} rows, but it must have as many as A has columns ({})",
            b.rows,
            a.columns
        );
        // SAFETY: the shapes agree, the queue owns both, and with β = 0 the result is only written.
        unsafe {
            Self::written(queue, Layout::dense(a.order, a.rows, b.columns, a.count), |program, c| {
                Update::new(1.0, 0.0).write(program, a, b, c, Part::All);
            })
        }
    }
}
