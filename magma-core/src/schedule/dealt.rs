//! Where the columns of a block-cyclic matrix are.

use std::ops::Range;

use super::timeline::{Space, Span};
use crate::matrix::View;

/// Blocks of columns that are dealt to lanes in turn. Ranges are columns of the whole matrix.
#[derive(Clone)]
pub(crate) struct Dealt {
    /// Each lane's blocks, side by side.
    parts: Vec<View>,
    first_lane: usize,
    /// The first block starts at the first of them.
    pub columns: Range<usize>,
    pub block: usize,
    space: fn(usize) -> Space,
}

/// How many of the first `columns` columns go to `lane`.
pub(crate) fn share(columns: usize, block: usize, lane: usize, lanes: usize) -> usize {
    let blocks = columns / block;
    (blocks + lanes - 1 - lane) / lanes * block + if blocks % lanes == lane { columns % block } else { 0 }
}

impl Dealt {
    /// A part may have room for more than its share.
    pub fn new(parts: Vec<View>, columns: Range<usize>, block: usize) -> Self {
        Self { parts, first_lane: 0, columns, block, space: Space::Matrix }
    }

    /// `columns` of `a` on one lane, in no blocks.
    pub fn whole(lane: usize, a: View, columns: Range<usize>) -> Self {
        Self { first_lane: lane, ..Self::new(vec![a.column_range(columns.clone())], columns, usize::MAX) }
    }

    /// As the right-hand sides beside another matrix.
    pub fn beside(self) -> Self {
        Self { space: Space::Sides, ..self }
    }

    /// The shape of the matrix, with the order of its parts. It leads nowhere.
    pub fn shape(&self) -> View {
        View { columns: self.columns.end, ..self.parts[0] }
    }

    pub fn lanes(&self) -> Range<usize> {
        self.first_lane..self.first_lane + self.parts.len()
    }

    pub fn lane_of(&self, column: usize) -> usize {
        self.first_lane + (column - self.columns.start) / self.block % self.parts.len()
    }

    /// The end of the block of `column`.
    pub fn block_end(&self, column: usize) -> usize {
        let left = self.block - (column - self.columns.start) % self.block;
        self.columns.end.min(column.saturating_add(left))
    }

    /// `columns`, cut where blocks end.
    pub fn blocks(&self, columns: Range<usize>) -> Vec<Range<usize>> {
        let next = |start: usize| (start < columns.end).then(|| start..self.block_end(start).min(columns.end));
        std::iter::successors(next(columns.start), |block| next(block.end)).collect()
    }

    /// The share of `lane` in `columns`, as if it were the consecutive columns from their start on.
    pub fn gathered(&self, lane: usize, columns: Range<usize>) -> (View, Range<usize>) {
        let part = lane - self.first_lane;
        let before = |column: usize| share(column - self.columns.start, self.block, part, self.parts.len());
        let own = self.parts[part].column_range(before(columns.start)..before(columns.end));
        (own.after(columns.start), columns.start..columns.start + own.columns)
    }

    /// The share of `lane` in `columns`, in pieces that are indexed like the whole matrix.
    pub fn pieces(&self, lane: usize, columns: Range<usize>) -> Vec<(View, Range<usize>)> {
        let blocks = if self.parts.len() == 1 { vec![columns] } else { self.blocks(columns) };
        let own = blocks.into_iter().filter(|block| self.lane_of(block.start) == lane);
        own.map(|block| self.gathered(lane, block)).collect()
    }

    /// Counted from the first column, so that the slabs that follow one another in the same memory meet.
    pub fn span(&self, lane: usize, columns: Range<usize>) -> Span {
        ((self.space)(lane), columns.start - self.columns.start..columns.end - self.columns.start)
    }
}
