//! The launches of `cuda/blas/` that only move or scale entries.

use magma_kernels::{
    Blas, Element, Kernel, Order, Part, Template, Walk,
    args::{self, Args, Matrices},
};

use super::{Launch, THREADS, has_aligned_lines, matrices, on_threads, shape};
use crate::{Precision, backend::Filling, c64, matrix::View};

/// y = α x + β y, in `part` of each matrix.
#[derive(Clone, Copy)]
pub struct Update {
    pub alpha: c64,
    pub beta: c64,
    pub part: Part,
}

impl Update {
    pub fn transpose(self) -> Self {
        Self { part: self.part.transpose(), ..self }
    }

    pub fn args(self) -> args::Update {
        let side = match self.part {
            Part::All => 0,
            Part::Lower | Part::HermitianLower => 1,
            Part::Upper | Part::HermitianUpper => -1,
        };
        let [alpha, beta] = [self.alpha, self.beta].map(|x| [x.re, x.im]);
        args::Update { alpha, beta, side, hermitian: self.part.is_hermitian().into() }
    }
}

pub(super) const fn kernel(template: Blas, element: Element) -> Kernel {
    Kernel::new(Template::Blas(template), element)
}

fn arguments(from: Option<View>, to: View, update: Update) -> args::Elementwise {
    let (conjugate, update) = (from.is_some_and(|from| from.conjugate).into(), update.args());
    args::Elementwise {
        shape: shape(to),
        from: matrices(from),
        to: matrices(to),
        update,
        conjugate,
        ..Default::default()
    }
}

pub(super) fn combine(element: Element, from: View, to: View, update: Update) -> Launch {
    // Up to this many bytes in a column of `to` or a row of `from`, a warp's reads across rows share their lines.
    const SHORT_LINE: usize = 32;
    if to.order == Order::RowMajor {
        return combine(element, from.transpose(), to.transpose(), update.transpose());
    }
    let from = if update.alpha == c64::ZERO { to } else { from };
    if from.order == Order::RowMajor && (to.rows.min(to.columns) * to.size > SHORT_LINE) {
        transpose(element, from, to, update)
    } else {
        walk(element, Some(from), to, update)
    }
}

pub(super) fn fill(element: Element, to: View, part: Part, with: Filling) -> Launch {
    match with {
        _ if to.order == Order::RowMajor => fill(element, to.transpose(), part.transpose(), with),
        Filling::Constant { off_diagonal, diagonal } => {
            walk(element, None, to, Update { alpha: off_diagonal, beta: diagonal, part })
        }
        Filling::NanWhereFailed { info } => {
            // Failures are rare, so few threads look for them and each has much to write.
            let (patch_rows, patch_columns) = (64, 16);
            let elementwise = args::Elementwise {
                patch_rows: patch_rows as i32,
                patch_columns: patch_columns as i32,
                ..arguments(Some(info), to, Update { alpha: c64::ZERO, beta: c64::ZERO, part })
            };
            let patches = to.count * to.rows.div_ceil(patch_rows) * to.columns.div_ceil(patch_columns);
            on_threads(kernel(Blas::FillFailed, element), Args { elementwise }, patches)
        }
    }
}

/// Without `from`, α and β are the constants off and on the diagonal.
fn walk(element: Element, from: Option<View>, to: View, update: Update) -> Launch {
    let (views, constant, entries) = ([from.unwrap_or(to), to], from.is_none(), to.rows * to.columns);
    let is_one_stretch = |view: &View| {
        !view.indirect
            && (view.ld == view.rows || view.columns == 1)
            && (view.stride == (entries * view.size) as u64 || view.count == 1)
    };
    let is_same_everywhere = update.part == Part::All && (!constant || update.alpha == update.beta);
    let mut elementwise = arguments(from, to, update);
    let (walk, packed) = if views[0].order == Order::RowMajor {
        (Walk::Crossed, false)
    } else if is_same_everywhere && views.iter().all(is_one_stretch) {
        elementwise.shape.count *= entries as i64;
        (Walk::Flat, views.iter().all(|view| view.address.is_multiple_of(16)))
    } else {
        (Walk::Columns, views.iter().all(has_aligned_lines))
    };
    let piece = if packed { 16 / to.size } else { 1 };
    let pieces = match walk {
        Walk::Flat => (to.count * entries).div_ceil(piece),
        _ => to.count * to.columns * to.rows.div_ceil(piece),
    };
    let in_flight = if piece * to.size == 4 { 8 } else { 4 };
    let kernel = kernel(Blas::Elementwise { walk, packed, constant }, element);
    on_threads(kernel, Args { elementwise }, pieces.div_ceil(in_flight))
}

