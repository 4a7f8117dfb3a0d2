//! How kernels lay threads over matrices, and what that costs in registers and shared memory.

use serde::{Deserialize, Serialize};

use crate::{Element, Order};

const MAX_THREADS: usize = 1024;
const MAX_REGISTERS: usize = 255;
const REGISTER_FILE: usize = 1 << 16;

/// Whether a block of `warps` warps fits in the register file, which is in four parts that each hold whole warps.
pub(crate) fn fits_block(warps: usize, registers: usize) -> bool {
    32 * warps <= MAX_THREADS && warps.next_multiple_of(4) * 32 * registers.next_multiple_of(8) <= REGISTER_FILE
}

/// A small matrix in the registers of part of a warp, a few rows to each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WarpShape {
    /// Lanes per matrix: a power of two up to 32.
    pub lanes: u8,
    /// Warps per block, up to 8.
    pub warps: u8,
    /// The cap on registers per thread.
    pub registers: u8,
    /// Moves the matrices through shared memory even where lanes could reach their rows in whole sectors.
    pub staged: bool,
}

/// Which of a [`WarpTile`]'s transfers go through shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Staging {
    /// Neither.
    None,
    /// The store alone, because its rows are permuted.
    Store,
    /// The load and the store.
    Both,
}

/// A [`WarpShape`] for matrices of a given size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WarpTile {
    /// As in the shape.
    pub lanes: u8,
    /// As in the shape.
    pub registers: u8,
    /// Rows that there is room for.
    pub m: u8,
    /// Columns that there is room for.
    pub n: u8,
    /// The kernel is for this size alone, and not for a class of sizes.
    pub exact: bool,
    /// How the matrices travel.
    pub staging: Staging,
}

impl WarpShape {
    /// The longest side that a warp takes.
    pub const MAX_SIDE: usize = 64;

    /// The side that a kernel is compiled for: sizes above 32 share theirs.
    pub fn size_class(side: usize) -> usize {
        if side <= 32 { side } else { side.next_multiple_of(4) }
    }

    /// Rows per lane.
    pub fn rows(self, m: usize) -> usize {
        Self::size_class(m).div_ceil(self.lanes.into())
    }

    /// The registers that a lane's entries take, for m × n matrices with `rhs` more columns.
    pub fn data_registers(self, element: Element, m: usize, n: usize, rhs: usize) -> usize {
        self.rows(m) * (Self::size_class(n) + rhs) * element.size() / 4
    }

    /// The same for the lower triangle alone, which a lane keeps up to the diagonal's block.
    pub fn triangle_registers(self, element: Element, n: usize) -> usize {
        let lengths = (1..=self.rows(n)).map(|row| Self::size_class(n).min(row * usize::from(self.lanes)));
        lengths.sum::<usize>() * element.size() / 4
    }

    /// Shared memory per warp to stage matrices of m × n: an upper bound on `Stage::bytes` in `cuda/warp/stage.cuh`.
    pub fn stage_bytes(self, element: Element, m: usize, n: usize) -> usize {
        let (m, n, lanes) = (Self::size_class(m), Self::size_class(n), usize::from(self.lanes));
        if n == 0 { 0 } else { (32 / lanes * ((m | 1) * n + 2 * lanes) * element.size()).next_multiple_of(16) }
    }

    /// Whether it can run m × n matrices with `rhs` more columns, in any layout.
    pub fn fits(self, element: Element, m: usize, n: usize, rhs: usize, shared_bytes: usize) -> bool {
        self.is_launchable(element, m, n, rhs, shared_bytes)
            && self.data_registers(element, m, n, rhs) + 24 <= self.registers.into()
    }

    /// [`fits`](Self::fits) for a Cholesky factorization, which takes right-hand sides one at a time.
    pub fn fits_triangle(self, element: Element, n: usize, rhs: usize, shared_bytes: usize) -> bool {
        self.is_launchable(element, n, n, rhs, shared_bytes)
            && self.triangle_registers(element, n) + 24 <= self.registers.into()
    }

    fn is_launchable(self, element: Element, m: usize, n: usize, rhs: usize, shared_bytes: usize) -> bool {
        self.lanes.is_power_of_two()
            && self.lanes <= 32
            && (1..=8).contains(&self.warps)
            && m.max(n) <= Self::MAX_SIDE
            && self.rows(m) <= 8
            && usize::from(self.warps) * (self.stage_bytes(element, m, n) + self.stage_bytes(element, m, rhs))
                <= shared_bytes
    }

    /// The tile for m × n matrices in `order`.
    pub fn tile(self, element: Element, m: usize, n: usize, order: Order) -> WarpTile {
        const SECTOR: usize = 32;
        let whole_sectors = order == Order::ColumnMajor && usize::from(self.lanes) * element.size() >= SECTOR;
        let staging = match self.rows(m) {
            _ if self.staged || !whole_sectors => Staging::Both,
            1 => Staging::None,
            _ => Staging::Store,
        };
        let (exact, m, n) = (m.max(n) <= 32, Self::size_class(m) as u8, Self::size_class(n) as u8);
        WarpTile { lanes: self.lanes, registers: self.registers, m, n, exact, staging }
    }

    /// [`tile`](Self::tile) for square matrices whose rows stay where they are.
    pub fn unpermuted_tile(self, element: Element, n: usize, order: Order) -> WarpTile {
        let tile = self.tile(element, n, n, order);
        if tile.staging == Staging::Store { WarpTile { staging: Staging::None, ..tile } } else { tile }
    }
}

