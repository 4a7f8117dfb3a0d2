//! Short names for the plans that the tables force.

use magma_core::plan::{
    ChunkShape, FlowShape, LaneShape, Panel, PanelShape, Plan, Problem, ProductShape, ReflectShape, RelayShape,
    TileShape, VectorShape, WarpShape,
};

use super::setting::h100;

// A cap on registers depends on the precision, so the rows leave it at 0.

pub fn warp(lanes: u8) -> Plan {
    Plan::Warp(WarpShape { lanes, warps: 3, registers: 0, staged: false })
}

pub fn staged_warp(lanes: u8) -> Plan {
    Plan::Warp(WarpShape { lanes, warps: 2, registers: 0, staged: true })
}

pub fn tiled(width: u8, rows: u8) -> Plan {
    Plan::Tiled(TileShape { width, rows, tensor: false, registers: 0 })
}

pub fn tensor(width: u8, rows: u8) -> Plan {
    Plan::Tiled(TileShape { width, rows, tensor: true, registers: 0 })
}

pub fn bordered(width: u8, rows: u8, tensor: bool) -> Plan {
    Plan::Bordered(TileShape { width, rows, tensor, registers: 0 })
}

pub fn columns(width: u8, rows: u8, tensor: bool, warps: u8) -> Plan {
    Plan::Columns { tile: TileShape { width, rows, tensor, registers: 0 }, warps }
}

pub fn vector(chunk: u8) -> Plan {
    Plan::Vector(VectorShape { chunk, ahead: false, kept: 0, registers: 0 })
}

pub fn keeping_vector(chunk: u8, ahead: bool, kept: u16) -> Plan {
    Plan::Vector(VectorShape { chunk, ahead, kept, registers: 0 })
}

pub fn lanes(down: u8, across: u8, rows: u8, columns: u8) -> Plan {
    Plan::Lanes(LaneShape { down, across, rows, columns, registers: 0, staged: false })
}

pub fn staged_lanes(down: u8, across: u8, rows: u8, columns: u8) -> Plan {
    Plan::Lanes(LaneShape { down, across, rows, columns, registers: 0, staged: true })
}

pub fn chunked(height: u8, width: u8, warps: u8, tensor: bool) -> Plan {
    Plan::Chunked(ChunkShape { height, width, warps, tensor, registers: 0 })
}

pub fn product(height: u8, width: u8, down: u8, across: u8, tensor: bool) -> Plan {
    Plan::Product(ProductShape { height, width, down, across, tensor, registers: 0 })
}

pub fn blocked(block: usize, leaf: usize) -> Plan {
    Plan::Blocked { block, leaf, streams_from: Plan::NEVER_STREAMED }
}

pub fn streamed_blocked(block: usize, leaf: usize) -> Plan {
    Plan::Blocked { block, leaf, streams_from: 0 }
}

pub fn recursive(leaf: usize) -> Plan {
    Plan::Recursive { leaf, streams_from: Plan::NEVER_STREAMED }
}

pub fn streamed_recursive(leaf: usize) -> Plan {
    Plan::Recursive { leaf, streams_from: 0 }
}

/// The most blocks of a team.
pub enum Blocks {
    Cluster(u8),
    Grid(u8),
}

pub fn team(size: Blocks, warps: u8, rows: u8, tensor: bool) -> Plan {
    let (Blocks::Cluster(blocks) | Blocks::Grid(blocks)) = size;
    Plan::Team(PanelShape { blocks, cluster: matches!(size, Blocks::Cluster(_)), warps, rows, tensor })
}

pub fn split(size: Blocks, width: u8, columns: u8, tensor: bool) -> Plan {
    let (Blocks::Cluster(blocks) | Blocks::Grid(blocks)) = size;
    Plan::Split(ReflectShape { blocks, cluster: matches!(size, Blocks::Cluster(_)), width, columns, tensor })
}

pub fn flow(side: u8, tensor: bool) -> Plan {
    Plan::Flow(FlowShape { side, tensor, registers: 255 })
}

pub fn relay(side: u8) -> Plan {
    Plan::Relay(RelayShape { side })
}

pub fn large(block: usize, panel: Panel) -> Plan {
    Plan::Large { block, panel, by_rows: false, above: 0 }
}

pub fn large_by_rows(block: usize) -> Plan {
    Plan::Large { block, panel: Panel::Beside, by_rows: true, above: 0 }
}

pub fn hybrid(block: usize) -> Plan {
    large(block, Panel::Host)
}

/// `plan` with a cap on registers under which it fits all of `problems`.
pub fn capped(plan: Plan, problems: &[Problem]) -> Plan {
    let plans = [128, 168, 255, 96, 64].map(|registers| match plan {
        Plan::Warp(shape) => Plan::Warp(WarpShape { registers, ..shape }),
        Plan::Tiled(shape) => Plan::Tiled(TileShape { registers, ..shape }),
        Plan::Bordered(shape) => Plan::Bordered(TileShape { registers, ..shape }),
        Plan::Columns { tile, warps } => Plan::Columns { tile: TileShape { registers, ..tile }, warps },
        Plan::Vector(shape) => Plan::Vector(VectorShape { registers, ..shape }),
        Plan::Lanes(shape) => Plan::Lanes(LaneShape { registers, ..shape }),
        Plan::Chunked(shape) => Plan::Chunked(ChunkShape { registers, ..shape }),
        Plan::Product(shape) => Plan::Product(ProductShape { registers, ..shape }),
        _ => plan,
    });
    let gpu = h100();
    let fitting = plans.into_iter().find(|plan| problems.iter().all(|problem| plan.fits(problem, Some(&gpu))));
    fitting.unwrap_or_else(|| panic!("{plan} cannot run all of {problems:?}"))
}
