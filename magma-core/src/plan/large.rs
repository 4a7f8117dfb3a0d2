//! The plans for a few large matrices, whose kernels share each one among blocks: what fits, what is worth timing, and
//! what to do without timings.

use itertools::iproduct;
use magma_kernels::{MAX_TEAM_BLOCKS, Team};

use super::{FlowShape, Panel, PanelShape, Plan, Problem, ReflectShape, RelayShape, Routine};
use crate::{Gpu, Precision};

/// Up to this many matrices, each can have a large cluster.
const FEW: usize = 8;
/// Past this many, a block per matrix does about as well, with far fewer steps to tune.
const SOME: usize = 64;
/// With fewer rows, one block is about as quick as a team.
const TEAM_ROWS: usize = 128;
/// The columns of a `QrWindow`.
const WINDOW: usize = 8;

/// Whether a block per matrix would leave the GPU idle. An entry for a larger batch would mislead.
pub(super) fn is_few(problem: &Problem) -> bool {
    let &Problem { routine, m, n, rhs, batch, .. } = problem;
    batch <= FEW
        && match routine {
            Routine::Gemm => m.max(n).max(rhs) >= TEAM_ROWS * batch,
            Routine::Getrs | Routine::Potrs => has_teams(problem) && m >= 4 * TEAM_ROWS,
            _ => has_teams(problem) && (m > TEAM_ROWS || n > 4 * TEAM_ROWS),
        }
}

/// Whether it solves a few triangles for many right-hand sides, which leaves a block for every few of those.
pub(super) fn is_few_and_wide(problem: &Problem) -> bool {
    problem.batch <= FEW && problem.m >= TEAM_ROWS && problem.routine != Routine::Getri && problem.has_many_rhs()
}

fn has_teams(problem: &Problem) -> bool {
    use Routine::*;
    match problem.routine {
        Getrs | Potrs => !problem.has_many_rhs(),
        routine => matches!(routine, Getrf | Potrf | Geqrf | Ungqr | Unmqr),
    }
}

pub(super) fn fits(plan: Plan, problem: &Problem, gpu: Option<&Gpu>) -> bool {
    use Routine::*;
    let (element, &Problem { routine, m, n, rhs, batch, .. }) = (problem.precision.element(), problem);
    let runs = |team: Option<Team>, gpu: &Gpu| {
        team.is_some_and(|team| team.blocks <= most_blocks(gpu, team.cluster) && team.shared_bytes <= gpu.shared_bytes)
    };
    match (plan, routine, gpu) {
        (Plan::Large { block, panel, above, .. }, Getrf | Potrf | Geqrf | Ungqr, _) => {
            block > 0 && m.min(n) > above && (panel != Panel::Host || cfg!(feature = "host"))
        }
        (Plan::Halved { above }, Getrf | Potrf | Geqrf, _) => n > above.max(1) && n <= m,
        (Plan::Products { block }, Unmqr, _) => block > 0,
        (Plan::Team(shape), Getrf, Some(gpu)) => runs(shape.lu(element, m, n), gpu),
        (Plan::Team(shape), Geqrf, Some(gpu)) => runs(shape.qr(element, m, n), gpu),
        (Plan::Tall { blocks }, Geqrf, Some(gpu)) => {
            n <= m.min(WINDOW) && runs(Team::of_tall_qr(element, m, blocks), gpu)
        }
        (Plan::Split(shape), Unmqr, Some(gpu)) => runs(shape.team(element, m, rhs, gpu.shared_bytes), gpu),
        (Plan::Flow(shape), Potrf, Some(gpu)) => {
            // Tiles are numbered in 31 bits.
            let tiles = n.div_ceil(shape.side.max(1).into()).saturating_add(1);
            shape.shared_bytes(element).is_some_and(|bytes| bytes <= gpu.shared_bytes)
                && tiles.saturating_mul(tiles).saturating_mul(batch) <= i32::MAX as usize
                && batch <= 32 * SOME
        }
        (Plan::Relay(shape), Getrs, Some(gpu)) => {
            // Blocks are numbered in 31 bits.
            shape.shared_bytes(element).is_some_and(|bytes| bytes <= gpu.shared_bytes)
                && m.div_ceil(32).saturating_mul(rhs).saturating_mul(batch) <= i32::MAX as usize
                && batch <= 32 * SOME
        }
        _ => false,
    }
}

