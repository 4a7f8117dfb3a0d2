//! Turns a leaf operation into a kernel launch or a call of cuBLAS.

use magma_kernels::{
    Element, Elementwise, Kernel, Order, Staging, Sweeps, Template, TileShape, VectorShape, WarpShape, WarpTile,
    args::{self, Args, Matrices},
};

use super::{blas::Gemm, launch::Launch};
use crate::{
    Gpu, Precision,
    backend::{DeterminantViews, Filling, Op},
    matrix::View,
    plan::Plan,
};

/// The block size of the kernels that have no plan.
const THREADS: usize = 256;

pub(super) enum Step {
    Kernel(Launch),
    Gemm(Gemm),
}

impl Step {
    pub fn kernel(&self) -> Option<Kernel> {
        match self {
            Self::Kernel(launch) => Some(launch.kernel),
            Self::Gemm(gemm) => gemm.needs_addresses().then_some(ADDRESSES),
        }
    }
}

pub(super) fn lower(gpu: &Gpu, precision: Precision, op: &Op) -> Step {
    // The element type for the matrices of an operation.
    let of = |views: &[View]| Element { aligned: views.iter().all(is_aligned), ..precision.element() };
    Step::Kernel(match *op {
        Op::Factor { source, factors, pivots, info, first, plan } => {
            factor(of(&[source, factors]), [source, factors, pivots, info], None, first, plan)
        }
        Op::FactorAndSolve { a, pivots, info, x, plan } => factor(of(&[a, x]), [a, a, pivots, info], Some(x), 0, plan),
        Op::Invert { source, inverse, info, determinants, plan } => {
            invert(of(&[source, inverse]), source, inverse, info, determinants, plan)
        }
        Op::Substitute { triangles, pivots, x, sweeps, plan } => {
            substitute(gpu, of(&[triangles, x]), triangles, pivots, x, sweeps, plan)
        }
        Op::SwapRows { a, pivots, first, reverse } => swap_rows(of(&[a]), a, pivots, first, reverse),
        Op::SubtractProduct { a, b, c, streamed } => {
            let element = of(&[a, b, c]);
            match Gemm::new(precision, a, b, c, streamed).filter(|_| element.aligned) {
                Some(gemm) => return Step::Gemm(gemm),
                None => subtract_product(gpu, element, a, b, c),
            }
        }
        Op::Copy { from, to } => elementwise(of(&[from, to]), Elementwise::Copy, Some(from), to),
        Op::Fill { to, with: Filling::Zero } => elementwise(of(&[to]), Elementwise::Zero, None, to),
        Op::Fill { to, with: Filling::Identity } => elementwise(of(&[to]), Elementwise::Identity, None, to),
        Op::Fill { to, with: Filling::NanWhereFailed { info } } => {
            elementwise(of(&[to]), Elementwise::NanWhereFailed, Some(info), to)
        }
        Op::ScanDiagonal { factors, pivots, determinants, info } => {
            scan_diagonal(of(&[factors]), factors, pivots, determinants, info)
        }
    })
}

/// The pointers of an array are aligned by contract, and strides and offsets are whole elements.
fn is_aligned(view: &View) -> bool {
    view.indirect || view.address.is_multiple_of(view.size as u64)
}

/// Whether every column, or every row in row-major order, is known to be aligned to 16 bytes.
fn has_aligned_lines(view: &View) -> bool {
    let start = if view.indirect { view.size as u64 } else { view.address | view.stride };
    (start | (view.ld * view.size) as u64).is_multiple_of(16)
}

/// The kernels take a view that is not there as address 0.
fn matrices(view: impl Into<Option<View>>) -> Matrices {
    view.into().map_or_else(Matrices::default, |View { address, stride, offset, indirect, ld, size, .. }| Matrices {
        address,
        stride,
        offset,
        pitch: (ld * size) as i64,
        indirect: indirect.into(),
    })
}

fn shape(view: View) -> args::Shape {
    args::Shape { count: view.count as i64, m: view.rows as i32, n: view.columns as i32 }
}

fn determinant_matrices(determinants: Option<DeterminantViews>) -> (Matrices, Matrices) {
    (matrices(determinants.map(|views| views.signs)), matrices(determinants.map(|views| views.logarithms)))
}

/// A launch that gives each of `jobs` a group of lanes, and each warp `stage_bytes`.
fn on_warps(kernel: Kernel, args: Args, warp: WarpShape, jobs: usize, stage_bytes: usize) -> Launch {
    let warps = jobs.div_ceil(32 / usize::from(warp.lanes));
    let per_block = warps.min(warp.warps.into());
    Launch {
        kernel,
        args,
        blocks: warps.div_ceil(per_block),
        threads: 32 * per_block,
        shared_bytes: per_block * stage_bytes,
    }
}

