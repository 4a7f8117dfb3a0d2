//! The kernels of `cuda/blas/`.

use super::{Cpp, Instance};
use crate::{Order, ProductShape, WarpTile};

/// A [`Template`](super::Template) of the BLAS. The header that it instantiates explains each.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Blas {
    Product { shape: ProductShape, a: Order, b: Order, packed: bool },
    WarpProduct { tile: WarpTile, n: u8, a: Order, b: Order, whole: bool },
    Dots { a: Order, packed: bool },
    Elementwise { walk: Walk, packed: bool, constant: bool },
    Transpose,
    Mirror,
    FillFailed,
    SwapRows { a: Order },
    MatrixAddresses,
}

/// How `cuda/blas/elementwise.cuh` finds its entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Walk {
    /// Each batch is one stretch of memory.
    Flat,
    /// Column by column.
    Columns,
    /// Column by column, from a row-major source.
    Crossed,
}

impl Blas {
    pub(super) fn instance(self) -> Instance {
        match self {
            Self::Product { shape, a, b, packed } => {
                let ProductShape { height, width, down, across, tensor, registers } = shape;
                let shape = format!("ProductShape<{height}, {width}, {down}, {across}, {tensor}>");
                instance!(Product, "Product", "blas/product.cuh", registers, shape, Cpp(a), Cpp(b), packed)
            }
            Self::WarpProduct { tile, n, a, b, whole } => {
                let (a, b) = (Cpp(a), Cpp(b));
                instance!(Product, "WarpProduct", "blas/warp_product.cuh", tile.registers, Cpp(tile), n, a, b, whole)
            }
            Self::Dots { a, packed } => instance!(Dots, "Dots", "blas/dots.cuh", 128, Cpp(a), packed),
            Self::Elementwise { walk, packed, constant } => {
                let walk = format!("Walk::{walk:?}");
                instance!(Elementwise, "Elementwise", "blas/elementwise.cuh", 80, walk, packed, constant)
            }
            Self::Transpose => instance!(Elementwise, "Transpose", "blas/transpose.cuh", 64),
            Self::Mirror => instance!(Elementwise, "Mirror", "blas/mirror.cuh", 64),
            Self::FillFailed => instance!(Elementwise, "FillFailed", "blas/fill_failed.cuh", 32),
            Self::SwapRows { a } => instance!(Swap, "SwapRows", "blas/swap_rows.cuh", 128, Cpp(a)),
            Self::MatrixAddresses => instance!(Elementwise, "MatrixAddresses", "blas/addresses.cuh", 32),
        }
    }
}