fn most_blocks(gpu: &Gpu, cluster: bool) -> usize {
    if cluster { gpu.cluster_blocks } else { gpu.multiprocessors.min(MAX_TEAM_BLOCKS) }
}

/// Those that suit most problems first. Some may not fit.
pub(super) fn candidates(problem: &Problem, gpu: &Gpu) -> Vec<Plan> {
    let &Problem { routine, m, n, rhs, batch, .. } = problem;
    if !has_teams(problem) || batch > SOME || m.max(n) < TEAM_ROWS {
        return Vec::new();
    }
    let mut plans = kernels(problem, gpu);
    if matches!(routine, Routine::Getrs | Routine::Potrs) {
        return plans;
    }
    let blocks = [32, 64, 128, 256, 512, 1024, 2048].into_iter();
    if routine == Routine::Unmqr {
        let useful = blocks.filter(|&block| rhs >= 32 && block < 2 * n && 4 * block >= n.min(512));
        plans.extend(useful.map(|block| Plan::Products { block }));
        return plans;
    }
    if n > WINDOW && (n <= 1024 || 4 * n <= m) && routine != Routine::Potrf {
        plans.push(halved(n));
    }
    // The time of a tall matrix is all in its panels, so it gains nothing from these.
    let (usual, above, by_rows) = (usual_block(problem), m.min(n) / 2, swaps_by_rows(problem));
    for block in blocks.filter(|&block| block < n.min(m) && m < 8 * n && (usual / 2..=2 * usual).contains(&block)) {
        let large = |panel| Plan::Large { block, panel, by_rows, above };
        plans.extend([Panel::Ahead, Panel::Beside].map(large));
        plans.extend((block == usual).then(|| large(Panel::Behind)));
        // Where the GPU is quick in every precision, the CPU never keeps up.
        if batch == 1 && (block == usual && m <= 8192 || !gpu.has_fast_tensor_cores()) {
            plans.push(large(Panel::Host));
        }
    }
    plans
}

fn halved(n: usize) -> Plan {
    Plan::Halved { above: n.next_power_of_two() / 2 }
}

/// The single operations, those that usually suit the problem first.
fn kernels(problem: &Problem, gpu: &Gpu) -> Vec<Plan> {
    match problem.routine {
        Routine::Potrf => flow_shapes(problem, gpu).map(Plan::Flow).collect(),
        Routine::Getrs | Routine::Potrs => [64, 32].map(|side| Plan::Relay(RelayShape { side })).into(),
        Routine::Unmqr => reflect_shapes(problem, gpu).map(Plan::Split).collect(),
        _ => {
            let blocks = (most_blocks(gpu, false) / problem.batch.max(1)).min(problem.m / 1024) as u8;
            let mut plans: Vec<_> = panel_shapes(problem, gpu).map(Plan::Team).collect();
            plans.insert(if problem.m > 1 << 16 { 0 } else { plans.len() }, Plan::Tall { blocks });
            plans
        }
    }
}

/// The sizes of teams that give `jobs` about all of the GPU, or half, and whether they are clusters.
fn teams(problem: &Problem, gpu: &Gpu, jobs: usize) -> Vec<(u8, bool)> {
    let (most, m) = (gpu.cluster_blocks, problem.m);
    let share = (gpu.multiprocessors / jobs.max(1)).min(m / 32).clamp(1, MAX_TEAM_BLOCKS);
    // Multiprocessors come in uneven groups, each of which holds only whole clusters.
    let cluster = most.min(1 << (gpu.multiprocessors * 7 / 8 / jobs.max(1)).clamp(1, share).ilog2());
    let clusters = [cluster, cluster / 2, most.min(2 * cluster)].map(|blocks| (blocks.max(most.min(2)), true));
    let grid = share.min(m.div_ceil(256));
    let grids = [grid, grid / 2].map(|blocks| (if most == 0 || m > 4096 { blocks } else { 0 }, false));
    let mut teams: Vec<_> = clusters.into_iter().chain(grids).filter(|&(blocks, _)| blocks > 0).collect();
    // Only LU has so many exchanges that a cluster's quicker ones make up for its few multiprocessors.
    teams.sort_by_key(|&(blocks, cluster)| cluster && problem.routine != Routine::Getrf && m > 256 * blocks);
    teams.into_iter().map(|(blocks, cluster)| (blocks as u8, cluster)).collect()
}

