//! A block-cyclic matrix, and its way to and from the host.

use itertools::Itertools;

use crate::{
    Batch, BatchMut, BatchRef, Layout, Order, Queue, Result, Scalar,
    backend::{Direction, Filling, Op, Part, Track},
    error::require,
    matrix::View,
    plan::Problem,
    program::Program,
    schedule::{Dealt, Lanes, Operands, Space, share, slabs},
};

/// What the blocks of a [`Distribution`] are made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Blocks {
    /// Whole columns.
    Columns,
    /// Whole rows.
    Rows,
}

/// Block k goes to lane k modulo the number of lanes. A lane keeps its blocks side by side, as one matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Distribution {
    /// Columns or rows.
    pub blocks: Blocks,
    /// How many of them a block has. The last may have fewer.
    pub block: usize,
}

impl Distribution {
    /// Blocks of `block` columns.
    pub fn by_columns(block: usize) -> Self {
        Self { blocks: Blocks::Columns, block }
    }

    /// Blocks of `block` rows.
    pub fn by_rows(block: usize) -> Self {
        Self { blocks: Blocks::Rows, block }
    }

    /// By columns, in the panels that the [plans](crate::plan) give `problem`, or narrower ones if a lane would be left
    /// with fewer than two.
    pub fn planned(queue: &Queue, problem: &Problem) -> Self {
        Self::by_columns(queue.planner().block(problem, queue.lanes().count()))
    }

    /// The rows and columns that `lane` of `lanes` has, of a matrix with so many.
    ///
    /// # Panics
    /// The block is 0, or `lane` is not under `lanes`.
    pub fn part(self, (rows, columns): (usize, usize), lane: usize, lanes: usize) -> (usize, usize) {
        assert!(lane < lanes, "lane {lane} is not among {lanes}");
        match self.blocks {
            Blocks::Columns => (rows, share(columns, self.block, lane, lanes)),
            Blocks::Rows => (share(rows, self.block, lane, lanes), columns),
        }
    }

    fn check(self, (rows, columns): (usize, usize)) -> Result<()> {
        require!(self.block > 0, "`block` is 0, but it must be at least 1");
        Layout::column_major(rows, columns, 1).check_dimensions()
    }

    /// The view of `a` whose columns are dealt.
    fn oriented(self, a: View) -> View {
        if self.blocks == Blocks::Rows { a.transpose() } else { a }
    }
}

/// A matrix with a part on each lane of a queue, in memory that it owns or borrows.
#[derive(Debug)]
pub struct Distributed<'a, T> {
    shape: (usize, usize),
    distribution: Distribution,
    parts: Vec<BatchMut<'a, T>>,
    /// Behind the parts, unless they are borrowed.
    _memory: Vec<Batch<T>>,
}

impl<T: Scalar> Distributed<'static, T> {
    /// Zeros, of `shape` rows and columns. The parts are stored in `order`.
    pub fn zeros(queue: &Queue, distribution: Distribution, shape: (usize, usize), order: Order) -> Result<Self> {
        distribution.check(shape)?;
        let part = |(number, lane)| {
            let (rows, columns) = distribution.part(shape, number, queue.lanes().count());
            let zero = |program: &mut Program, to| program.push(Op::Fill { to, part: Part::All, with: Filling::ZERO });
            // SAFETY: the sides have been checked, and every entry is written.
            unsafe { Batch::written(lane, Layout::dense(order, rows, columns, 1), zero) }
        };
        let memory: Vec<Batch<T>> = queue.lanes().enumerate().map(part).try_collect()?;
        let view = |(lane, batch): (&Queue, &Batch<T>)| {
            batch.as_ref().on(lane, "part").map(|view| BatchMut::new(BatchRef::new(lane.owner(), view)))
        };
        let parts = queue.lanes().zip(&memory).map(view).try_collect()?;
        Ok(Self { shape, distribution, parts, _memory: memory })
    }

    /// A copy of the matrix that `layout` describes in `entries`, with parts in the same order. Waits for the copy.
    pub fn scatter(queue: &Queue, distribution: Distribution, entries: &[T], layout: Layout) -> Result<Self> {
        layout.check_within(entries.len())?;
        let mut matrix = Self::zeros(queue, distribution, (layout.rows, layout.columns), layout.order)?;
        matrix.write(queue, entries, layout).map(|()| matrix)
    }
}