/// A block per strip of columns. The strip lies in shared memory, and each warp keeps its rows in accumulators.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TileShape {
    /// Columns per strip: 8, 16, 32 or, except in double complex, 64.
    pub width: u8,
    /// Rows per thread: 1, 2 or 4.
    pub rows: u8,
    /// Products run on the FP64 tensor cores, in every precision.
    pub tensor: bool,
    /// The cap on registers per thread.
    pub registers: u8,
}

impl TileShape {
    /// Warps for `m` rows.
    pub fn warps(self, m: usize) -> usize {
        m.div_ceil(32 * usize::from(self.rows))
    }

    /// The registers that a thread's accumulators take.
    pub fn data_registers(self, element: Element) -> usize {
        let summed = Element { double: element.double || self.tensor, ..element };
        usize::from(self.rows) * usize::from(self.width) * summed.size() / 4
    }

    /// The registers that the eight columns of an elimination take.
    pub fn panel_registers(self, element: Element) -> usize {
        usize::from(self.rows) * 8 * element.size() / 4
    }

    /// Whether a block can hold `m` rows with `data_registers` for each thread, shared memory aside.
    pub fn fits(self, element: Element, m: usize, data_registers: usize) -> bool {
        matches!((self.width, element.size()), (8 | 16 | 32, _) | (64, 4 | 8))
            && matches!(self.rows, 1 | 2 | 4)
            && (data_registers + 32..=MAX_REGISTERS).contains(&self.registers.into())
            && fits_block(self.warps(m), self.registers.into())
    }

    /// Rows, rounded up to whole warps.
    fn height(self, m: usize) -> usize {
        self.warps(m) * 32 * usize::from(self.rows)
    }

    /// A `Strip` of `cuda/block/strip.cuh`.
    pub fn strip_bytes(self, element: Element, rows: usize) -> usize {
        rows * (usize::from(self.width) * element.size() + 16)
    }

    /// `DiagonalBlock` in `cuda/block/substitute.cuh`.
    fn diagonal_bytes(element: Element) -> usize {
        96 * element.size()
    }

    /// The shared memory of `cuda/lu/block.cuh`.
    pub fn lu_bytes(self, element: Element, m: usize, n: usize) -> usize {
        let (height, panels) = (self.height(m), m.min(n).div_ceil(self.width.into()));
        let candidates = 2 * self.warps(m) * (8 * element.size() + if element.size() == 16 { 32 } else { 16 });
        self.strip_bytes(element, height + 8) + Self::diagonal_bytes(element) + candidates + height * (8 + 2 * panels)
    }

    /// The shared memory of `cuda/solve/columns.cuh`, for a block of `warps` warps that swaps `swapped_rows` rows.
    pub fn columns_bytes(self, element: Element, warps: usize, swapped_rows: usize) -> usize {
        const STAGES: usize = 4;
        let (triangle, divisors) = (32 * usize::from(self.rows) * 8 * element.size(), 16 * element.size());
        STAGES * triangle
            + warps * (self.strip_bytes(element, 8 * STAGES) + divisors)
            + 8 * swapped_rows.next_multiple_of(8)
    }

    /// The shared memory of `cuda/solve/strip.cuh`.
    pub fn solve_bytes(self, element: Element, m: usize) -> usize {
        self.strip_bytes(element, self.height(m)) + Self::diagonal_bytes(element) + self.height(m) * 8
    }
}

/// A block per few right-hand sides and a thread per row, streaming the matrix once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct VectorShape {
    /// Columns of the matrix that are in flight at once: 4, 8, 16 or 32.
    pub chunk: u8,
    /// Whether a second chunk is in flight while the first is used.
    pub ahead: bool,
    /// The rows of a Cholesky factor that stay in shared memory from the first sweep to the second: whole chunks.
    pub kept: u16,
    /// The cap on registers per thread.
    pub registers: u8,
}

impl VectorShape {
    /// Right-hand sides per block.
    pub fn columns(element: Element, rhs: usize) -> usize {
        rhs.min(32 / element.size()).min(4)
    }

    /// The registers that a thread's entries in flight take.
    pub fn data_registers(self, element: Element) -> usize {
        usize::from(self.chunk) * (1 + usize::from(self.ahead)) * element.size() / 4
    }

    /// The same shape, keeping no more than the chunks of `m` rows.
    pub fn within(self, m: usize) -> Self {
        Self { kept: m.next_multiple_of(self.chunk.into()).min(self.kept.into()) as u16, ..self }
    }

    /// The shared memory of `cuda/solve/vector.cuh`.
    pub fn shared_bytes(self, element: Element, m: usize, rhs: usize) -> usize {
        let kept = usize::from(self.within(m).kept);
        m.next_multiple_of(32) * (Self::columns(element, rhs) * element.size() + 4)
            + kept * (kept + 1) / 2 * element.size()
    }

    /// Whether a block with `shared_bytes` can hold `m` rows and any number of right-hand sides.
    pub fn fits(self, element: Element, m: usize, shared_bytes: usize) -> bool {
        matches!(self.chunk, 4 | 8 | 16 | 32)
            && self.kept.is_multiple_of(self.chunk.into())
            && self.data_registers(element) + 24 <= self.registers.into()
            && fits_block(m.div_ceil(32), self.registers.into())
            && self.shared_bytes(element, m, usize::MAX) <= shared_bytes
    }
}
