//! Where the matrices of a mixed batch are, as both the host and the device know it.

use std::{cmp::Reverse, ops::Range};

use super::RawMatrix;
use crate::{
    Buffer, Error, Layout, Order, Queue, Result,
    error::require,
    matrix::{Members, View},
};

/// The matrices of a class take the same number of warps, so one launch can run them all.
const CLASS_ROWS: usize = 32;

/// `Member` in `cuda/mixed.cuh`.
type Entry = [u64; 3];

/// Some neighbours in a table's sorted list, and the bounds that make them a class.
#[derive(Clone, Debug)]
pub(super) struct Class {
    pub places: Range<usize>,
    pub rows: usize,
    pub columns: usize,
}

#[derive(Debug)]
pub(super) struct Table {
    pub matrices: Vec<RawMatrix>,
    pub order: Order,
    /// Bytes per element.
    size: usize,
    aligned: bool,
    /// The numbers of the matrices that are not empty, largest first, so that a launch ends with its shortest blocks.
    pub sorted: Vec<u32>,
    pub classes: Vec<Class>,
    entries: Buffer<Entry>,
    list: Buffer<u32>,
}

impl RawMatrix {
    fn layout(self, order: Order) -> Layout {
        Layout { ld: self.ld, ..Layout::dense(order, self.rows, self.columns, 1) }
    }

    /// Columns are classed too, but coarsely: they only waste blocks and shared memory.
    fn class(self) -> (usize, usize) {
        (self.rows.next_multiple_of(CLASS_ROWS), self.columns.max(CLASS_ROWS).next_power_of_two())
    }
}

impl Table {
    /// Waits for the copy to the device.
    pub fn new<T>(queue: &Queue, matrices: Vec<RawMatrix>, order: Order) -> Result<Self> {
        let (size, alignment, count) = (size_of::<T>(), align_of::<T>() as u64, matrices.len());
        require!(u32::try_from(count).is_ok(), "there are {count} matrices, but there must be at most {}", u32::MAX);
        for (k, matrix) in matrices.iter().enumerate() {
            let address = matrix.address;
            matrix.layout(order).check_dimensions().map_err(in_matrix(k))?;
            require!(
                address.is_multiple_of(alignment),
                "matrix {k} is at {address:#x}, but it must be aligned to {alignment} bytes"
            );
        }
        let at = |k: u32| matrices[k as usize];
        let mut sorted: Vec<_> = (0..count as u32).filter(|&k| at(k).rows > 0 && at(k).columns > 0).collect();
        sorted.sort_by_cached_key(|&k| Reverse((at(k).class(), at(k).rows, at(k).columns)));
        let mut end = 0;
        let classes = sorted.chunk_by(|&j, &k| at(j).class() == at(k).class()).map(|members| {
            let (rows, columns) = at(members[0]).class();
            end += members.len();
            Class { places: end - members.len()..end, rows, columns }
        });
        let entries = matrices.iter().map(|matrix| {
            let (length, lines) = order.minor_major(matrix.rows as u64, matrix.columns as u64);
            [matrix.address, (matrix.ld * size) as u64, lines << 32 | length]
        });
        Ok(Self {
            aligned: matrices.iter().all(|matrix| matrix.address.is_multiple_of(size as u64)),
            classes: classes.collect(),
            entries: Buffer::from_slice(queue, &entries.collect::<Vec<_>>())?,
            list: Buffer::from_slice(queue, &sorted)?,
            matrices,
            order,
            size,
            sorted,
        })
    }

    /// For matrices of `shapes` that follow one another in `buffer`, which has [`dense_len`] elements.
    pub fn dense<T: bytemuck::Pod>(
        queue: &Queue,
        buffer: &Buffer<T>,
        shapes: &[(usize, usize)],
        order: Order,
    ) -> Result<Self> {
        let mut next = buffer.address();
        let matrices = shapes.iter().map(|&(rows, columns)| {
            let address = next;
            next += (rows * columns * size_of::<T>()) as u64;
            RawMatrix { address, rows, columns, ld: Layout::dense(order, rows, columns, 1).ld }
        });
        Self::new::<T>(queue, matrices.collect(), order)
    }

    pub fn hand_over(&mut self, to: &Queue) -> Result<()> {
        self.entries.hand_over(to)?;
        self.list.hand_over(to)
    }

    /// The table, once it is known to be on `queue` and to have `count` matrices. `name` is the argument's.
    pub fn on(&self, queue: &Queue, name: &str, count: usize) -> Result<&Self> {
        let len = self.matrices.len();
        require!(len == count, "`{name}` is for {len} matrices, but the batch has {count}");
        self.entries.vectors(queue, name, 1, count).map(|_| self)
    }

    /// Matrix `k`, as a batch of one.
    pub fn one(&self, k: usize) -> View {
        let matrix = self.matrices[k];
        View::strided(matrix.address, self.size, matrix.layout(self.order))
    }

    /// The matrices whose numbers are at `places` in the sorted list of `leader`, which has as many matrices.
    pub fn some(&self, leader: &Self, places: Range<usize>) -> View {
        let members = leader.sorted[places.clone()].iter().map(|&k| &self.matrices[k as usize]);
        let (rows, columns) = members.fold((0, 0), |(rows, columns), it| (it.rows.max(rows), it.columns.max(columns)));
        let list = leader.list.address() + (places.start * size_of::<u32>()) as u64;
        View {
            stride: size_of::<Entry>() as u64,
            members: Some(Members { list, aligned: self.aligned }),
            ..View::strided(self.entries.address(), self.size, Layout::dense(self.order, rows, columns, places.len()))
        }
    }
}

/// The entries in matrices of `shapes`, or `usize::MAX` if there are more.
pub(super) fn dense_len(shapes: &[(usize, usize)]) -> usize {
    shapes.iter().fold(0, |sum, &(rows, columns)| sum.saturating_add(rows.saturating_mul(columns)))
}

/// Says which matrix an error in an argument is about.
pub(super) fn in_matrix(k: usize) -> impl Fn(Error) -> Error {
    move |error| match error {
        Error::Argument(text) => Error::Argument(format!("in matrix {k}, {text}")),
        other => other,
    }
}
