//! Copies and fills. Device addresses are checked when the stream gets there.

use std::ffi::{c_uint, c_void};
use std::ops::Range;
use std::sync::Arc;

use cudarc::driver::sys::{CUDA_MEMCPY2D, CUDA_MEMCPY3D_PEER, CUmemorytype, CUpointer_attribute, CUresult};
use parking_lot::Mutex;

use super::device::{PEERS, device_of};
use super::{answer, call};
use crate::api::{Handle, Out};
use crate::error::{Result, ensure, error};
use crate::machine::{Machine, POISON};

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

static PINNED: Mutex<Vec<Range<usize>>> = Mutex::new(Vec::new());

/// Poisoned memory.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemHostAlloc(address: Out<usize>, bytes: usize, _flags: c_uint) -> CUresult {
    answer(address, |machine| {
        machine.current_device()?;
        let start = vec![POISON; bytes].leak().as_mut_ptr() as usize;
        PINNED.lock().push(start..start + bytes);
        Ok(start)
    })
}

/// Its memory stays, poisoned, for any copy that would use it after this.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemFreeHost(address: usize) -> CUresult {
    call(|_| {
        let pinned = PINNED.lock().extract_if(.., |pinned| pinned.start == address).next();
        let pinned = pinned.ok_or_else(|| error!(CUDA_ERROR_INVALID_VALUE, "{address:#x} is not pinned memory"))?;
        // SAFETY: it has been leaked.
        unsafe { (address as *mut u8).write_bytes(POISON, pinned.len()) };
        Ok(())
    })
}

/// The type and the range of pinned memory, and zeros for any other.
///
/// # Safety
/// There are `count` attributes, each with room for its answer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuPointerGetAttributes(
    count: c_uint,
    attributes: *const CUpointer_attribute,
    answers: *const *mut c_void,
    address: usize,
) -> CUresult {
    use CUpointer_attribute::*;
    let range = PINNED.lock().iter().find(|pinned| pinned.contains(&address)).cloned().unwrap_or_default();
    let kind = if range.is_empty() { 0 } else { CUmemorytype::CU_MEMORYTYPE_HOST as u32 };
    // SAFETY: the caller's promise.
    call(|_| unsafe {
        for (attribute, answer) in (0..count as usize).map(|i| (*attributes.add(i), *answers.add(i))) {
            match attribute {
                CU_POINTER_ATTRIBUTE_MEMORY_TYPE => *answer.cast() = kind,
                CU_POINTER_ATTRIBUTE_RANGE_START_ADDR => *answer.cast() = range.start,
                CU_POINTER_ATTRIBUTE_RANGE_SIZE => *answer.cast() = range.len(),
                _ => return Err(error!(CUDA_ERROR_NOT_SUPPORTED, "{attribute:?} is not simulated")),
            }
        }
        Ok(())
    })
}

/// Copies lines from one device to another, or within one. It is listed among the launches, with both ordinals and
/// the way that it takes.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemcpy3DPeerAsync(copy: &CUDA_MEMCPY3D_PEER, stream: Handle) -> CUresult {
    let &CUDA_MEMCPY3D_PEER { WidthInBytes: width, Height: lines, srcPitch, dstPitch, .. } = copy;
    let ends = [(copy.srcDevice as usize, srcPitch), (copy.dstDevice as usize, dstPitch)];
    call(|machine| {
        let is_plain = [copy.srcXInBytes, copy.srcY, copy.srcZ, copy.dstXInBytes, copy.dstY, copy.dstZ] == [0; 6]
            && [copy.srcMemoryType, copy.dstMemoryType] == [CUmemorytype::CU_MEMORYTYPE_DEVICE; 2]
            && copy.Depth == 1;
        ensure!(is_plain, CUDA_ERROR_NOT_SUPPORTED, "only copies of lines between devices are simulated");
        check_pitches(width, [srcPitch, dstPitch])?;
        let devices @ [from, to] = [device_of(copy.srcContext as Handle)?, device_of(copy.dstContext as Handle)?];
        let way = if from == to || PEERS.lock().contains(&[to, from]) { "directly" } else { "through the host" };
        machine.threads.caller().launches.push(format!("copy from {from} to {to} {way}").into());
        machine.enqueue(stream, move |memory, _| {
            for (device, (start, pitch)) in devices.into_iter().zip(ends) {
                memory.check(device, "a copy between devices", start, (lines - 1) * pitch + width)?;
            }
            // SAFETY: both sides have been checked.
            unsafe { copy_lines(ends, width, lines) };
            Ok(())
        })
    })
}

fn check_pitches(width: usize, pitches: [usize; 2]) -> Result {
    let is_sound = pitches.iter().all(|pitch| (width..=i32::MAX as usize).contains(pitch));
    ensure!(is_sound, CUDA_ERROR_INVALID_VALUE, "lines of {width} bytes cannot have the pitches {pitches:?}");
    Ok(())
}

/// # Safety
/// The source and the target, each a start and a pitch, must be valid.
unsafe fn copy_lines([source, target]: [(usize, usize); 2], width: usize, lines: usize) {
    for line in 0..lines {
        // SAFETY: the caller's promise.
        unsafe { ((target.0 + line * target.1) as *mut u8).copy_from((source.0 + line * source.1) as *const u8, width) }
    }
}

/// Copies between the device and pinned memory, which is not touched until the stream gets here.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemcpy2DAsync_v2(copy: &CUDA_MEMCPY2D, stream: Handle) -> CUresult {
    use CUmemorytype::*;
    let &CUDA_MEMCPY2D { WidthInBytes: width, Height: lines, srcPitch, dstPitch, .. } = copy;
    let is_upload = copy.srcMemoryType == CU_MEMORYTYPE_HOST;
    let (source, target) = if is_upload {
        (copy.srcHost as usize, copy.dstDevice as usize)
    } else {
        (copy.srcDevice as usize, copy.dstHost as usize)
    };
    let span = |start: usize, pitch: usize| start..start + lines.saturating_sub(1) * pitch + width;
    let spans = [span(source, srcPitch), span(target, dstPitch)];
    let (on_host, on_device) = (spans[usize::from(!is_upload)].clone(), spans[usize::from(is_upload)].clone());
    call(|machine| {
        let is_pinned = PINNED.lock().iter().any(|pinned| pinned.contains(&on_host.start) && on_host.end <= pinned.end);
        let is_plain = [copy.srcXInBytes, copy.srcY, copy.dstXInBytes, copy.dstY] == [0; 4]
            && [copy.srcMemoryType, copy.dstMemoryType][usize::from(is_upload)] == CU_MEMORYTYPE_DEVICE;
        ensure!(
            is_pinned && is_plain,
            CUDA_ERROR_NOT_SUPPORTED,
            "only copies between a device and pinned memory are simulated"
        );
        check_pitches(width, [srcPitch, dstPitch])?;
        let device = machine.stream(stream)?.device;
        machine.enqueue(stream, move |memory, _| {
            memory.check(device, "a copy of lines", on_device.start, on_device.len())?;
            // SAFETY: both sides have been checked.
            unsafe { copy_lines([(source, srcPitch), (target, dstPitch)], width, lines) };
            Ok(())
        })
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
