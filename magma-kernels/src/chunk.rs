//! The tiles of the kernels that are built on `cuda/block/stream.cuh`.

use serde::{Deserialize, Serialize};

use crate::{Element, shape::fits_block};

/// A block that works through a matrix of any size, a chunk at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ChunkShape {
    /// Rows of a warp's tile, which for `unmqr` are columns of C: 16 or 32.
    pub height: u8,
    /// Columns of a panel, or reflectors at a time: 8, 16, 32 or 64.
    pub width: u8,
    /// Warps per block.
    pub warps: u8,
    /// Products run on the FP64 tensor cores, in every precision.
    pub tensor: bool,
    /// The cap on registers per thread.
    pub registers: u8,
}

impl ChunkShape {
    /// The registers that `sums` accumulators take in each lane of a warp.
    fn registers_for(self, element: Element, sums: usize) -> usize {
        sums / 32 * Element { double: element.double || self.tensor, ..element }.size() / 4
    }

    /// The registers that a thread's share of the tile takes.
    pub fn data_registers(self, element: Element) -> usize {
        self.registers_for(element, usize::from(self.height) * usize::from(self.width))
    }

    /// The registers that a thread's share of the Gram matrix takes in `cuda/qr/chunked.cuh`.
    pub fn gram_registers(self, element: Element) -> usize {
        let (blocks, bands) = (usize::from(self.width / 8), usize::from(self.width).div_ceil(16));
        self.registers_for(element, 128 * (bands * (blocks + 1 - bands)).div_ceil(self.warps.max(1).into()))
    }

    /// The rows of a block's tiles.
    pub fn chunk(self) -> usize {
        usize::from(self.height) * usize::from(self.warps)
    }

    /// With one more warp if `rows` would otherwise leave a last block with a single warp at work.
    pub fn without_stray_warp(self, rows: usize) -> Self {
        let (needed, warps) = (rows.div_ceil(self.height.into()), usize::from(self.warps));
        let is_stray = needed > warps && needed % warps == 1 && warps < 8;
        Self { warps: self.warps + u8::from(is_stray), ..self }
    }

    /// An upper bound on the shared memory of either kernel: two steps of the stream, and a square of the width.
    pub fn shared_bytes(self, element: Element) -> usize {
        let (width, size) = (usize::from(self.width), element.size());
        self.stream_bytes(element) + width * (width * size + 16) + width * size + 16
    }

    pub(crate) fn stream_bytes(self, element: Element) -> usize {
        2 * (usize::from(self.width) * (16 * element.size() + 16) + 256)
    }

    /// Whether a block can run with `more_registers` for each thread beside the tile.
    pub fn fits(self, element: Element, more_registers: usize, shared_bytes: usize) -> bool {
        matches!((self.height, self.width, self.warps), (16 | 32, 8 | 16 | 32 | 64, 1..=16))
            && self.data_registers(element) + more_registers + 32 <= self.registers.into()
            && fits_block(self.warps.into(), self.registers.into())
            && self.shared_bytes(element) <= shared_bytes
    }
}
