//! The schedules of a matrix in the host's memory. They go left-looking over slabs of columns, with transfers beside
//! the arithmetic.

use std::ops::Range;

use super::{
    Dealt, Lanes, LargeSteps, Operands, Store,
    dealt::share,
    large::{apply, factor, fetch, look_ahead, plan_from},
    timeline::Space,
};
use crate::{
    backend::{Direction, Track},
    matrix::{View, parts},
};

/// The multiplications that it takes to apply `panel` to `columns`, roughly.
fn work<S: LargeSteps>(m: usize, panel: &Range<usize>, columns: Range<usize>) -> f64 {
    let rows = S::panel_rows(m, panel.clone(), columns.start.midpoint(columns.end));
    rows.len() as f64 * panel.len() as f64 * columns.len() as f64
}

/// Copies a block of `dealt`, in the direction that is given, to or from the same place in `host`.
pub(crate) fn transfer(lanes: &mut Lanes, host: View, dealt: &Dealt, direction: Direction, block: [Range<usize>; 2]) {
    let [rows, columns] = block;
    for columns in dealt.blocks(columns) {
        let lane = dealt.lane_of(columns.start);
        let part = |view: View| view.block(rows.clone(), columns.clone());
        let device = (part(dealt.gathered(lane, columns.clone()).0), dealt.span(lane, columns.clone()));
        lanes.transfer(lane, direction, (part(host), (Space::Host, columns.clone())), device);
    }
}

/// Factors `host` in place, through `device`, which holds all of it. Each slab of `width` columns is worked on while the
/// next one comes and the one before goes back.
pub(crate) fn in_core<S: LargeSteps>(lanes: &mut Lanes, host: View, device: Operands, width: usize) {
    let (View { rows: m, columns: n, .. }, rank) = (host, host.rows.min(host.columns));
    let (whole, home) = (&Dealt::whole(0, device.a, 0..n), Track::Main.of(0));
    let beyond = parts(n - rank, width).map(|slab| rank + slab.start..rank + slab.end);
    let download_settled = |lanes: &mut Lanes, slab: Range<usize>| {
        let (rows, settled) = S::rows(m, slab.clone());
        transfer(lanes, host, whole, Direction::Download, [rows.start..settled, slab]);
    };

    let mut before = 0..0;
    for slab in parts(rank, width).chain(beyond) {
        transfer(lanes, host, whole, Direction::Upload, [S::rows(m, slab.clone()).0, slab.clone()]);
        let earlier = parts(rank.min(slab.start), width);
        lanes.step(home, [&[whole.span(0, 0..slab.start)], &[whole.span(0, slab.clone())]], |program| {
            earlier.clone().for_each(|panel| S::on(device).apply_panel(program, panel, slab.clone()));
            if slab.start < rank {
                let plan = program.large_plan(S::ROUTINE, S::shape(device.a, slab.clone()));
                factor::<S>(program, device, slab.clone(), plan);
            }
        });
        lanes.advance(earlier.map(|panel| work::<S>(m, &panel, slab.clone())).sum());
        download_settled(lanes, before);
        before = slab;
    }
    download_settled(lanes, before);
    for slab in parts(rank, width) {
        let ((rows, settled), later) = (S::rows(m, slab.clone()), slab.end..rank);
        if settled < rows.end {
            lanes.step(home, [&[], &[whole.span(0, slab.clone())]], |program| {
                S::on(device).finish(program, slab.clone(), later);
            });
            transfer(lanes, host, whole, Direction::Download, [settled..rows.end, slab]);
        }
    }
}

/// The memory that slabs pass through.
pub(crate) struct Slabs {
    /// For each lane.
    parts: Vec<View>,
    pub block: usize,
    /// Of a slab: whole blocks, and as many for each lane unless the matrix ends.
    width: usize,
}

impl Slabs {
    /// With `blocks` blocks on each lane, or fewer if `columns` columns with the rows of `like` need no more.
    pub fn new(lanes: &mut Lanes, like: View, columns: usize, block: usize, blocks: usize) -> Self {
        let count = lanes.numbers().len();
        let width = block.saturating_mul(blocks).saturating_mul(count);
        let part = |lane| lanes.keep(lane, View { columns: share(width.min(columns), block, lane, count), ..like });
        Self { parts: (0..count).map(part).collect(), block, width }
    }

