//! How the kernels of `cuda/qr/lanes.cuh` lay lanes over a matrix.

use serde::{Deserialize, Serialize};

use crate::{Element, Order, shape::fits_block};

/// A matrix or a panel in registers, with lanes laid over it in both directions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LaneShape {
    /// Lanes down a column: a power of two.
    pub down: u8,
    /// Lanes across a row: a power of two. With `down` it makes up to a warp, and whole warps stack up for more rows.
    pub across: u8,
    /// The most rows per lane.
    pub rows: u8,
    /// The most columns per lane.
    pub columns: u8,
    /// The cap on registers per thread.
    pub registers: u8,
    /// Moves the matrices through shared memory even where lanes could reach them in whole sectors.
    pub staged: bool,
}

/// A [`LaneShape`] for matrices of a given size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LaneTile {
    /// As in the shape.
    pub down: u8,
    /// As in the shape.
    pub across: u8,
    /// As in the shape.
    pub registers: u8,
    /// Rows that a warp has room for.
    pub m: u16,
    /// Columns that there is room for.
    pub n: u16,
    /// Warps that may stack up: a power of two.
    pub warps: u8,
    /// The kernel is for this size alone.
    pub exact: bool,
    /// The matrices go through shared memory.
    pub staged: bool,
}

impl LaneShape {
    /// Lanes per matrix, or per warp's share of one.
    pub fn lanes(self) -> usize {
        usize::from(self.down) * usize::from(self.across)
    }

    /// The most rows of a warp, and the most columns.
    pub fn room(self) -> (usize, usize) {
        (usize::from(self.down) * usize::from(self.rows), usize::from(self.across) * usize::from(self.columns))
    }

    /// Warps for `m` rows.
    pub fn warps(self, m: usize) -> usize {
        m.div_ceil(self.room().0)
    }

    /// The registers that a lane's entries and a reflector take.
    pub fn data_registers(self, element: Element) -> usize {
        usize::from(self.rows) * (usize::from(self.columns) + 1) * element.size() / 4
    }

    /// Whether it can hold m × n matrices, in any layout.
    pub fn fits(self, element: Element, m: usize, n: usize, shared_bytes: usize) -> bool {
        self.lanes().is_power_of_two()
            && self.lanes() <= 32
            && self.rows > 0
            && (1..=self.room().1).contains(&n)
            && (self.warps(m) == 1 || self.lanes() == 32 && self.warps(m) > 1)
            && self.data_registers(element) + 24 <= self.registers.into()
            && self.warps(m) <= 32
            && fits_block(self.warps(m), self.registers.into())
            && [Order::ColumnMajor, Order::RowMajor]
                .into_iter()
                .all(|order| self.tile(element, m, n, order).shared_bytes(element, self.warps(m)) <= shared_bytes)
    }

    /// The tile for m × n matrices in `order`. Sides above 32 share theirs.
    pub fn tile(self, element: Element, m: usize, n: usize, order: Order) -> LaneTile {
        const SECTOR: usize = 32;
        let (Self { down, across, registers, .. }, warps, room) = (self, self.warps(m), self.room());
        let exact = warps == 1 && m.max(n) <= 32;
        let class = |side: usize, lanes: u8, most: usize| {
            (if exact { side } else { side.next_multiple_of(usize::from(lanes).max(8)).min(most) }) as u16
        };
        let whole_sectors = usize::from(order.minor_major(down, across).0) * element.size() >= SECTOR;
        let (m, n) = (class(m.div_ceil(warps.max(1)), down, room.0), class(n, across, room.1));
        let staged = self.staged || warps == 1 && !whole_sectors;
        LaneTile { down, across, registers, m, n, warps: warps.next_power_of_two() as u8, exact, staged }
    }
}

impl LaneTile {
    /// For a block of `warps` warps: `ColumnTeam::Shared`, and an upper bound on their stages.
    pub fn shared_bytes(self, element: Element, warps: usize) -> usize {
        let [down, across, stacked] = [self.down, self.across, self.warps].map(usize::from);
        let (m, n, lanes) = (usize::from(self.m), usize::from(self.n), down * across);
        let team = if stacked > 1 { (n + across + 2) * stacked * element.size() + 32 } else { 0 };
        let pitch = if across == 1 { m | 1 } else { (m.div_ceil(down) | 1) * down + 1 };
        let stage = if self.staged { 32 / lanes * (pitch * n + 2 * lanes) * element.size() } else { 0 };
        team.next_multiple_of(16) + warps * stage.next_multiple_of(16)
    }
}
