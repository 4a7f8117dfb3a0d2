//! The CPU backend. It runs every leaf operation that [`Plan::Lapack`](crate::plan::Plan::Lapack) and the blocked
//! plans lead to.

use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::{Backend, Op, Owner};
use crate::{Precision, Result};

pub(crate) struct Host;

#[allow(unused_variables)]
impl Backend for Host {
    fn owner(&self) -> Owner {
        Owner::HOST
    }
    fn stream(&self) -> Option<&Arc<CudaStream>> {
        None
    }
    fn allocate(&self, bytes: usize) -> Result<u64> {
        todo!()
    }
    unsafe fn free(&self, address: u64, bytes: usize) {
        todo!()
    }
    unsafe fn zero(&self, address: u64, bytes: usize) -> Result<()> {
        todo!()
    }
    unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()> {
        todo!()
    }
    unsafe fn upload(&self, to: u64, from: &[u8]) -> Result<()> {
        todo!()
    }
    unsafe fn download(&self, to: &mut [u8], from: u64) -> Result<()> {
        todo!()
    }
    fn wait_for(&self, other: &dyn Backend) -> Result<()> {
        todo!()
    }
    fn synchronize(&self) -> Result<()> {
        Ok(())
    }
    fn prepare(&self, precision: Precision, ops: &[Op]) -> Result<()> {
        Ok(())
    }
    unsafe fn run(&self, precision: Precision, ops: &[Op]) -> Result<()> {
        todo!()
    }
}
