//! The schedules of few large matrices. Each part of the work is a problem with its own plan, so panels narrow as the
//! matrix shrinks, and the tuner finds how far each is halved.

use std::ops::Range;

use super::{Steps, halves, timeline::Timeline};
use crate::{
    backend::{Direction, Op, Track},
    matrix::{View, parts},
    plan::{Panel, Plan, Routine},
    program::Program,
};

/// A factorization in place. Ranges are columns.
pub(crate) trait LargeSteps: Steps {
    const ROUTINE: Routine;

    /// What the plan for factoring `columns` is chosen by.
    fn shape(&self, columns: Range<usize>) -> View;

    /// [`Steps::factor_panel`] with a plan that is a single operation.
    fn factor_leaf(&self, program: &mut Program, panel: Range<usize>, plan: Plan);

    /// The rows of `columns` that the steps use, and the first of them that [`Steps::finish`] may move.
    fn rows(&self, columns: Range<usize>) -> (Range<usize>, usize);
}

/// Factors `columns`, to which all earlier ones have been applied, under a plan that [`is_for_large`](Plan::is_for_large).
pub(crate) fn factor(program: &mut Program, steps: &impl LargeSteps, columns: Range<usize>, plan: Plan) {
    match plan {
        Plan::Large { .. } => look_ahead(program, steps, columns, plan),
        Plan::Halved { .. } => {
            let (left, right) = halves(columns, usize::MAX);
            factor_panel(program, steps, left.clone());
            steps.apply_panel(program, left.clone(), right.clone());
            factor_panel(program, steps, right.clone());
            steps.finish(program, left, right);
        }
        _ => steps.factor_leaf(program, columns, plan),
    }
}

fn factor_panel<S: LargeSteps>(program: &mut Program, steps: &S, panel: Range<usize>) {
    let plan = program.panel_plan(S::ROUTINE, steps.shape(panel.clone()));
    factor(program, steps, panel, plan);
}

/// Right-looking. The next panel is updated first, and is then factored beside the update of the rest.
fn look_ahead<S: LargeSteps>(program: &mut Program, steps: &S, columns: Range<usize>, plan: Plan) {
    let shape = steps.shape(columns.clone());
    let end = columns.start + shape.rows.min(shape.columns);
    let may_use_host = !shape.indirect && program.may_wait();
    // What is left may be one panel, which then follows the one `before`.
    let panel_at = |start: usize, plan, before| match plan {
        Some(Plan::Large { block, panel, .. }) => {
            let place = if panel == Panel::Host && !may_use_host { Panel::Ahead } else { panel };
            (start..end.min(start.saturating_add(block)), place)
        }
        _ => (start..end, if before == Panel::Host { Panel::Behind } else { before }),
    };
    let factor = |timeline: &mut Timeline, program: &mut Program, panel: Range<usize>, place| {
        let track = if place == Panel::Behind { Track::Main } else { Track::Urgent };
        timeline.step(program, track, 0..0, panel.clone(), |program| match place {
            Panel::Host => steps.factor_leaf(program, panel, Plan::Lapack),
            _ => factor_panel(program, steps, panel),
        });
    };
    let apply = |timeline: &mut Timeline, program: &mut Program, track, panel: &Range<usize>, to: Range<usize>| {
        if !to.is_empty() {
            timeline.step(program, track, panel.clone(), to.clone(), |program| {
                steps.apply_panel(program, panel.clone(), to);
            });
        }
    };

    Timeline::run(program, |timeline, program| {
        let (mut panel, mut place) = panel_at(columns.start, Some(plan), Panel::Behind);
        factor(timeline, program, panel.clone(), place);
        while !panel.is_empty() {
            let plan = (panel.end < end).then(|| program.large_plan(S::ROUTINE, steps.shape(panel.end..columns.end)));
            let next;
            (next, place) = panel_at(panel.end, plan, place);
            let (track, rest) =
                if place == Panel::Behind { (Track::Main, columns.end) } else { (Track::Urgent, next.end) };
            apply(timeline, program, track, &panel, panel.end..rest);
            if place == Panel::Ahead {
                timeline.catch_up(program, Track::Main);
            }
            // The GPU must have the rest of its work before the CPU starts on a panel.
            if place != Panel::Host {
                factor(timeline, program, next.clone(), place);
            }
            apply(timeline, program, Track::Main, &panel, rest..columns.end);
            let (earlier, done) = (columns.start..panel.start, panel.clone());
            timeline.step(program, Track::Main, panel, earlier.clone(), |program| steps.finish(program, earlier, done));
            if place == Panel::Host {
                factor(timeline, program, next.clone(), place);
            }
            panel = next;
        }
    });
}

/// Factors `host` in place, through `device`. It goes left-looking over slabs of `width` columns, so that each is worked
/// on while the next one comes and the one before goes back.
pub(crate) fn by_slabs<S: LargeSteps>(program: &mut Program, steps: &S, [host, device]: [View; 2], width: usize) {
    let rank = device.rows.min(device.columns);
    let beyond = parts(device.columns - rank, width).map(|slab| rank + slab.start..rank + slab.end);
    let transfer =
        |timeline: &mut Timeline, program: &mut Program, direction, rows: Range<usize>, slab: Range<usize>| {
            let [host, device] = [host, device].map(|view| view.block(rows.clone(), slab.clone()));
            let (track, reads, writes) = match direction {
                Direction::Upload => (Track::Upload, 0..0, slab),
                Direction::Download => (Track::Download, slab, 0..0),
            };
            timeline
                .step(program, track, reads, writes, |program| program.push(Op::Transfer { host, device, direction }));
        };
    let download_settled = |timeline: &mut Timeline, program: &mut Program, slab: Range<usize>| {
        let (rows, settled) = steps.rows(slab.clone());
        transfer(timeline, program, Direction::Download, rows.start..settled, slab);
    };

    Timeline::run(program, |timeline, program| {
        let mut before = 0..0;
        for slab in parts(rank, width).chain(beyond) {
            transfer(timeline, program, Direction::Upload, steps.rows(slab.clone()).0, slab.clone());
            timeline.step(program, Track::Main, 0..slab.start, slab.clone(), |program| {
                parts(rank.min(slab.start), width)
                    .for_each(|earlier| steps.apply_panel(program, earlier, slab.clone()));
                if slab.start < rank {
                    factor(program, steps, slab.clone(), program.large_plan(S::ROUTINE, steps.shape(slab.clone())));
                }
            });
            download_settled(timeline, program, before);
            before = slab;
        }
        download_settled(timeline, program, before);
        for slab in parts(rank, width) {
            let ((rows, settled), later) = (steps.rows(slab.clone()), slab.end..rank);
            if settled < rows.end {
                let own = slab.clone();
                timeline.step(program, Track::Main, later.clone(), slab.clone(), |program| {
                    steps.finish(program, own, later)
                });
                transfer(timeline, program, Direction::Download, settled..rows.end, slab);
            }
        }
    });
}
