//! Batches on the device, filled without sending more than the pool across the bus.

use std::borrow::Cow;

use anyhow::Result;
use magma_core::{Batch, BatchMut, Buffer, Layout, Queue, Scalar, c64};

use super::pool::Matrices;
use crate::{
    case::{Case, Storage},
    dense::narrow,
};

/// An argument of an in-place call. Its buffer holds a whole stride for every matrix.
pub(super) struct Operand<T> {
    pub buffer: Buffer<T>,
    pub layout: Layout,
    addresses: Option<Buffer<u64>>,
    spare: Option<Buffer<T>>,
}

impl<T: Scalar> Operand<T> {
    /// Zeros, with the rows and count of the case.
    pub fn zeros(queue: &Queue, case: &Case, columns: usize) -> Result<Self> {
        let layout = case.storage.layout(case.problem.m, columns, case.problem.batch);
        let buffer = Buffer::zeros(queue, layout.stride.saturating_mul(layout.count))?;
        let address = |matrix| buffer.address() + (matrix * layout.stride * size_of::<T>()) as u64;
        let addresses = (case.storage == Storage::Pointers)
            .then(|| Buffer::from_slice(queue, &(0..layout.count).map(address).collect::<Vec<_>>()))
            .transpose()?;
        Ok(Self { buffer, layout, addresses, spare: None })
    }

    /// `matrices` over and over. Padding is NaN, so a call that reads it fails its check.
    pub fn repeating(queue: &Queue, case: &Case, matrices: Matrices<'_, T>) -> Result<Self> {
        let mut operand = Self::zeros(queue, case, matrices.layout.columns)?;
        let layout = Layout { count: matrices.layout.count, ..operand.layout };
        let mut entries = Cow::Borrowed(matrices.entries);
        if layout != matrices.layout {
            entries = vec![narrow(c64::new(f64::NAN, f64::NAN)); layout.stride * layout.count].into();
            (0..layout.count).for_each(|matrix| matrices.dense(matrix).write_to(entries.to_mut(), layout, matrix));
        }
        if !entries.is_empty() {
            let (len, period) = (operand.buffer.len(), Buffer::from_slice(queue, &entries)?);
            let rest = Buffer::from_slice(queue, &entries[..len % entries.len()])?;
            for repeat in 0..len / entries.len() {
                operand.buffer.copy_from(queue, repeat * entries.len(), &period)?;
            }
            operand.buffer.copy_from(queue, len - rest.len(), &rest)?;
        }
        Ok(operand)
    }

    /// Keeps a copy of the present entries for [`restore`](Self::restore).
    pub fn save(&mut self, queue: &Queue) -> Result<()> {
        Ok(self.spare.insert(Buffer::zeros(queue, self.buffer.len())?).copy_from(queue, 0, &self.buffer)?)
    }

    /// Puts back what was saved, if anything was.
    pub fn restore(&mut self, queue: &Queue) -> Result<()> {
        Ok(self.spare.as_ref().map_or(Ok(()), |spare| self.buffer.copy_from(queue, 0, spare))?)
    }

    pub fn view(&mut self, queue: &Queue) -> Result<BatchMut<'_, T>> {
        Ok(match &self.addresses {
            // SAFETY: the addresses are those of the disjoint matrices in the buffer, which the view borrows. Both
            // buffers are freed in the queue's order.
            Some(addresses) => unsafe { BatchMut::from_pointers(queue, addresses.address(), self.layout) }?,
            None => self.buffer.view_mut(self.layout)?,
        })
    }

    /// The device's array of the matrices' addresses, under [`Storage::Pointers`].
    pub fn addresses(&self) -> Option<u64> {
        self.addresses.as_ref().map(Buffer::address)
    }

    pub fn into_batch(self) -> Result<Batch<T>> {
        Ok(Batch::from_buffer(self.buffer, self.layout)?)
    }
}
