//! Turns a leaf operation into a kernel launch or a call of cuBLAS.

mod cholesky;
mod elementwise;
mod lu;
mod mixed;
mod product;
mod qr;
mod solve;
mod team;

pub(super) use elementwise::{Update, addresses};
use magma_kernels::{
    ChunkShape, Element, Kernel, WarpShape,
    args::{self, Args, Matrices},
};
pub(super) use product::Product;

use super::{
    blas::Gemm,
    launch::{Launch, TeamLaunch},
};
use crate::{
    Gpu, Order, Precision,
    backend::{Direction, Op, Ordering},
    matrix::View,
    plan::Plan,
};

/// The block size of the kernels that have no plan.
const THREADS: usize = 256;

pub(super) enum Step {
    Kernel(Launch),
    Team(TeamLaunch),
    Gemm(Gemm),
    /// The CPU runs the operation.
    OnHost,
    Transfer {
        host: View,
        device: View,
        direction: Direction,
    },
    Send {
        from: View,
        lane: usize,
        to: View,
    },
    Order(Ordering),
}

impl Step {
    pub fn kernel(&self) -> Option<Kernel> {
        match self {
            Self::Kernel(launch) | Self::Team(TeamLaunch { launch, .. }) => Some(launch.kernel),
            Self::Gemm(gemm) => gemm.needs_addresses().then_some(elementwise::ADDRESSES),
            _ => None,
        }
    }

    pub fn workspace_bytes(&self) -> usize {
        match self {
            Self::Team(launch) => launch.counter_bytes + launch.mirror_bytes,
            Self::Gemm(gemm) => gemm.workspace_bytes(),
            _ => 0,
        }
    }
}

pub(super) fn lower(gpu: &Gpu, precision: Precision, op: &Op) -> Step {
    // The element type for the matrices of an operation.
    let of = |views: &[View]| Element { aligned: views.iter().all(is_aligned), ..precision.element() };
    Step::Kernel(match *op {
        Op::Order(ordering) => return Step::Order(ordering),
        Op::Transfer { host, device, direction } => return Step::Transfer { host, device, direction },
        Op::Send { from, lane, to } => return Step::Send { from, lane, to },
        Op::Factor { plan: Plan::Lapack, .. }
        | Op::Cholesky { plan: Plan::Lapack, .. }
        | Op::Qr { plan: Plan::Lapack, .. } => return Step::OnHost,
        Op::Factor { source, factors, pivots, info, first, plan: Plan::Team(shape) } => {
            let args = factor_args([source, factors], Some(pivots), Some(info), None, first);
            return team::lu(gpu, of(&[source, factors]), args, factors, shape);
        }
        Op::Cholesky { source, factors, info, first, plan: Plan::Flow(shape), .. } => {
            let args = factor_args([source, factors], None, Some(info), None, first);
            return team::cholesky(of(&[source, factors]), args, [source, factors], shape);
        }
        Op::Qr { source, factors, tau, plan: Plan::Team(shape) } => {
            let args = factor_args([source, factors], Some(tau), None, None, 0);
            return team::qr(gpu, of(&[source, factors, tau]), args, factors, shape);
        }
        Op::Qr { source, factors, tau, plan: Plan::Tall { blocks } } => {
            let args = factor_args([source, factors], Some(tau), None, None, 0);
            return team::tall_qr(gpu, of(&[source, factors, tau]), args, factors, blocks);
        }
        Op::Reflect { v, tau, c, adjoint, plan: Plan::Split(shape) } => {
            return team::reflect(gpu, of(&[v, tau, c]), qr::reflect_args(v, tau, c, adjoint), [v, c], shape);
        }
        Op::Substitute { triangles, x, sweeps, plan: Plan::Relay(shape), .. } => {
            return team::substitute(of(&[triangles, x]), triangles, x, sweeps, shape);
        }
        Op::Factor { source, factors, pivots, info, first, plan } => {
            mixed::wrap(lu::factor(of(&[source, factors]), [source, factors, pivots, info], None, first, plan), op)
        }
        Op::FactorAndSolve { a, pivots, info, x, plan } => {
            lu::factor(of(&[a, x]), [a, a, pivots, info], Some(x), 0, plan)
        }
        Op::Invert { source, inverse, info, determinants, plan } => {
            lu::invert(of(&[source, inverse]), source, inverse, info, determinants, plan)
        }
        Op::Cholesky { source, factors, info, first, x, x_conjugate, plan } => {
            let element = of(&[source, factors, x.unwrap_or(factors)]);
            mixed::wrap(cholesky::factor(element, [source, factors, info], first, x, x_conjugate, plan), op)
        }
        Op::Qr { source, factors, tau, plan } => {
            qr::factor(of(&[source, factors, tau]), source, factors, tau, false, plan)
        }
        Op::FormQ { source, a, tau, plan } => qr::factor(of(&[source, a, tau]), source, a, tau, true, plan),
        Op::Reflect { v, tau, c, adjoint, plan } => qr::reflect(of(&[v, tau, c]), v, tau, c, adjoint, plan),
        Op::Substitute { triangles, pivots, x, sweeps, plan } => {
            mixed::wrap(solve::substitute(gpu, of(&[triangles, x]), triangles, pivots, x, sweeps, plan), op)
        }
        Op::SwapRows { a, pivots, first, reverse } => elementwise::swap_rows(of(&[a]), a, pivots, first, reverse),
        Op::Product { alpha, a, b, beta, c, part, plan } => {
            match product::lower(
                gpu,
                precision,
                of(&[a, b, c]),
                Product { a, b, c, update: Update { alpha, beta, part } },
                plan,
            ) {
                Step::Kernel(launch) => mixed::wrap(launch, op),
                gemm => return gemm,
            }
        }
        Op::Combine { alpha, from, beta, to, part } => {
            elementwise::combine(of(&[from, to]), from, to, Update { alpha, beta, part })
        }
        Op::Mirror { a } => elementwise::mirror(of(&[a]), a),
        Op::Fill { to, part, with } => elementwise::fill(of(&[to]), to, part, with),
        Op::ScanDiagonal { factors, pivots, determinants, info } => {
            lu::scan_diagonal(of(&[factors]), factors, pivots, determinants, info)
        }
    })
}

