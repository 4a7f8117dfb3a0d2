//! The driver itself, devices and their primary contexts.

use std::collections::BTreeMap;
use std::ffi::{CString, c_char, c_int, c_uint};

use cudarc::driver::sys::{CUdevice_attribute, CUresult};
use parking_lot::Mutex;

use super::{answer, call};
use crate::api::{Handle, Out, write_text};
use crate::error::{Result, ensure, error};
use crate::settings::*;

pub(super) fn ordinal(device: c_int) -> Result<usize> {
    let ordinal = usize::try_from(device).ok().filter(|&ordinal| ordinal < SETTINGS.devices);
    Ok(ordinal.ok_or(CUresult::CUDA_ERROR_INVALID_DEVICE)?)
}

/// A device has only its primary context, whose handle is the ordinal plus one.
pub(super) fn device_of(context: Handle) -> Result<usize> {
    let device = context.checked_sub(1).filter(|&device| device < SETTINGS.devices);
    device.ok_or_else(|| error!(CUDA_ERROR_INVALID_CONTEXT, "{context:#x} is not a context"))
}

/// Fails if there are no devices.
#[unsafe(no_mangle)]
pub extern "C" fn cuInit(_flags: c_uint) -> CUresult {
    if SETTINGS.devices == 0 { CUresult::CUDA_ERROR_NO_DEVICE } else { CUresult::CUDA_SUCCESS }
}

/// CUDA 13.0.
#[unsafe(no_mangle)]
pub extern "C" fn cuDriverGetVersion(version: Out<c_int>) -> CUresult {
    answer(version, |_| Ok(13000))
}

/// The name of a status.
#[unsafe(no_mangle)]
pub extern "C" fn cuGetErrorName(status: CUresult, name: Out<*const c_char>) -> CUresult {
    static NAMES: Mutex<BTreeMap<CUresult, CString>> = Mutex::new(BTreeMap::new());
    let spell = || CString::new(format!("{status:?}")).unwrap_or_default();
    name.set(NAMES.lock().entry(status).or_insert_with(spell).as_ptr());
    CUresult::CUDA_SUCCESS
}

/// The name again: the explanation went to standard error.
#[unsafe(no_mangle)]
pub extern "C" fn cuGetErrorString(status: CUresult, text: Out<*const c_char>) -> CUresult {
    cuGetErrorName(status, text)
}

/// The number of devices.
#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGetCount(count: Out<c_int>) -> CUresult {
    answer(count, |_| Ok(SETTINGS.devices as c_int))
}

/// A device is its ordinal.
#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGet(device: Out<c_int>, index: c_int) -> CUresult {
    answer(device, |_| ordinal(index).map(|_| index))
}

/// "Simulated GPU".
///
/// # Safety
/// `name` has room for `capacity` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuDeviceGetName(name: *mut c_char, capacity: c_int, device: c_int) -> CUresult {
    // SAFETY: the caller's promise.
    unsafe { write_text("Simulated GPU", name, capacity.max(0) as usize) };
    call(|_| ordinal(device).map(drop))
}

/// The size of a device's memory.
#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceTotalMem_v2(bytes: Out<usize>, device: c_int) -> CUresult {
    answer(bytes, |_| ordinal(device).map(|_| SETTINGS.memory_bytes))
}

/// The limits of the chosen model. An attribute that is not listed is an error, never a guess.
#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGetAttribute(value: Out<c_int>, attribute: CUdevice_attribute, device: c_int) -> CUresult {
    use CUdevice_attribute::*;
    let model = SETTINGS.model;
    answer(value, |_| {
        ordinal(device)?;
        Ok(match attribute {
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR => model.capability as usize / 10,
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR => model.capability as usize % 10,
            CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT => model.multiprocessors,
            CU_DEVICE_ATTRIBUTE_WARP_SIZE => WARP,
            CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK => MAX_BLOCK_THREADS,
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X => MAX_GRID_BLOCKS,
            CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR => model.threads_per_multiprocessor,
            CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR => model.blocks_per_multiprocessor,
            CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK | CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR => {
                REGISTERS
            }
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK => DEFAULT_SHARED_BYTES,
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN => model.max_shared_bytes(),
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR => model.shared_bytes_per_multiprocessor,
            CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK => model.reserved_shared_bytes(),
            CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH => model.has_clusters().into(),
            CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED => 1,
            // An H100's, for every model: no result depends on them.
            CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE => 50 << 20,
            CU_DEVICE_ATTRIBUTE_CLOCK_RATE => 1_980_000,
            CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE => 2_619_000,
            CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH => 5120,
            CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO => 2,
            _ => return Err(error!(CUDA_ERROR_NOT_SUPPORTED, "{attribute:?} is not simulated")),
        } as c_int)
    })
}

/// The device's only context.
#[unsafe(no_mangle)]
pub extern "C" fn cuDevicePrimaryCtxRetain(context: Out<Handle>, device: c_int) -> CUresult {
    answer(context, |_| Ok(ordinal(device)? + 1))
}

/// Contexts last as long as the process, so that what was leaked in them can be reported.
#[unsafe(no_mangle)]
pub extern "C" fn cuDevicePrimaryCtxRelease_v2(device: c_int) -> CUresult {
    call(|_| ordinal(device).map(drop))
}

/// The calling thread's context, or null.
#[unsafe(no_mangle)]
pub extern "C" fn cuCtxGetCurrent(context: Out<Handle>) -> CUresult {
    answer(context, |machine| Ok(machine.threads.caller().device.map_or(0, |device| device + 1)))
}

/// Binds a context, or with null none, to the calling thread.
#[unsafe(no_mangle)]
pub extern "C" fn cuCtxSetCurrent(context: Handle) -> CUresult {
    call(|machine| {
        machine.threads.caller().device = (context != 0).then(|| device_of(context)).transpose()?;
        Ok(())
    })
}

/// Runs all the work of the current device.
#[unsafe(no_mangle)]
pub extern "C" fn cuCtxSynchronize() -> CUresult {
    call(|machine| machine.synchronize_context())
}

/// Each device that has access to another, and that one.
pub(super) static PEERS: Mutex<Vec<[usize; 2]>> = Mutex::new(Vec::new());

pub(super) fn require_link(own: usize, other: usize) -> Result {
    let is_linked = own != other && own / SETTINGS.peers == other / SETTINGS.peers;
    ensure!(is_linked, CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, "device {own} has no link to device {other}");
    Ok(())
}

/// For the current device.
#[unsafe(no_mangle)]
pub extern "C" fn cuCtxEnablePeerAccess(context: Handle, _flags: c_uint) -> CUresult {
    let mut pair = [0; 2];
    match call(|machine| device_of(context).and_then(|other| machine.current_device().map(|own| pair = [own, other]))) {
        // These two are answers, and no faults to print.
        CUresult::CUDA_SUCCESS if require_link(pair[0], pair[1]).is_err() => {
            CUresult::CUDA_ERROR_PEER_ACCESS_UNSUPPORTED
        }
        CUresult::CUDA_SUCCESS if PEERS.lock().contains(&pair) => CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED,
        CUresult::CUDA_SUCCESS => {
            PEERS.lock().push(pair);
            CUresult::CUDA_SUCCESS
        }
        status => status,
    }
}