fn factor(element: Element, views: [View; 4], x: Option<View>, first: usize, plan: Plan) -> Launch {
    let View { rows: m, columns: n, count, order: a, .. } = views[0];
    let [source, factors, pivots, info] = views.map(matrices);
    let factor =
        args::Factor { shape: shape(views[0]), source, factors, pivots, info, x: matrices(x), first: first as i32 };
    let (args, kernel) = (Args { factor }, |template| Kernel { template, element });
    match plan {
        Plan::Warp(warp) => {
            let (tile, (rhs, x)) = (warp.tile(element, m, n, a), x.map_or((0, a), |x| (x.columns, x.order)));
            let staged_columns = if tile.staging == Staging::None { 0 } else { n };
            let stage_bytes = warp.stage_bytes(element, m, staged_columns) + warp.stage_bytes(element, m, rhs);
            on_warps(kernel(Template::WarpLu { tile, rhs: rhs as u8, a, x }), args, warp, count, stage_bytes)
        }
        Plan::Tiled(shape) => {
            let one_panel = n <= shape.width.into();
            let whole_tiles = a == Order::RowMajor || m.is_multiple_of(shape.width.into());
            let packed = whole_tiles && views[..2].iter().all(has_aligned_lines);
            let template = match x {
                Some(x) => Template::BlockLuSolve { shape, a, packed, rhs: x.columns as u8, x: x.order },
                None => Template::BlockLu { shape, a, packed, one_panel },
            };
            let (threads, shared_bytes) = (32 * shape.warps(m), shape.lu_bytes(element, m, n));
            Launch { kernel: kernel(template), args, blocks: count, threads, shared_bytes }
        }
        Plan::Unblocked => {
            let threads = m.next_multiple_of(32).min(1024);
            Launch { kernel: kernel(Template::UnblockedLu { a }), args, blocks: count, threads, shared_bytes: 1024 }
        }
        _ => unreachable!("{plan} is not a factorization kernel"),
    }
}

fn invert(
    element: Element,
    source: View,
    inverse: View,
    info: View,
    determinants: Option<DeterminantViews>,
    plan: Plan,
) -> Launch {
    let Plan::Warp(warp) = plan else { unreachable!("{plan} is not an inversion kernel") };
    let (n, (signs, logarithms)) = (source.rows, determinant_matrices(determinants));
    let mut tile = warp.tile(element, n, n, source.order);
    if inverse.order == Order::RowMajor && tile.staging == Staging::None {
        tile.staging = Staging::Store;
    }
    let kernel = Kernel { template: Template::WarpInverse { tile, a: source.order, x: inverse.order }, element };
    let (shape, count) = (shape(source), source.count);
    let [source, inverse, info] = [source, inverse, info].map(matrices);
    let args = Args { invert: args::Invert { shape, source, inverse, info, signs, logarithms } };
    on_warps(kernel, args, warp, count, if tile.staging == Staging::None { 0 } else { warp.stage_bytes(element, n, n) })
}

fn substitute(
    gpu: &Gpu,
    element: Element,
    triangles: View,
    pivots: Option<View>,
    b: View,
    sweeps: Sweeps,
    plan: Plan,
) -> Launch {
    let (View { rows: n, columns, count, order: x, .. }, a) = (b, triangles.order);
    let conjugate = triangles.conjugate && element.complex;
    let solve =
        args::Solve { shape: shape(b), triangles: matrices(triangles), pivots: matrices(pivots), x: matrices(b) };
    let (args, kernel) = (Args { solve }, |template| Kernel { template, element });
    let packed = n.is_multiple_of(8)
        && [triangles, b].iter().all(|view| view.order == Order::ColumnMajor || has_aligned_lines(view));
    let jobs = |columns_per_job: usize| count * columns.div_ceil(columns_per_job);
    match plan {
        Plan::Warp(warp) => {
            // As many right-hand sides per job as there is room for, spread evenly over the jobs.
            let room = (2..=8).rev().find(|&rhs| warp.fits(element, n, n, rhs, gpu.shared_bytes)).unwrap_or(1);
            let rhs = columns.div_ceil(columns.div_ceil(room));
            let tile = warp.tile(element, n, n, a);
            let staged = tile.staging == Staging::Both;
            let tile = if staged { tile } else { WarpTile { staging: Staging::None, ..tile } };
            let stage_bytes =
                warp.stage_bytes(element, n, if staged { n } else { 0 }) + warp.stage_bytes(element, n, rhs);
            let template = Template::WarpSolve { tile, rhs: rhs as u8, sweeps, conjugate, a, x };
            on_warps(kernel(template), args, warp, jobs(rhs), stage_bytes)
        }
        Plan::Tiled(shape) => Launch {
            kernel: kernel(Template::StripSolve { shape, sweeps, conjugate, a, x, packed }),
            args,
            blocks: jobs(shape.width.into()),
            threads: 32 * shape.warps(n),
            shared_bytes: shape.solve_bytes(element, n),
        },
        Plan::Columns { tile: shape, warps } => Launch {
            kernel: kernel(Template::ColumnSolve { shape, warps, sweeps, conjugate, a, x, packed }),
            args,
            blocks: jobs(usize::from(warps) * usize::from(shape.width)),
            threads: 32 * usize::from(warps),
            shared_bytes: shape.columns_bytes(element, warps.into(), if pivots.is_some() { n } else { 0 }),
        },
        Plan::Vector(shape) => {
            let rhs = VectorShape::columns(element, columns);
            Launch {
                kernel: kernel(Template::VectorSolve { shape, rhs: rhs as u8, sweeps, conjugate, a, x }),
                args,
                blocks: jobs(rhs),
                threads: n.next_multiple_of(32),
                shared_bytes: VectorShape::shared_bytes(element, n, columns),
            }
        }
        _ => unreachable!("{plan} is not a substitution kernel"),
    }
}

