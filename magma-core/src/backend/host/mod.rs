//! The CPU backend. It runs every leaf operation that [`Plan::Lapack`](crate::plan::Plan::Lapack) and the blocked
//! plans lead to.
//!
//! LAPACK and OpenBLAS do the arithmetic, one thread per call, and rayon spreads matrices and large blocks over the
//! cores. Plain loops take what those libraries do badly: tiny matrices, short or row-major panels and extreme pivots.
//! No operation needs workspace, so one that has started cannot fail.

mod arithmetic;
mod batch;
mod blas;
mod cholesky;
mod elementwise;
mod lu;
mod matrix;
mod openblas;
mod qr;
#[cfg(test)]
mod tests;

use std::{alloc, ptr};

use magma_macros::precisions;

use super::{Backend, Op, Ordering, Owner, Setting, cuda::CudaQueue};
use crate::{Error, Precision, Result, error::require};

/// A cache line.
const ALIGNMENT: usize = 64;

pub(crate) struct Host;

impl Backend for Host {
    fn owner(&self) -> Owner {
        Owner::HOST
    }

    fn as_cuda(&self) -> Option<&CudaQueue> {
        None
    }

    fn free_bytes(&self) -> Result<Option<usize>> {
        Ok(None)
    }

    fn allocate(&self, bytes: usize) -> Result<u64> {
        // SAFETY: sizes are never 0.
        let address = alloc::Layout::from_size_align(bytes, ALIGNMENT).map(|layout| unsafe { alloc::alloc(layout) });
        match address {
            Ok(address) if !address.is_null() => Ok(address as u64),
            _ => Err(Error::OutOfMemory { device: "host".into(), bytes }),
        }
    }

    unsafe fn free(&self, address: u64, bytes: usize) {
        // SAFETY: `allocate` accepted this layout and returned this address.
        unsafe { alloc::dealloc(address as *mut u8, alloc::Layout::from_size_align_unchecked(bytes, ALIGNMENT)) }
    }

    unsafe fn zero(&self, address: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { ptr::write_bytes(address as *mut u8, 0, bytes) };
        Ok(())
    }

    unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { ptr::copy_nonoverlapping(from as *const u8, to as *mut u8, bytes) };
        Ok(())
    }

    unsafe fn upload(&self, to: u64, from: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise, and memory that is being written cannot also be borrowed as `from`.
        unsafe { self.copy(to, from.as_ptr() as u64, from.len()) }
    }

    unsafe fn download(&self, to: &mut [u8], from: u64) -> Result<()> {
        // SAFETY: the caller's promise, and `to` is borrowed mutably, so it overlaps nothing.
        unsafe { self.copy(to.as_mut_ptr() as u64, from, to.len()) }
    }

    fn wait_for(&self, other: &dyn Backend) -> Result<()> {
        require!(
            other.owner() == Owner::HOST,
            "a GPU's memory cannot be handed over to the host: copy it with `to_vec`"
        );
        Ok(())
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    fn prepare(&self, _: Precision, _: &[Op]) -> Result<()> {
        Ok(())
    }

    unsafe fn run(&self, precision: Precision, ops: &[Op], Setting { trace, progress, .. }: Setting) -> Result<()> {
        let _single_threaded = openblas::SingleThreaded::enter();
        for op in ops {
            if let Op::Order(ordering) = *op {
                if let (Ordering::Report { done, .. }, Some(progress)) = (ordering, progress) {
                    progress(done);
                }
                continue;
            }
            let run = || {
                // SAFETY: the caller's promise.
                unsafe { run_op(precision, op) };
                Ok(())
            };
            trace.map_or_else(run, |trace| trace.record(op.describe(precision), None, run))?;
        }
        Ok(())
    }
}

/// # Safety
/// As for [`Backend::run`].
#[precisions(dispatch)]
unsafe fn run_op<T>(op: &Op) {
    // SAFETY: the caller's promise.
    unsafe { batch::run::<T>(op) }
}