fn panel_shapes(problem: &Problem, gpu: &Gpu) -> impl Iterator<Item = PanelShape> {
    let (m, tensor) = (problem.m, gpu.has_fast_tensor_cores());
    teams(problem, gpu, problem.batch).into_iter().flat_map(move |(blocks, cluster)| {
        let slabs = m.div_ceil(32 * usize::from(blocks));
        // Few warps with rows are quick to agree, and few rows for each are quick to update.
        let mut layouts = iproduct!([1_u8, 2, 4], [8_u8, 4, 16]).collect::<Vec<_>>();
        layouts.retain(|&(rows, warps)| {
            usize::from(rows) <= slabs.next_power_of_two()
                && (warps < 16 || slabs > 8 * usize::from(rows) || slabs <= 4)
        });
        let enough = if slabs <= 4 { slabs.div_ceil(2) } else { 8 };
        layouts.sort_by_key(|&(rows, _)| slabs.div_ceil(rows.into()).max(enough));
        layouts.into_iter().map(move |(rows, warps)| PanelShape { blocks, cluster, warps, rows, tensor })
    })
}

fn reflect_shapes(problem: &Problem, gpu: &Gpu) -> impl Iterator<Item = ReflectShape> {
    let (&Problem { precision, m, n, rhs, batch, .. }, tensor) = (problem, gpu.has_fast_tensor_cores());
    // Rows that pass through shared memory in slices are read again for each team and for each group of reflectors.
    let is_tall = m > 16384;
    let widest = n.clamp(8, 32).next_power_of_two() as u8;
    let mut widths = [widest, (widest / 2).max(8)];
    widths.sort_by_key(|&width| width > 16 && precision.is_complex() && !is_tall);
    let usual = match rhs {
        ..=64 if !is_tall => 16,
        _ if rhs <= 32 || !is_tall && rhs.saturating_mul(m) < 1 << 21 => 32,
        _ => 64,
    };
    let mut columns = vec![32_u8, 16, 64, 96];
    columns.retain(|&each| each == 32 || rhs > each.min(32).into());
    columns.sort_by_key(|&each| each != usual);
    let mut shapes = Vec::new();
    for (columns, width) in iproduct!(columns, widths) {
        let teams = teams(problem, gpu, batch.saturating_mul(rhs.div_ceil(columns.into())));
        shapes.extend(teams.into_iter().map(|(blocks, cluster)| ReflectShape {
            blocks,
            cluster,
            width,
            columns,
            tensor,
        }));
    }
    // A short C is much quicker in one slice.
    let is_sliced = |shape: &ReflectShape| {
        shape.team(precision.element(), m, rhs, gpu.shared_bytes).is_none_or(|team| team.slice_rows < team.rows)
    };
    shapes.sort_by_cached_key(|shape| m <= 4096 && is_sliced(shape));
    shapes.into_iter()
}

fn flow_shapes(problem: &Problem, gpu: &Gpu) -> impl Iterator<Item = FlowShape> {
    let (tensor, n, is_complex) = (gpu.has_fast_tensor_cores(), problem.n, problem.precision.is_complex());
    let caps: &[u8] = match (is_complex, n) {
        (true, _) => &[255],
        (_, ..=4096) => &[255, 168],
        _ => &[168, 255],
    };
    // Small tiles are quick to finish, and large ones read less.
    let sides = if is_complex && n <= 3072 { [32, 64] } else { [64, 32] };
    iproduct!(sides, caps).map(move |(side, &registers)| FlowShape { side, tensor, registers })
}

