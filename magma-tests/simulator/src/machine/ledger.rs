//! Device memory as the host sees it: an allocation counts from the call that makes it to the call that frees it.

use std::collections::HashMap;

use cudarc::driver::sys::CUresult;

use super::host_thread::ThreadId;
use super::{Handle, Handles, Machine};
use crate::error::{Result, ensure, error};
use crate::settings::SETTINGS;

pub struct Pool {
    pub device: usize,
    pub used_bytes: usize,
    pub peak_bytes: usize,
    pub release_threshold: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Immediate,
    Stream,
    Capture,
}

#[derive(Clone, Copy)]
struct Allocation {
    device: usize,
    bytes: usize,
    owner: ThreadId,
    pool: Option<Handle>,
    origin: Origin,
}

#[derive(Default)]
pub struct Ledger {
    pub pools: Handles<Pool>,
    allocations: HashMap<usize, Allocation>,
}

impl Ledger {
    pub fn create_pool(&mut self, device: usize) -> Handle {
        self.pools.insert(Pool { device, used_bytes: 0, peak_bytes: 0, release_threshold: 0 })
    }

    pub fn free_bytes(&self, device: usize) -> usize {
        let on_device = self.allocations.values().filter(|allocation| allocation.device == device);
        SETTINGS.memory_bytes - on_device.map(|allocation| allocation.bytes).sum::<usize>()
    }

    /// The number of allocations on all devices, and their size.
    pub fn live(&self) -> (usize, usize) {
        (self.allocations.len(), self.allocations.values().map(|allocation| allocation.bytes).sum())
    }

    fn get(&self, address: usize) -> Result<Allocation> {
        let allocation = self.allocations.get(&address).copied();
        allocation.ok_or_else(|| error!(CUDA_ERROR_INVALID_VALUE, "{address:#x} is freed twice or was never allocated"))
    }
}

impl Machine {
    pub fn allocate_now(&mut self, bytes: usize) -> Result<usize> {
        let device = self.current_device()?;
        ensure!(bytes > 0, CUDA_ERROR_INVALID_VALUE, "cuMemAlloc cannot allocate 0 bytes");
        self.forbid_under_capture("cuMemAlloc", |_| false)?;
        let address = self.charge(device, bytes, None, Origin::Immediate)?;
        self.memory.commit(address);
        Ok(address)
    }

    pub fn allocate_in_order(&mut self, stream: Handle, pool: Option<Handle>, bytes: usize) -> Result<usize> {
        let stream_device = self.stream(stream)?.device;
        let device = pool.map_or(Ok(stream_device), |pool| self.ledger.pools.get(pool).map(|pool| pool.device))?;
        if bytes == 0 {
            return Ok(0);
        }
        let origin = if self.live_capture(stream)?.is_some() { Origin::Capture } else { Origin::Stream };
        let address = self.charge(device, bytes, pool, origin)?;
        self.enqueue(stream, move |memory, _| {
            memory.commit(address);
            Ok(())
        })?;
        Ok(address)
    }

    pub fn free_now(&mut self, address: usize) -> Result {
        if address == 0 {
            return Ok(());
        }
        self.forbid_under_capture("cuMemFree", |_| false)?;
        // CUDA leaves it to the caller to wait for the users of stream-ordered memory.
        let allocation = self.ledger.get(address)?;
        if allocation.origin == Origin::Immediate {
            self.wait_for_device(allocation.device)?;
        }
        self.memory.release(address);
        self.refund(address, allocation);
        Ok(())
    }

    pub fn free_in_order(&mut self, stream: Handle, address: usize) -> Result {
        if address == 0 {
            return Ok(());
        }
        let allocation = self.ledger.get(address)?;
        ensure!(
            self.live_capture(stream)?.is_none() || allocation.origin == Origin::Capture,
            CUDA_ERROR_INVALID_VALUE,
            "a capture frees {address:#x}, which no capture allocated"
        );
        self.enqueue(stream, move |memory, _| {
            memory.release(address);
            Ok(())
        })?;
        self.refund(address, allocation);
        Ok(())
    }

    fn charge(&mut self, device: usize, bytes: usize, pool: Option<Handle>, origin: Origin) -> Result<usize> {
        let thread = self.threads.caller();
        let told_to_fail = thread.allocations_until_failure == 1;
        thread.allocations_until_failure = thread.allocations_until_failure.saturating_sub(1);
        thread.usage.allocations += 1;
        if told_to_fail || bytes > self.ledger.free_bytes(device) {
            return Err(CUresult::CUDA_ERROR_OUT_OF_MEMORY.into());
        }
        thread.usage.live_allocations += 1;
        thread.usage.live_bytes += bytes;
        thread.usage.peak_bytes = thread.usage.peak_bytes.max(thread.usage.live_bytes);
        if let Some(pool) = pool {
            let pool = self.ledger.pools.get(pool)?;
            pool.used_bytes += bytes;
            pool.peak_bytes = pool.peak_bytes.max(pool.used_bytes);
        }
        let address = self.memory.reserve(device, bytes);
        self.ledger.allocations.insert(address, Allocation { device, bytes, owner: ThreadId::caller(), pool, origin });
        Ok(address)
    }

    fn refund(&mut self, address: usize, allocation: Allocation) {
        self.ledger.allocations.remove(&address);
        let usage = &mut self.threads.get(allocation.owner).usage;
        usage.live_allocations -= 1;
        usage.live_bytes -= allocation.bytes;
        // An allocation may outlive its pool.
        if let Some(pool) = allocation.pool.and_then(|pool| self.ledger.pools.get(pool).ok()) {
            pool.used_bytes -= allocation.bytes;
        }
    }
}
