//! The instances of the kernel templates, and the source that makes each one.

use std::fmt;

use crate::{Source, Sweeps, TileShape, VectorShape, WarpTile, args};

/// The scalar type of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Element {
    /// Its real parts have 64 bits.
    pub double: bool,
    /// It has an imaginary part.
    pub complex: bool,
    /// Addresses are multiples of its size. A complex number in Rust or C is only aligned like its parts.
    pub aligned: bool,
}

impl Element {
    /// In bytes.
    pub const fn size(self) -> usize {
        4 << (self.double as usize + self.complex as usize)
    }
}

/// Which entries of a matrix are neighbours in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    /// Those of a column, as in LAPACK.
    ColumnMajor,
    /// Those of a row, as in C.
    RowMajor,
}

impl Order {
    /// The order of the transpose in the same memory.
    pub fn transpose(self) -> Self {
        self.minor_major(Self::RowMajor, Self::ColumnMajor).0
    }

    /// Of a value for rows and one for columns, first the one that counts along contiguous memory.
    pub fn minor_major<T>(self, row: T, column: T) -> (T, T) {
        match self {
            Self::ColumnMajor => (row, column),
            Self::RowMajor => (column, row),
        }
    }
}

/// What `cuda/blas/elementwise.cuh` writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Elementwise {
    /// The entries of another matrix.
    Copy,
    /// Zeros.
    Zero,
    /// The identity.
    Identity,
    /// NaN, in the matrices whose `info` is not 0.
    NanWhereFailed,
}

/// A kernel template with its arguments but the scalar type. The header named in [`Kernel::source`] explains each.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Template {
    WarpLu { tile: WarpTile, rhs: u8, a: Order, x: Order },
    WarpInverse { tile: WarpTile, a: Order, x: Order },
    WarpSolve { tile: WarpTile, rhs: u8, sweeps: Sweeps, conjugate: bool, a: Order, x: Order },
    BlockLu { shape: TileShape, a: Order, packed: bool, one_panel: bool },
    BlockLuSolve { shape: TileShape, a: Order, packed: bool, rhs: u8, x: Order },
    UnblockedLu { a: Order },
    StripSolve { shape: TileShape, sweeps: Sweeps, conjugate: bool, a: Order, x: Order, packed: bool },
    ColumnSolve { shape: TileShape, warps: u8, sweeps: Sweeps, conjugate: bool, a: Order, x: Order, packed: bool },
    VectorSolve { shape: VectorShape, rhs: u8, sweeps: Sweeps, conjugate: bool, a: Order, x: Order },
    SwapRows { a: Order },
    Product { shape: TileShape, conjugate: bool, a: Order, b: Order, c: Order },
    MatrixAddresses,
    Elementwise(Elementwise),
    ScanDiagonal { lanes: u8 },
}

/// One compiled kernel. It takes an [`args::Args`] and the number of its launch's first block, as `i64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Kernel {
    /// What it does.
    pub template: Template,
    /// What it does it to.
    pub element: Element,
}

impl Kernel {
    /// The translation unit that instantiates it.
    pub fn source(&self) -> Source {
        /// `arguments` follow the scalar type.
        fn instance<Args>(element: Element, name: &'static str, header: &'static str, arguments: String) -> Source {
            let (element, size) = (Cpp(element), size_of::<Args>());
            let text = format!(
                "#include \"{header}\"\n\
                 using namespace magma;\n\
                 using Kernel = {name}<{element}{arguments}>;\n\
                 static_assert(sizeof(Kernel::Args) == {size}, \"args.rs and args.cuh disagree\");\n\
                 extern \"C\" __global__ void magma_{name}(Kernel::Args args, long long first_block) {{ \
                 Kernel::run(args, first_block + block_index()); }}\n"
            );
            Source { name, header, text, registers: None }
        }
        macro_rules! source {
            ($args:ident, $name:literal, $header:literal, $registers:expr $(, $argument:expr)*) => {{
                let arguments: &[String] = &[$(format!(", {}", $argument)),*];
                let source = instance::<args::$args>(self.element, $name, $header, arguments.concat());
                Source { name: concat!("magma_", $name), registers: Some($registers.into()), ..source }
            }};
        }
        match self.template {
            Template::WarpLu { tile, rhs, a, x } => {
                source!(Factor, "WarpLu", "lu/warp.cuh", tile.registers, Cpp(tile), rhs, Cpp(a), Cpp(x))
            }
            Template::WarpInverse { tile, a, x } => {
                source!(Invert, "WarpInverse", "lu/inverse.cuh", tile.registers, Cpp(tile), Cpp(a), Cpp(x))
            }
            Template::WarpSolve { tile, rhs, sweeps, conjugate, a, x } => {
                let sweeps = sweeps.cpp(conjugate);
                source!(Solve, "WarpSolve", "solve/warp.cuh", tile.registers, Cpp(tile), rhs, sweeps, Cpp(a), Cpp(x))
            }
            Template::BlockLu { shape, a, packed, one_panel } => {
                source!(Factor, "BlockLu", "lu/block.cuh", shape.registers, Cpp(shape), Cpp(a), packed, one_panel)
            }
            Template::BlockLuSolve { shape, a, packed, rhs, x } => {
                let (a, x) = (Cpp(a), Cpp(x));
                source!(Factor, "BlockLuSolve", "lu/block_solve.cuh", shape.registers, Cpp(shape), a, packed, rhs, x)
            }
            Template::UnblockedLu { a } => source!(Factor, "UnblockedLu", "lu/unblocked.cuh", 64u8, Cpp(a)),
            Template::StripSolve { shape, sweeps, conjugate, a, x, packed } => {
                let sweeps = sweeps.cpp(conjugate);
                let (a, x) = (Cpp(a), Cpp(x));
                source!(Solve, "StripSolve", "solve/strip.cuh", shape.registers, Cpp(shape), sweeps, a, x, packed)
            }
            Template::ColumnSolve { shape, warps, sweeps, conjugate, a, x, packed } => {
                let (tile, sweeps, a, x) = (Cpp(shape), sweeps.cpp(conjugate), Cpp(a), Cpp(x));
                source!(Solve, "ColumnSolve", "solve/columns.cuh", shape.registers, tile, warps, sweeps, a, x, packed)
            }
            Template::VectorSolve { shape: VectorShape { chunk, registers }, rhs, sweeps, conjugate, a, x } => {
                let sweeps = sweeps.cpp(conjugate);
                source!(Solve, "VectorSolve", "solve/vector.cuh", registers, chunk, rhs, sweeps, Cpp(a), Cpp(x))
            }
            Template::SwapRows { a } => source!(Swap, "SwapRows", "blas/swap_rows.cuh", 128u8, Cpp(a)),
            Template::Product { shape, conjugate, a, b, c } => {
                let (a, b, c) = (Cpp(a), Cpp(b), Cpp(c));
                source!(Product, "Product", "blas/product.cuh", shape.registers, Cpp(shape), conjugate, a, b, c)
            }
            Template::MatrixAddresses => source!(Elementwise, "MatrixAddresses", "blas/addresses.cuh", 32u8),
            Template::Elementwise(what) => {
                source!(Elementwise, "Elementwise", "blas/elementwise.cuh", 64u8, format!("Write::{what:?}"))
            }
            Template::ScanDiagonal { lanes } => source!(Scan, "ScanDiagonal", "lu/diagonal.cuh", 64u8, lanes),
        }
    }
}

/// Prints a value as C++.
struct Cpp<T>(T);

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