    /// The slabs of a matrix with the rows and order of `host`.
    pub fn of(&self, host: View) -> Vec<Dealt> {
        let part =
            |part: &View| View { order: host.order, ld: host.order.minor_major(part.rows, part.columns).0, ..*part };
        let slab = |columns| Dealt::new(self.parts.iter().map(part).collect(), columns, self.block);
        parts(host.columns, self.width).map(slab).collect()
    }
}

/// Factors `host` in place. Earlier panels come from the host again for each slab, which is then factored as a
/// distributed matrix. As each block of it is finished, it goes back and one of the next slab takes its place.
pub(crate) fn out_of_core<S: LargeSteps>(lanes: &mut Lanes, host: View, slabs: &Slabs) {
    let (m, rank, block, all) = (host.rows, host.rows.min(host.columns), slabs.block, slabs.of(host));
    let copy = |lanes: &mut Lanes, slab: &Dealt, direction, columns: Range<usize>| {
        transfer(lanes, host, slab, direction, [S::rows(m, columns.clone()).0, columns]);
    };
    for (number, slab) in all.iter().enumerate() {
        let columns = slab.columns.clone();
        if number == 0 {
            copy(lanes, slab, Direction::Upload, columns.clone());
        }
        for panel in parts(rank.min(columns.start), block) {
            let copies = fetch::<S>(lanes, Store::Host(host, block), panel.clone(), slab, columns.clone());
            apply::<S>(lanes, Track::Main, &copies, slab, columns.clone());
            lanes.advance(work::<S>(m, &panel, columns.clone()));
        }
        let mut gone = columns.start;
        let mut replace_until = |lanes: &mut Lanes, end: usize| {
            for own in slab.blocks(gone..end) {
                copy(lanes, slab, Direction::Download, own.clone());
                if let Some(next) = all.get(number + 1) {
                    let [start, end] = [own.start, own.end].map(|at| next.columns.end.min(at + columns.len()));
                    copy(lanes, next, Direction::Upload, start..end);
                }
            }
            gone = end;
        };
        if columns.start < rank {
            let plan = plan_from::<S>(lanes.program, slab, columns.start);
            look_ahead::<S>(lanes, slab, plan, |lanes, panel| {
                lanes.advance(work::<S>(m, &panel, panel.start..columns.end));
                // One panel behind, so that the GPU has work while the CPU waits for these.
                replace_until(lanes, panel.start);
            });
        }
        replace_until(lanes, columns.end);
    }
    finish::<S>(lanes, host, block);
}

/// Completes each panel in the host's memory. Until now each has stayed as it was factored, which is how it is applied.
fn finish<S: LargeSteps>(lanes: &mut Lanes, host: View, block: usize) {
    let rank = host.rows.min(host.columns);
    let mut behind = None;
    for (panel, lane) in parts(rank, block).zip(lanes.numbers().cycle()) {
        let ((rows, settled), later) = (S::rows(host.rows, panel.clone()), panel.end..rank);
        if settled >= rows.end || later.is_empty() {
            break;
        }
        let (buffer, span) = lanes.buffer(lane, host, block, panel.clone());
        let [far, near] = [(host, (Space::Host, panel.clone())), (buffer, span.clone())]
            .map(|(view, span)| (view.block(settled..rows.end, panel.clone()), span));
        lanes.transfer(lane, Direction::Upload, far.clone(), near.clone());
        let steps = S::on(lanes.operands(lane, buffer, buffer));
        lanes.step(Track::Main.of(lane), [&[(Space::Records(lane), later.clone())], &[span]], |program| {
            steps.finish(program, panel, later);
        });
        if let Some((lane, far, near)) = behind.replace((lane, far, near)) {
            lanes.transfer(lane, Direction::Download, far, near);
        }
    }
    behind.into_iter().for_each(|(lane, far, near)| lanes.transfer(lane, Direction::Download, far, near));
}
