//! Allocation and pools.

use std::ffi::c_int;

use cudarc::driver::sys::CUmemPool_attribute::{self, *};
use cudarc::driver::sys::CUresult;

use super::device::{ordinal, require_link};
use super::{answer, call};
use crate::api::{Handle, Out};
use crate::error::error;
use crate::settings::SETTINGS;

/// The free and the total memory of the current device.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemGetInfo_v2(free: Out<usize>, total: Out<usize>) -> CUresult {
    total.set(SETTINGS.memory_bytes);
    answer(free, |machine| machine.current_device().map(|device| machine.ledger.free_bytes(device)))
}

/// Poisoned memory that is usable at once.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemAlloc_v2(address: Out<usize>, bytes: usize) -> CUresult {
    answer(address, |machine| machine.allocate_now(bytes))
}

/// Frees at once, after waiting for the device if the memory came from [`cuMemAlloc_v2`].
#[unsafe(no_mangle)]
pub extern "C" fn cuMemFree_v2(address: usize) -> CUresult {
    call(|machine| machine.free_now(address))
}

/// Poisoned memory that is usable once the stream gets here.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemAllocAsync(address: Out<usize>, bytes: usize, stream: Handle) -> CUresult {
    answer(address, |machine| machine.allocate_in_order(stream, None, bytes))
}

/// [`cuMemAllocAsync`] on the pool's device and account.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemAllocFromPoolAsync(address: Out<usize>, bytes: usize, pool: Handle, stream: Handle) -> CUresult {
    answer(address, |machine| machine.allocate_in_order(stream, Some(pool), bytes))
}

/// Frees once the stream gets here.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemFreeAsync(address: usize, stream: Handle) -> CUresult {
    call(|machine| machine.free_in_order(stream, address))
}

/// A pool only counts bytes. Of `CUmemPoolProps` it reads the fourth word, the device.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemPoolCreate(pool: Out<Handle>, &[.., device]: &[c_int; 4]) -> CUresult {
    answer(pool, |machine| Ok(machine.ledger.create_pool(ordinal(device)?)))
}

/// Its allocations stay valid.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemPoolDestroy(pool: Handle) -> CUresult {
    call(|machine| machine.ledger.pools.remove(pool).map(drop))
}

/// A pool holds no spare memory, so there is none to give back.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemPoolTrimTo(pool: Handle, _bytes: usize) -> CUresult {
    call(|machine| machine.ledger.pools.get(pool).map(drop))
}

/// Of the one `CUmemAccessDesc` it reads the second word, the device, which must be linked to the pool's.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemPoolSetAccess(pool: Handle, &[_, device]: &[c_int; 2], _count: usize) -> CUresult {
    call(|machine| require_link(ordinal(device)?, machine.ledger.pools.get(pool)?.device))
}

/// Sets the release threshold, or resets the high-water mark.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemPoolSetAttribute(pool: Handle, attribute: CUmemPool_attribute, value: &u64) -> CUresult {
    call(|machine| {
        let pool = machine.ledger.pools.get(pool)?;
        match attribute {
            CU_MEMPOOL_ATTR_RELEASE_THRESHOLD => pool.release_threshold = *value,
            CU_MEMPOOL_ATTR_USED_MEM_HIGH | CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH if *value == 0 => {
                pool.peak_bytes = pool.used_bytes;
            }
            _ => return Err(error!(CUDA_ERROR_INVALID_VALUE, "{attribute:?} cannot be set to this value")),
        }
        Ok(())
    })
}

/// The release threshold, the bytes in use, or their high-water mark.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemPoolGetAttribute(pool: Handle, attribute: CUmemPool_attribute, value: Out<u64>) -> CUresult {
    answer(value, |machine| {
        let pool = machine.ledger.pools.get(pool)?;
        match attribute {
            CU_MEMPOOL_ATTR_RELEASE_THRESHOLD => Ok(pool.release_threshold),
            CU_MEMPOOL_ATTR_USED_MEM_CURRENT | CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT => Ok(pool.used_bytes as u64),
            CU_MEMPOOL_ATTR_USED_MEM_HIGH | CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH => Ok(pool.peak_bytes as u64),
            _ => Err(error!(CUDA_ERROR_NOT_SUPPORTED, "{attribute:?} is not simulated")),
        }
    })
}