fn transpose(element: Element, from: View, to: View, update: Update) -> Launch {
    const PATCH_BYTES: usize = 16 << 10;
    // Patches are as square and as equal as they can be.
    let even = |length: usize, most: usize| length.div_ceil(length.div_ceil(most));
    let entries = PATCH_BYTES / to.size;
    let rows = even(to.rows, (entries / to.columns).max(if to.size == 4 { 64 } else { 32 }));
    let columns = even(to.columns, entries / rows);
    let elementwise = args::Elementwise {
        patch_rows: rows as i32,
        patch_columns: columns as i32,
        ..arguments(Some(from), to, update)
    };
    Launch {
        kernel: kernel(Blas::Transpose, element),
        args: Args { elementwise },
        blocks: to.count * to.rows.div_ceil(rows) * to.columns.div_ceil(columns),
        threads: (rows * columns).div_ceil(8).next_multiple_of(32).min(THREADS),
        shared_bytes: rows * (columns | 1) * to.size,
    }
}

pub(super) fn swap_rows(element: Element, a: View, pivots: View, first: usize, reverse: bool) -> Launch {
    // A block takes more columns at a time only once there are this many, to share the tracing of the swaps.
    const ENOUGH_BLOCKS: usize = 512;
    // As in `cuda/blas/swap_rows.cuh`.
    let in_flight = if a.order == Order::ColumnMajor { 8 } else { 128 / a.size };
    let block_columns = in_flight * (a.count.saturating_mul(a.columns) / (in_flight * ENOUGH_BLOCKS)).clamp(1, 4);
    let threads = 2 * pivots.rows.next_multiple_of(16).min(THREADS);
    let swap = args::Swap {
        shape: shape(a),
        a: matrices(a),
        pivots: matrices(pivots),
        steps: pivots.rows as i32,
        first: first as i32,
        reverse: reverse.into(),
        block_columns: block_columns as i32,
    };
    let (kernel, blocks) =
        (kernel(Blas::SwapRows { a: a.order }, element), a.count * a.columns.div_ceil(block_columns));
    Launch { kernel, args: Args { swap }, blocks, threads, shared_bytes: 5 * size_of::<i32>() * threads / 2 }
}

pub(super) fn mirror(element: Element, a: View) -> Launch {
    // As in `cuda/blas/mirror.cuh`.
    const SIDE: usize = 32;
    let (tiles, elementwise) =
        (a.rows.div_ceil(SIDE), args::Elementwise { shape: shape(a), to: matrices(a), ..Default::default() });
    Launch {
        kernel: kernel(Blas::Mirror, element),
        args: Args { elementwise },
        blocks: a.count * tiles.div_ceil(2) * (tiles + 1),
        threads: THREADS,
        shared_bytes: 2 * SIDE * (SIDE + 1) * a.size,
    }
}

pub(super) const ADDRESSES: Kernel = kernel(Blas::MatrixAddresses, Precision::S.element());

/// Writes the address of each matrix of `view` to the array at `array`.
pub fn addresses(view: View, array: u64) -> Launch {
    let to = Matrices { address: array, stride: size_of::<u64>() as u64, ..Default::default() };
    let elementwise = args::Elementwise { shape: shape(view), from: matrices(view), to, ..Default::default() };
    on_threads(ADDRESSES, Args { elementwise }, view.count)
}
