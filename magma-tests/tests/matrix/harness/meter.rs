//! How much of a real GPU's memory the library holds. Tests share the pool, so a test that measures it runs alone.

use std::ptr;

use magma_core::{
    Buffer, Queue,
    cudarc::driver::sys::{self, CUmemPool_attribute as Attribute, CUpointer_attribute},
};

pub struct Meter {
    queue: Queue,
    pool: sys::CUmemoryPool,
}

impl Meter {
    pub fn new(queue: &Queue) -> Self {
        let (probe, mut pool) = (Buffer::<u8>::zeros(queue, 1).unwrap(), ptr::null_mut::<sys::CUmemPoolHandle_st>());
        let attribute = CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE;
        queue.synchronize().unwrap();
        // SAFETY: the attribute is a pool's handle, and the address is allocated.
        unsafe { sys::cuPointerGetAttribute((&raw mut pool).cast(), attribute, probe.address()) }.result().unwrap();
        Self { queue: queue.clone(), pool }
    }

    fn bytes(&self, attribute: Attribute) -> usize {
        let mut bytes = 0_u64;
        self.queue.synchronize().unwrap();
        // SAFETY: the pool is never destroyed, and its counts are `u64`.
        unsafe { sys::cuMemPoolGetAttribute(self.pool, attribute, (&raw mut bytes).cast()) }.result().unwrap();
        bytes as usize
    }

    /// Bytes in buffers and workspace.
    pub fn used(&self) -> usize {
        self.bytes(Attribute::CU_MEMPOOL_ATTR_USED_MEM_CURRENT)
    }

    /// Bytes that the pool has taken from the driver.
    pub fn reserved(&self) -> usize {
        self.bytes(Attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)
    }

    /// The most bytes that `work` held at once, on top of those in use before it.
    pub fn peak_of(&self, work: impl FnOnce()) -> usize {
        let (before, peak, mut zero) = (self.used(), Attribute::CU_MEMPOOL_ATTR_USED_MEM_HIGH, 0_u64);
        // SAFETY: as in `bytes`. Zero resets the mark.
        unsafe { sys::cuMemPoolSetAttribute(self.pool, peak, (&raw mut zero).cast()) }.result().unwrap();
        work();
        self.bytes(peak).saturating_sub(before)
    }
}