/// Swapping rows of a column-major matrix is slow once it is larger than the cache.
fn swaps_by_rows(&Problem { routine, precision, m, n, .. }: &Problem) -> bool {
    const CACHE_BYTES: usize = 40 << 20;
    routine == Routine::Getrf && m == n && n > (CACHE_BYTES / precision.size()).isqrt()
}

/// Wider panels make the updates quicker, and take longer themselves.
pub(super) fn usual_block(problem: &Problem) -> usize {
    match (problem.routine, problem.m.min(problem.n)) {
        (Routine::Potrf, 16384..) => 2048,
        (Routine::Potrf, _) | (Routine::Getrf, 14336..) | (_, 24576..) => 1024,
        (_, 10240..) => 512,
        (Routine::Ungqr, _) | (_, 5120..) => 256,
        _ => 128,
    }
}

/// A plan that [`is_for_large`](Plan::is_for_large). Where no team fits a narrow panel, it is `leaf`.
pub(super) fn heuristic(problem: &Problem, gpu: &Gpu, leaf: Option<Plan>) -> Plan {
    let (&Problem { routine, precision, m, n, rhs, .. }, block) = (problem, usual_block(problem));
    let by_panels = match routine {
        Routine::Gemm => return super::blas::heuristic(problem, gpu),
        Routine::Unmqr if is_for_products(problem) => {
            return Plan::Products { block: if m.min(rhs) >= 4096 { 1024 } else { 256 } };
        }
        Routine::Unmqr | Routine::Getrs | Routine::Potrs => false,
        Routine::Ungqr => true,
        // In single precision, one kernel on the FP64 tensor cores keeps up with cuBLAS for longer.
        Routine::Potrf => match precision {
            Precision::S if gpu.has_fast_tensor_cores() => n > 16384,
            Precision::C if gpu.has_fast_tensor_cores() => n > 12288,
            _ => n > 6144,
        },
        _ => n > m || n > block && m < 8 * n,
    };
    if !by_panels {
        return panel_heuristic(problem, gpu, leaf);
    }
    let panel = if routine == Routine::Getrf && m <= 6144 { Panel::Ahead } else { Panel::Beside };
    Plan::Large { block, panel, by_rows: swaps_by_rows(problem), above: 0 }
}

/// Whether an `unmqr` has enough work to pay for the launches of `larft` and `larfb`.
fn is_for_products(&Problem { precision, m, n, rhs, .. }: &Problem) -> bool {
    let (entries, side) = if precision == Precision::Z { (1 << 18, 64) } else { (1 << 20, 128) };
    n >= side && rhs >= side && m.saturating_mul(rhs) > entries
}

/// The same without [`Plan::Large`].
pub(super) fn panel_heuristic(problem: &Problem, gpu: &Gpu, leaf: Option<Plan>) -> Plan {
    let kernel = |n| {
        let narrowed = Problem { n, ..*problem };
        kernels(&narrowed, gpu).into_iter().find(|plan| plan.fits(&narrowed, Some(gpu)))
    };
    let is_cluster = |plan| matches!(plan, Some(Plan::Team(shape)) if shape.cluster);
    let own = kernel(problem.n);
    // Halves that a cluster holds are quicker than the whole on all of the GPU.
    let is_better_halved = problem.routine == Routine::Getrf
        && !is_cluster(own)
        && problem.n > 16
        && matches!(own, Some(Plan::Team(_)))
        && is_cluster(kernel(16));
    let is_narrow = problem.n <= if problem.routine == Routine::Getrf { WINDOW } else { 1 };
    match own {
        Some(plan) if !is_better_halved => plan,
        _ if is_narrow || !halved(problem.n).fits(problem, Some(gpu)) => {
            leaf.expect("some kernel takes a narrow panel")
        }
        _ => halved(problem.n),
    }
}
