//! Template arguments as C++.

use std::fmt;

use crate::{ChunkShape, Element, LaneTile, Order, TileShape, WarpTile};

/// Prints a value as C++.
pub(super) struct Cpp<T>(pub T);

impl fmt::Display for Cpp<Element> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Element { double, complex, aligned } = self.0;
        let real = if double { "double" } else { "float" };
        if complex { write!(f, "Complex<{real}, {aligned}>") } else { f.write_str(real) }
    }
}

impl fmt::Display for Cpp<Order> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Order::{:?}", self.0)
    }
}

impl fmt::Display for Cpp<WarpTile> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let WarpTile { lanes, m, n, exact, staging, .. } = self.0;
        write!(f, "WarpTile<{lanes}, {m}, {n}, {exact}, Staging::{staging:?}>")
    }
}

impl fmt::Display for Cpp<TileShape> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let TileShape { width, rows, tensor, .. } = self.0;
        write!(f, "TileShape<{width}, {rows}, {tensor}>")
    }
}

impl fmt::Display for Cpp<LaneTile> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let LaneTile { down, across, m, n, warps, exact, staged, .. } = self.0;
        write!(f, "LaneTile<{down}, {across}, {m}, {n}, {warps}, {exact}, {staged}>")
    }
}

impl fmt::Display for Cpp<ChunkShape> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ChunkShape { height, width, warps, tensor, .. } = self.0;
        write!(f, "ChunkShape<{height}, {width}, {warps}, {tensor}>")
    }
}
