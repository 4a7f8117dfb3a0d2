//! Matrices that a call needs for a while. Their memory is allocated once the whole call has been written down.

use super::Program;
use crate::{
    Layout, Order,
    backend::{Op, Track},
    matrix::View,
};

/// Until then they have addresses that no memory has, each track in a range of its own.
const UNPLACED: u64 = 1 << 62;
const TRACK_RANGE: u64 = 1 << 56;

/// The free part of the current track's scratch memory. Whatever was taken from a copy is free again in the original.
#[derive(Clone, Copy, Default)]
pub(crate) struct Scratch(usize);

impl Scratch {
    /// How many elements a step on the matrices `operands` may take. Two tracks then stay within the limit on workspace.
    pub fn room(operands: &[View]) -> usize {
        let bytes =
            |view: &View| [view.rows, view.columns, view.count].into_iter().fold(view.size, usize::saturating_mul);
        (operands.iter().map(bytes).max().unwrap_or(0) / 24 + (12 << 20)) / operands[0].size
    }

    /// The elements of `size` bytes that are not free.
    pub fn used(self, size: usize) -> usize {
        self.0 / size
    }

    /// Uninitialised, with the order, count and precision of `like`. Lines are aligned, as cuBLAS likes them.
    pub fn take(&mut self, program: &mut Program, like: View, rows: usize, columns: usize) -> View {
        let (order, track): (Order, _) = (like.order, program.track as usize);
        let (length, lines) = order.minor_major(rows, columns);
        let ld = if length < 16 { length } else { length.next_multiple_of(4) };
        let layout = Layout { ld, stride: ld * lines, ..Layout::dense(order, rows, columns, like.count) };
        let view = View::strided(UNPLACED + track as u64 * TRACK_RANGE + self.0 as u64, like.size, layout);
        self.0 += (layout.stride * like.count * like.size).next_multiple_of(256);
        program.scratch_bytes[track] = program.scratch_bytes[track].max(self.0);
        view
    }
}

/// Moves the views of `ops` to the memory of each track.
pub(super) fn place(ops: &mut [Op], starts: [u64; Track::ALL.len()]) {
    for op in ops {
        op.for_each_view(|view| {
            if let Some(start) = starts.get((view.address.wrapping_sub(UNPLACED) / TRACK_RANGE) as usize) {
                view.address = start + view.address % TRACK_RANGE;
            }
        });
    }
}
