//! Copies between a GPU and ordinary host memory. The driver would make them one thread at a time, and wait. Here all
//! cores move pieces through pinned memory, while the bus carries others. Memory that is pinned already goes directly.

use std::{ops::Range, ptr, sync::Arc};

use cudarc::driver::{CudaContext, CudaEvent, CudaStream, result, sys};
use rayon::prelude::*;

use super::lines::{Piece, has_one_pitch};
use crate::{Result, backend::Direction, matrix::View};

const SLOTS: usize = 4;
const SLOT_BYTES: usize = 8 << 20;
/// What repays handing a copy to another thread.
const TASK_BYTES: usize = 128 << 10;

impl Piece {
    /// # Safety
    /// The piece must be valid in `host`, and in `slot` with its lines side by side.
    unsafe fn copy_on_host(&self, host: View, slot: u64, direction: Direction) {
        let width = self.bytes.len();
        let tasks = width.div_ceil(TASK_BYTES);
        (0..self.lines.len() * tasks).into_par_iter().with_min_len(TASK_BYTES.div_ceil(width)).for_each(|task| {
            let (line, start) = (task / tasks, task % tasks * TASK_BYTES);
            let (own, staged) = (self.address(host, line) + start as u64, slot + (line * width + start) as u64);
            let (from, to) = if direction == Direction::Upload { (own, staged) } else { (staged, own) };
            // SAFETY: the caller's promise, and each task has its own bytes.
            unsafe { ptr::copy_nonoverlapping(from as *const u8, to as *mut u8, TASK_BYTES.min(width - start)) }
        });
    }
}

/// From the first byte of a view that is not empty to just past its last.
fn extent(view: View) -> Range<u64> {
    let (length, lines) = view.order.minor_major(view.rows, view.columns);
    view.address..view.line_address(view.count - 1, lines - 1) + (length * view.size) as u64
}

/// Whether it lies in one block of pinned memory.
fn is_pinned(host: View) -> Result<bool> {
    use sys::CUpointer_attribute::*;
    let (mut kind, mut start, mut bytes) = (0_u32, 0_u64, 0_usize);
    let mut asked =
        [CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE];
    let mut answers = [(&raw mut kind).cast(), (&raw mut start).cast(), (&raw mut bytes).cast()];
    // SAFETY: each answer has its attribute's type. They are zero for memory that the driver does not know.
    unsafe { sys::cuPointerGetAttributes(3, asked.as_mut_ptr(), answers.as_mut_ptr(), host.address) }.result()?;
    let is_covered = start <= host.address && extent(host).end <= start + bytes as u64;
    Ok(kind == sys::CUmemorytype::CU_MEMORYTYPE_HOST as u32 && is_covered)
}

struct Slot {
    address: u64,
    /// The end of its last copy on the bus.
    moved: CudaEvent,
    /// The caller's memory, if that copy is not done with it.
    in_use: Option<View>,
    /// What has yet to go there, after a download.
    owed: Option<Piece>,
}

impl Slot {
    /// # Safety
    /// What it owes must still be valid.
    unsafe fn drain(&mut self) -> Result<()> {
        let owed = self.owed.take().zip(self.in_use.take());
        self.moved.synchronize()?;
        if let Some((piece, host)) = owed {
            // SAFETY: the caller's promise, and the download has ended.
            unsafe { piece.copy_on_host(host, self.address, Direction::Download) };
        }
        Ok(())
    }
}

/// Slots of pinned memory that take turns. Pinning is slow and freeing waits for the device, so they are kept.
pub(super) struct Staging {
    slots: Vec<Slot>,
}

impl Staging {
    pub fn new(context: &Arc<CudaContext>) -> Result<Self> {
        let events: Vec<_> = (0..SLOTS).map(|_| context.new_event(None)).collect::<Result<_, _>>()?;
        // SAFETY: the context is current, and the memory is only read after it has been written.
        let start = unsafe { result::malloc_host(SLOTS * SLOT_BYTES, 0) }? as u64;
        let addresses = (start..).step_by(SLOT_BYTES);
        Ok(Self {
            slots: addresses
                .zip(events)
                .map(|(address, moved)| Slot { address, moved, in_use: None, owed: None })
                .collect(),
        })
    }

    /// Copies between views of one shape and order.
    ///
    /// # Safety
    /// `device` must be valid in the order of `stream`, and `host` until [`finish`](Self::finish). An upload's `host`
    /// must have been [settled](Self::settle).
    pub unsafe fn copy(&mut self, host: View, device: View, direction: Direction, stream: &CudaStream) -> Result<()> {
        let is_direct = has_one_pitch(&host) && is_pinned(host)?;
        let pieces =
            if is_direct { Piece::all(&[device, host], usize::MAX) } else { Piece::all(&[device], SLOT_BYTES) };
        for piece in pieces {
            self.slots.rotate_left(1);
            let slot = &mut self.slots[SLOTS - 1];
            let near = if is_direct { piece.within(host) } else { (slot.address, piece.bytes.len()) };
            // SAFETY: the caller's promise, and nothing uses a slot that has been drained.
            unsafe {
                slot.drain()?;
                if direction == Direction::Upload && !is_direct {
                    piece.copy_on_host(host, slot.address, direction);
                }
                piece.transfer([near, piece.within(device)], direction, stream)?;
            }
            slot.moved.record(stream)?;
            slot.in_use = (direction == Direction::Download || is_direct).then_some(host);
            slot.owed = (direction == Direction::Download && !is_direct).then_some(piece);
        }
        Ok(())
    }

    /// Completes the copies whose memory may overlap `host`. The CPU reads that when an upload is enqueued, so no event
    /// orders it with them.
    ///
    /// # Safety
    /// As for [`copy`](Self::copy).
    pub unsafe fn settle(&mut self, host: View) -> Result<()> {
        let meets = |other: Range<u64>| other.start < extent(host).end && host.address < other.end;
        // SAFETY: the caller's promise.
        unsafe { self.drain(|view| meets(extent(view))) }
    }

    /// Completes the copies that use the caller's memory.
    ///
    /// # Safety
    /// As for [`copy`](Self::copy).
    pub unsafe fn finish(&mut self) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.drain(|_| true) }
    }

    /// Nothing that is `wanted` is in use afterwards, even if it fails.
    unsafe fn drain(&mut self, wanted: impl Fn(View) -> bool) -> Result<()> {
        let slots = self.slots.iter_mut().filter(|slot| slot.in_use.is_some_and(&wanted));
        // SAFETY: the caller's promise.
        slots.map(|slot| unsafe { slot.drain() }).fold(Ok(()), Result::and)
    }
}
