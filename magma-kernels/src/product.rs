//! How the kernels for matrix products lay threads over C.

use serde::{Deserialize, Serialize};

use crate::{Element, Order, Staging, WarpShape, WarpTile, shape::fits_block};

/// A block per tile of a row-major C, and so of the transpose of a column-major one. Each warp keeps its share in
/// accumulators, while slices of A and B stream through shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProductShape {
    /// Rows per warp: a multiple of 16.
    pub height: u8,
    /// Columns per warp: a multiple of 8.
    pub width: u8,
    /// Warps down the tile.
    pub down: u8,
    /// Warps across the tile.
    pub across: u8,
    /// Products run on the FP64 tensor cores, in every precision.
    pub tensor: bool,
    /// The cap on registers per thread.
    pub registers: u8,
}

impl ProductShape {
    /// Warps per block.
    pub fn warps(self) -> usize {
        usize::from(self.down) * usize::from(self.across)
    }

    /// The rows and columns of a block.
    pub fn tile(self) -> (usize, usize) {
        (usize::from(self.down) * usize::from(self.height), usize::from(self.across) * usize::from(self.width))
    }

    /// The registers that a thread's accumulators take.
    pub fn data_registers(self, element: Element) -> usize {
        let summed = Element { double: element.double || self.tensor, ..element };
        usize::from(self.height) * usize::from(self.width) / 32 * summed.size() / 4
    }

    /// The shared memory of `cuda/blas/product.cuh`, for an A with `k` columns.
    pub fn shared_bytes(self, element: Element, k: usize) -> usize {
        const STAGES: usize = 3;
        let ((rows, columns), size) = (self.tile(), element.size());
        let depth = if size == 16 { 8 } else { 16 };
        k.div_ceil(depth).min(STAGES) * (rows * (depth * size + 16) + depth * (columns * size + 16))
    }

    /// Whether it can run, which does not depend on the matrices.
    pub fn fits(self, element: Element, shared_bytes: usize) -> bool {
        self.height.is_multiple_of(16)
            && self.width.is_multiple_of(8)
            && self.tile().0.min(self.tile().1) > 0
            && self.data_registers(element) + 32 <= self.registers.into()
            && fits_block(self.warps(), self.registers.into())
            && self.shared_bytes(element, usize::MAX) <= shared_bytes
    }
}

/// For `cuda/blas/warp_product.cuh`, where a lane holds rows of A. C is column-major and m × n, and A is m × k.
impl WarpShape {
    /// The longest side of a product that a warp takes.
    pub const MAX_PRODUCT_SIDE: usize = 32;

    /// The tile of A in `order`.
    pub fn product_tile(self, element: Element, m: usize, k: usize, order: Order) -> WarpTile {
        let tile = self.tile(element, m, k, order);
        if tile.staging == Staging::Both { tile } else { WarpTile { staging: Staging::None, ..tile } }
    }

    /// Shared memory per warp, with A moved as `staging` says.
    pub fn product_bytes(self, element: Element, [m, n, k]: [usize; 3], staging: Staging) -> usize {
        let a = if staging == Staging::None { 0 } else { self.stage_bytes(element, m, k) };
        a + self.stage_bytes(element, k, n) + self.stage_bytes(element, m, n)
    }

    /// Whether it can run the product, and the transpose of that.
    pub fn fits_product(self, element: Element, [m, n, k]: [usize; 3], shared_bytes: usize) -> bool {
        let fits = |m, n| {
            self.fits(element, m, k, 0, shared_bytes)
                && usize::from(self.warps) * self.product_bytes(element, [m, n, k], Staging::Both) <= shared_bytes
        };
        [m, n, k].iter().all(|side| (1..=Self::MAX_PRODUCT_SIDE).contains(side)) && fits(m, n) && fits(n, m)
    }
}