/// The pointers of an array are aligned by contract, and strides and offsets are whole elements.
fn is_aligned(view: &View) -> bool {
    view.members.map_or(view.indirect || view.address.is_multiple_of(view.size as u64), |members| members.aligned)
}

/// Whether every column, or every row in row-major order, is known to be aligned to 16 bytes.
fn has_aligned_lines(view: &View) -> bool {
    let start = if view.indirect { view.size as u64 } else { view.address | view.stride };
    view.members.is_none() && (start | (view.ld * view.size) as u64).is_multiple_of(16)
}

/// The kernels take a view that is not there as address 0.
fn matrices(view: impl Into<Option<View>>) -> Matrices {
    view.into().map_or_else(Matrices::default, |view| Matrices {
        address: view.address,
        stride: view.stride,
        offset: view.offset,
        pitch: (view.ld * view.size) as i64,
        indirect: view.indirect.into(),
        table: view.members.map_or(0, |_| if view.order == Order::ColumnMajor { 1 } else { 2 }),
    })
}

fn shape(view: View) -> args::Shape {
    args::Shape { count: view.count as i64, m: view.rows as i32, n: view.columns as i32 }
}

/// For QR, `pivots` stands for tau.
fn factor_args(
    [source, factors]: [View; 2],
    pivots: Option<View>,
    info: Option<View>,
    x: Option<View>,
    first: usize,
) -> args::Factor {
    let (shape, [pivots, info, x]) = (shape(source), [pivots, info, x].map(matrices));
    args::Factor { shape, source: matrices(source), factors: matrices(factors), pivots, info, x, first: first as i32 }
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

fn on_chunks(kernel: Kernel, args: Args, shape: ChunkShape, blocks: usize) -> Launch {
    let (threads, shared_bytes) = (32 * usize::from(shape.warps), shape.shared_bytes(kernel.element));
    Launch { kernel, args, blocks, threads, shared_bytes }
}

fn on_threads(kernel: Kernel, args: Args, threads: usize) -> Launch {
    Launch { kernel, args, blocks: threads.div_ceil(THREADS), threads: THREADS, shared_bytes: 0 }
}