impl<'a, T: Scalar> Distributed<'a, T> {
    /// A matrix of `shape` in the caller's memory: for each lane, one matrix that it owns, with the rows and columns of
    /// [`Distribution::part`]. All must be stored in one order.
    pub fn from_parts(
        queue: &Queue,
        distribution: Distribution,
        shape: (usize, usize),
        parts: Vec<BatchMut<'a, T>>,
    ) -> Result<Self> {
        distribution.check(shape)?;
        let matrix = Self { shape, distribution, parts, _memory: Vec::new() };
        let views = one_on_each_lane(queue, "parts", matrix.parts.iter().map(BatchMut::as_ref))?;
        for (lane, view) in views.iter().enumerate() {
            let (rows, columns) = distribution.part(shape, lane, views.len());
            view.check_shape(&format!("parts[{lane}]"), rows, columns)?;
        }
        Ok(matrix)
    }

    /// Its rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        self.shape
    }

    /// How it is dealt.
    pub fn distribution(&self) -> Distribution {
        self.distribution
    }

    /// Each lane's blocks.
    pub fn parts(&self) -> impl Iterator<Item = BatchRef<'_, T>> {
        self.parts.iter().map(BatchMut::as_ref)
    }

    /// The same, for calls that work in place.
    pub fn parts_mut(&mut self) -> impl Iterator<Item = BatchMut<'_, T>> {
        self.parts.iter_mut().map(BatchMut::as_mut)
    }

    /// Overwrites it by the matrix that `layout` describes in `entries`. Waits for the copy.
    pub fn write(&mut self, queue: &Queue, entries: &[T], layout: Layout) -> Result<()> {
        layout.check_within(entries.len())?;
        // SAFETY: the slice is only read, and the matrix is borrowed mutably.
        unsafe { self.transfer(queue, entries.as_ptr() as u64, layout, Direction::Upload) }
    }

    /// Copies it to the places that `layout` describes in `entries`. Waits for all earlier calls on the lanes.
    pub fn gather(&self, queue: &Queue, entries: &mut [T], layout: Layout) -> Result<()> {
        layout.check_within(entries.len())?;
        // SAFETY: the matrix is only read, and the slice is borrowed mutably.
        unsafe { self.transfer(queue, entries.as_mut_ptr() as u64, layout, Direction::Download) }
    }

    /// Its entries on the host, column by column. Waits for all earlier calls on the lanes.
    pub fn to_vec(&self, queue: &Queue) -> Result<Vec<T>> {
        let layout = Layout::column_major(self.shape.0, self.shape.1, 1);
        let mut entries = crate::matrix::host_zeros(layout.required_len())?;
        self.gather(queue, &mut entries, layout).map(|()| entries)
    }

    /// # Safety
    /// `layout` must lie in the memory at `address`, and what is written must be borrowed mutably.
    unsafe fn transfer(&self, queue: &Queue, address: u64, layout: Layout, direction: Direction) -> Result<()> {
        let (host, dealt) = (View::strided(address, size_of::<T>(), layout), self.on(queue, "self")?);
        host.check_shape("layout", self.shape.0, self.shape.1)?;
        host.check_count("layout", "a distributed matrix", 1)?;
        let (host, rows) = (self.distribution.oriented(host), 0..dealt.shape().rows);
        let write = |lanes: &mut Lanes| {
            if host.order == dealt.shape().order {
                return slabs::transfer(lanes, host, &dealt, direction, [rows, dealt.columns.clone()]);
            }
            // The driver cannot transpose, so each block stops in a buffer.
            for block in dealt.blocks(dealt.columns.clone()) {
                let lane = dealt.lane_of(block.start);
                let [far, buffer, own] = [
                    (host, (Space::Host, block.clone())),
                    lanes.buffer(lane, host, dealt.block, block.clone()),
                    (dealt.gathered(lane, block.clone()).0, dealt.span(lane, block.clone())),
                ]
                .map(|(view, span)| (view.column_range(block.clone()), span));
                if direction == Direction::Upload {
                    lanes.transfer(lane, direction, far.clone(), buffer.clone());
                }
                let (from, to) =
                    if direction == Direction::Upload { (buffer.clone(), own) } else { (own, buffer.clone()) };
                lanes.step(Track::Main.of(lane), [&[from.1], &[to.1]], |program| program.push(Op::copy(from.0, to.0)));
                if direction == Direction::Download {
                    lanes.transfer(lane, direction, far, buffer);
                }
            }
        };
        // SAFETY: the caller's promise, the shapes agree, and each lane owns its part.
        unsafe { run::<T>(queue, Operands::new(host, None, None), write) }
    }

    /// The erased parts, once the lanes of `queue` are known to own them. A matrix in blocks of rows comes transposed.
    pub(super) fn on(&self, queue: &Queue, name: &str) -> Result<Dealt> {
        let views = one_on_each_lane(queue, name, self.parts())?;
        let Distribution { blocks, block } = self.distribution;
        let columns = if blocks == Blocks::Rows { self.shape.0 } else { self.shape.1 };
        let parts = views.into_iter().map(|view| self.distribution.oriented(view)).collect();
        Ok(Dealt::new(parts, 0..columns, block.min(columns.max(1))))
    }

    /// As [`on`](Self::on), for an argument that must be dealt in `blocks`.
    pub(super) fn dealt_on(&self, queue: &Queue, name: &str, blocks: Blocks) -> Result<Dealt> {
        let own = self.distribution.blocks;
        require!(own == blocks, "`{name}` is dealt in `Blocks::{own:?}`, but this call needs `Blocks::{blocks:?}`");
        self.on(queue, name)
    }

    /// Its shape, as a view that leads nowhere.
    pub(super) fn whole(&self) -> View {
        View::strided(0, size_of::<T>(), Layout::column_major(self.shape.0, self.shape.1, 1))
    }
}

