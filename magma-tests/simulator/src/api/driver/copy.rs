//! Copies and fills. Device addresses are checked when the stream gets there. All host memory counts as pageable.

use std::sync::Arc;

use cudarc::driver::sys::CUresult;
use parking_lot::Mutex;

use super::call;
use super::device::device_of;
use crate::api::Handle;
use crate::error::{Result, ensure};
use crate::machine::Machine;

/// The stream's device, unless a replay would use the host's memory after the call has returned.
fn device_for_host_copy(machine: &mut Machine, stream: Handle) -> Result<usize> {
    let is_captured = machine.live_capture(stream)?.is_some();
    ensure!(!is_captured, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a capture copies to or from pageable memory");
    Ok(machine.stream(stream)?.device)
}

/// Stages the data before it returns, and leaves the transfer to the stream.
///
/// # Safety
/// `source` holds `bytes` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuMemcpyHtoDAsync_v2(
    target: usize,
    source: *const u8,
    bytes: usize,
    stream: Handle,
) -> CUresult {
    if bytes == 0 {
        return CUresult::CUDA_SUCCESS;
    }
    // SAFETY: the caller's promise.
    let staged = unsafe { std::slice::from_raw_parts(source, bytes) }.to_vec();
    call(|machine| {
        let device = device_for_host_copy(machine, stream)?;
        machine.enqueue(stream, move |memory, _| {
            memory.check(device, "an upload", target, bytes)?;
            // SAFETY: the target was just checked.
            unsafe { (target as *mut u8).copy_from(staged.as_ptr(), bytes) };
            Ok(())
        })
    })
}

/// Waits for the stream, as a copy to pageable memory does.
///
/// # Safety
/// `target` has room for `bytes` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuMemcpyDtoHAsync_v2(
    target: *mut u8,
    source: usize,
    bytes: usize,
    stream: Handle,
) -> CUresult {
    if bytes == 0 {
        return CUresult::CUDA_SUCCESS;
    }
    call(|machine| {
        let device = device_for_host_copy(machine, stream)?;
        // If the wait fails, the task may run after this call, so it must not know the target.
        let staged = Arc::new(Mutex::new(Vec::new()));
        let destination = Arc::clone(&staged);
        machine.enqueue(stream, move |memory, _| {
            memory.check(device, "a download", source, bytes)?;
            // SAFETY: the source was just checked.
            *destination.lock() = unsafe { std::slice::from_raw_parts(source as *const u8, bytes) }.to_vec();
            Ok(())
        })?;
        machine.synchronize_stream(stream)?;
        let staged = staged.lock();
        // SAFETY: the caller's promise.
        unsafe { target.copy_from(staged.as_ptr(), staged.len()) };
        Ok(())
    })
}

/// Copies within the stream's device.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemcpyDtoDAsync_v2(target: usize, source: usize, bytes: usize, stream: Handle) -> CUresult {
    call(|machine| {
        let device = machine.stream(stream)?.device;
        copy(machine, (device, target), (device, source), bytes, stream)
    })
}

/// Copies from one device to another.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemcpyPeerAsync(
    target: usize,
    target_context: Handle,
    source: usize,
    source_context: Handle,
    bytes: usize,
    stream: Handle,
) -> CUresult {
    call(|machine| {
        copy(machine, (device_of(target_context)?, target), (device_of(source_context)?, source), bytes, stream)
    })
}

fn copy(
    machine: &mut Machine,
    (target_device, target): (usize, usize),
    (source_device, source): (usize, usize),
    bytes: usize,
    stream: Handle,
) -> Result {
    if bytes == 0 {
        return Ok(());
    }
    ensure!(target.abs_diff(source) >= bytes, CUDA_ERROR_INVALID_VALUE, "the two sides of a copy overlap");
    machine.enqueue(stream, move |memory, _| {
        memory.check(source_device, "a copy's read", source, bytes)?;
        memory.check(target_device, "a copy's write", target, bytes)?;
        // SAFETY: both sides were just checked.
        unsafe { (target as *mut u8).copy_from(source as *const u8, bytes) };
        Ok(())
    })
}

/// Fills with a byte.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemsetD8Async(target: usize, value: u8, bytes: usize, stream: Handle) -> CUresult {
    if bytes == 0 {
        return CUresult::CUDA_SUCCESS;
    }
    call(|machine| {
        let device = machine.stream(stream)?.device;
        machine.enqueue(stream, move |memory, _| {
            memory.check(device, "a fill", target, bytes)?;
            // SAFETY: the target was just checked.
            unsafe { (target as *mut u8).write_bytes(value, bytes) };
            Ok(())
        })
    })
}