fn swap_rows(element: Element, a: View, pivots: View, first: usize, reverse: bool) -> Launch {
    // Enough columns to pay for tracing the swaps.
    const BLOCK_COLUMNS: usize = 32;
    let threads = pivots.rows.next_multiple_of(32).min(THREADS);
    let swap = args::Swap {
        shape: shape(a),
        a: matrices(a),
        pivots: matrices(pivots),
        steps: pivots.rows as i32,
        first: first as i32,
        reverse: reverse.into(),
        block_columns: BLOCK_COLUMNS as i32,
    };
    let (kernel, blocks) =
        (Kernel { template: Template::SwapRows { a: a.order }, element }, a.count * a.columns.div_ceil(BLOCK_COLUMNS));
    Launch { kernel, args: Args { swap }, blocks, threads, shared_bytes: 5 * size_of::<i32>() * threads }
}

/// The products that cuBLAS cannot do.
fn subtract_product(gpu: &Gpu, element: Element, a: View, b: View, c: View) -> Launch {
    const ROWS: usize = 128;
    let tile = TileShape { width: 16, rows: 1, tensor: element.double && gpu.has_fast_tensor_cores(), registers: 168 };
    let (conjugate, k) = (a.conjugate && element.complex, a.columns as i32);
    let template = Template::Product { shape: tile, conjugate, a: a.order, b: b.order, c: c.order };
    Launch {
        kernel: Kernel { template, element },
        args: Args { product: args::Product { shape: shape(c), a: matrices(a), b: matrices(b), c: matrices(c), k } },
        blocks: c.count * c.rows.div_ceil(ROWS) * c.columns.div_ceil(tile.width.into()),
        threads: ROWS,
        shared_bytes: tile.strip_bytes(element, ROWS),
    }
}

fn elementwise(element: Element, write: Elementwise, from: Option<View>, to: View) -> Launch {
    const PATCH_COLUMNS: usize = 16;
    // Each of these is the same on the transposes.
    let to = if to.order == Order::RowMajor { to.transpose() } else { to };
    // Failures are rare, so few threads look for them and each has much to write.
    let rows_per_thread = if write == Elementwise::NanWhereFailed { 64 } else { 1 };
    let team = to.rows.div_ceil(rows_per_thread).next_power_of_two().min(THREADS);
    let patches = to.count * to.rows.div_ceil(team * rows_per_thread) * to.columns.div_ceil(PATCH_COLUMNS);
    let elementwise = args::Elementwise {
        shape: shape(to),
        from: matrices(from),
        to: matrices(to),
        team: team as i32,
        patch_rows: (team * rows_per_thread) as i32,
        patch_columns: PATCH_COLUMNS as i32,
    };
    on_threads(Kernel { template: Template::Elementwise(write), element }, Args { elementwise }, patches * team)
}

fn scan_diagonal(
    element: Element,
    factors: View,
    pivots: View,
    determinants: Option<DeterminantViews>,
    info: Option<View>,
) -> Launch {
    let (lanes, (signs, logarithms)) = (factors.rows.next_power_of_two().min(32), determinant_matrices(determinants));
    let (pivots, info) = (matrices(pivots), matrices(info));
    let scan = args::Scan { shape: shape(factors), factors: matrices(factors), pivots, info, signs, logarithms };
    let kernel = Kernel { template: Template::ScanDiagonal { lanes: lanes as u8 }, element };
    on_threads(kernel, Args { scan }, factors.count * lanes)
}

const ADDRESSES: Kernel = Kernel { template: Template::MatrixAddresses, element: Precision::S.element() };

/// Writes the address of each matrix of `view` to the array at `array`.
pub(super) fn addresses(view: View, array: u64) -> Launch {
    let to = Matrices { address: array, stride: size_of::<u64>() as u64, ..Default::default() };
    let elementwise = args::Elementwise { shape: shape(view), from: matrices(view), to, ..Default::default() };
    on_threads(ADDRESSES, Args { elementwise }, view.count)
}

fn on_threads(kernel: Kernel, args: Args, threads: usize) -> Launch {
    Launch { kernel, args, blocks: threads.div_ceil(THREADS), threads: THREADS, shared_bytes: 0 }
}