/// The erased views of an argument that has a strided matrix for each lane, all in one order.
pub(super) fn one_on_each_lane<'a, T: Scalar>(
    queue: &Queue,
    name: &str,
    matrices: impl Iterator<Item = BatchRef<'a, T>>,
) -> Result<Vec<View>> {
    let (matrices, lanes) = (matrices.collect_vec(), queue.lanes().count());
    require!(matrices.len() == lanes, "`{name}` is on {} lanes, but the queue has {lanes}", matrices.len());
    let views: Vec<_> = matrices.iter().zip(queue.lanes()).map(|(matrix, lane)| matrix.on(lane, name)).try_collect()?;
    require!(
        views.iter().all(|view| view.count == 1 && !view.indirect && view.order == views[0].order),
        "`{name}` must have one matrix on each lane, all in one order and without an array of pointers"
    );
    Ok(views)
}

/// Runs the steps of `write` on the lanes of `queue`.
///
/// # Safety
/// As for [`Program::run`].
pub(super) unsafe fn run<T: Scalar>(queue: &Queue, first: Operands, write: impl FnOnce(&mut Lanes)) -> Result<()> {
    // Reports would make the call wait.
    let queue = &Queue { progress: None, ..queue.clone() };
    // SAFETY: the caller's promise.
    unsafe { Program::run_on_lanes(queue, T::PRECISION, |program| _ = Lanes::run(program, first, write)) }
}
