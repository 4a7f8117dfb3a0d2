//! Copies of strided matrices by the driver, which moves lines at one pitch.

use std::{mem, ops::Range};

use cudarc::driver::{CudaContext, CudaStream, sys};
use itertools::iproduct;

use crate::{
    Result,
    backend::Direction,
    matrix::{View, parts},
};

/// Some bytes of some consecutive lines of a batch. A line is a column, or a row in row-major order.
#[derive(Clone)]
pub(super) struct Piece {
    pub lines: Range<usize>,
    pub bytes: Range<usize>,
}

/// Whether the lines of all the matrices are equally far apart.
pub(super) fn has_one_pitch(view: &View) -> bool {
    view.count == 1
        || view.line_address(1, 0) == view.line_address(0, view.order.minor_major(view.rows, view.columns).1)
}

impl Piece {
    /// Pieces of at most `most_bytes`, each with one pitch in each of `views`. Those have one shape and order.
    pub fn all(views: &[View], most_bytes: usize) -> impl Iterator<Item = Self> + use<> {
        let View { order, rows, columns, count, size, .. } = views[0];
        let (length, lines) = order.minor_major(rows, columns);
        let run = if views.iter().all(has_one_pitch) { lines * count } else { lines };
        // The driver's pitches have 31 bits.
        let (length, most) = (length * size, i32::MAX as usize);
        let together = if views.iter().any(|view| view.ld * size > most) { 1 } else { (most_bytes / length).max(1) };
        let pieces = iproduct!(parts(lines * count, run), parts(run, together), parts(length, most_bytes.min(most)));
        pieces.map(|(run, lines, bytes)| Self { lines: run.start + lines.start..run.start + lines.end, bytes })
    }

    /// The address of the piece's `line`-th line in `view`.
    pub fn address(&self, view: View, line: usize) -> u64 {
        let (line, lines) = (self.lines.start + line, view.order.minor_major(view.rows, view.columns).1);
        view.line_address(line / lines, line % lines) + self.bytes.start as u64
    }

    /// Its first address in `view`, and its pitch.
    pub fn within(&self, view: View) -> (u64, usize) {
        (self.address(view, 0), if self.lines.len() == 1 { self.bytes.len() } else { view.ld * view.size })
    }

    /// Copies it between pinned memory and the device. Each end is an address and a pitch.
    ///
    /// # Safety
    /// Both ends must be valid in the order of `stream`.
    pub unsafe fn transfer(
        &self,
        [host, device]: [(u64, usize); 2],
        direction: Direction,
        stream: &CudaStream,
    ) -> Result<()> {
        use sys::CUmemorytype::{CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST};
        let mut ends = [(CU_MEMORYTYPE_HOST, host), (CU_MEMORYTYPE_DEVICE, device)];
        if direction == Direction::Download {
            ends.reverse();
        }
        let [(from_type, from), (to_type, to)] = ends;
        let copy = sys::CUDA_MEMCPY2D {
            srcXInBytes: 0,
            srcY: 0,
            srcMemoryType: from_type,
            srcHost: from.0 as _,
            srcDevice: from.0,
            srcArray: std::ptr::null_mut(),
            srcPitch: from.1,
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: to_type,
            dstHost: to.0 as _,
            dstDevice: to.0,
            dstArray: std::ptr::null_mut(),
            dstPitch: to.1,
            WidthInBytes: self.bytes.len(),
            Height: self.lines.len(),
        };
        // SAFETY: the caller's promise. Of each end's addresses, only that of its type is read.
        Ok(unsafe { sys::cuMemcpy2DAsync_v2(&copy, stream.cu_stream()) }.result()?)
    }
}

/// Copies from the GPU of `source` to that of `stream`, which may be the same. The driver goes directly where peer access
/// is enabled, and otherwise through pinned memory.
///
/// # Safety
/// Both views must be valid in the order of `stream`.
pub(super) unsafe fn send(from: View, source: &CudaContext, to: View, stream: &CudaStream) -> Result<()> {
    for piece in Piece::all(&[from, to], usize::MAX) {
        let mut copy = mem::MaybeUninit::<sys::CUDA_MEMCPY3D_PEER>::zeroed();
        // SAFETY: zeros are valid for every field but the types, which are set first. The rest is the caller's promise.
        unsafe {
            (&raw mut (*copy.as_mut_ptr()).srcMemoryType).write(sys::CUmemorytype::CU_MEMORYTYPE_DEVICE);
            (&raw mut (*copy.as_mut_ptr()).dstMemoryType).write(sys::CUmemorytype::CU_MEMORYTYPE_DEVICE);
            let mut copy = copy.assume_init();
            ((copy.srcDevice, copy.srcPitch), (copy.dstDevice, copy.dstPitch)) = (piece.within(from), piece.within(to));
            (copy.srcContext, copy.dstContext) = (source.cu_ctx(), stream.context().cu_ctx());
            [copy.Height, copy.srcHeight, copy.dstHeight] = [piece.lines.len(); 3];
            (copy.WidthInBytes, copy.Depth) = (piece.bytes.len(), 1);
            sys::cuMemcpy3DPeerAsync(&copy, stream.cu_stream()).result()?;
        }
    }
    Ok(())
}
