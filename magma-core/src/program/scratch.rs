//! Matrices that a call needs for a while. Their memory is allocated once the whole call has been written down.

use super::Program;
use crate::{
    Layout,
    backend::{Op, Place, Track},
    matrix::View,
};

/// Something for each part of a lane's scratch memory: one for each track, and then what is kept.
pub(super) type Areas<T> = [T; KEPT + 1];
const KEPT: usize = Track::ALL.len();

/// Until then they have addresses that no memory has, each area in a range of its own.
const UNPLACED: u64 = 1 << 62;
const AREA_RANGE: u64 = 1 << 52;

/// The free part of some scratch memory, by default the current track's. Whatever was taken from a copy is free again in
/// the original.
#[derive(Clone, Copy, Default)]
pub(crate) struct Scratch {
    kept_by: Option<usize>,
    used: usize,
}

impl Scratch {
    /// Memory of `lane` that its steps leave alone, and that all its tracks may use.
    pub fn kept_by(lane: usize) -> Self {
        Self { kept_by: Some(lane), used: 0 }
    }

    /// How many elements a step on the matrices `operands` may take. Two tracks then stay within the limit on workspace.
    pub fn room(operands: &[View]) -> usize {
        let bytes =
            |view: &View| [view.rows, view.columns, view.count].into_iter().fold(view.size, usize::saturating_mul);
        (operands.iter().map(bytes).max().unwrap_or(0) / 24 + (12 << 20)) / operands[0].size
    }

    /// The elements of `size` bytes that are not free.
    pub fn used(self, size: usize) -> usize {
        self.used / size
    }

    /// Uninitialised, with the order, count and element of `like`. Lines are aligned, as cuBLAS likes them.
    pub fn take(&mut self, program: &mut Program, like: View, rows: usize, columns: usize) -> View {
        let (length, lines) = like.order.minor_major(rows, columns);
        let ld = if length < 16 { length } else { length.next_multiple_of(4) };
        let layout = Layout { ld, stride: ld * lines, ..Layout::dense(like.order, rows, columns, like.count) };
        self.take_layout(program, layout, like.size)
    }

    /// Uninitialised, with the shape of `like` and without padding.
    pub fn take_dense(&mut self, program: &mut Program, like: View) -> View {
        self.take_layout(program, Layout::dense(like.order, like.rows, like.columns, like.count), like.size)
    }

    fn take_layout(&mut self, program: &mut Program, layout: Layout, size: usize) -> View {
        let Place { lane, track } = program.place;
        let (lane, area) = self.kept_by.map_or((lane, track as usize), |lane| (lane, KEPT));
        let start = UNPLACED + (lane * (KEPT + 1) + area) as u64 * AREA_RANGE + self.used as u64;
        self.used += (layout.stride * layout.count * size).next_multiple_of(256);
        program.scratch_bytes.resize(program.lanes, Areas::default());
        program.scratch_bytes[lane][area] = program.scratch_bytes[lane][area].max(self.used);
        View::strided(start, size, layout)
    }
}

/// Moves the views of `ops` to the memory of each area, lane by lane.
pub(super) fn place(ops: &mut [Op], starts: &[u64]) {
    for op in ops {
        op.for_each_view(|view| {
            if let Some(start) = starts.get((view.address.wrapping_sub(UNPLACED) / AREA_RANGE) as usize) {
                view.address = start + view.address % AREA_RANGE;
            }
        });
    }
}
