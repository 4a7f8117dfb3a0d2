//! The schedule of few large matrices, on one lane or several. Each part of the work is a problem with its own plan, so
//! panels narrow as the matrix shrinks, and the tuner finds how far each is halved.

use std::ops::Range;

use super::{Dealt, Lanes, Steps, Store, halves, lanes::Copies};
use crate::{
    backend::Track,
    matrix::View,
    plan::{Panel, Plan, Routine},
    program::Program,
};

/// What the steps of a factorization work on. All are indexed like the whole matrix, of which they may hold a part.
#[derive(Clone, Copy)]
pub(crate) struct Operands {
    /// The columns that are written.
    pub a: View,
    /// Where a factored panel is read: `a`, or a copy.
    pub panels: View,
    /// The pivots or `tau`. Cholesky's have no rows, nor has QR's `info`.
    pub records: View,
    pub info: View,
    /// Where the matrix stands on the diagonal of one that `info` counts in.
    pub offset: usize,
}

impl Operands {
    pub fn new(a: View, records: Option<View>, info: Option<View>) -> Self {
        let none = View::strided(0, a.size, crate::Layout::column_major(0, 1, a.count));
        Self { a, panels: a, records: records.unwrap_or(none), info: info.unwrap_or(none), offset: 0 }
    }
}

/// A factorization in place. Ranges are columns.
pub(crate) trait LargeSteps: Steps {
    const ROUTINE: Routine;
    /// Whether [`Steps::apply_panel`] needs to know where in the matrix its columns are.
    const NEEDS_PLACES: bool = false;

    fn on(operands: Operands) -> Self;

    /// What the plan for factoring `columns` of `a` is chosen by.
    fn shape(a: View, columns: Range<usize>) -> View {
        a.block(columns.start..a.rows, columns)
    }

    /// [`Steps::factor_panel`] with a plan that is a single operation.
    fn factor_leaf(&self, program: &mut Program, panel: Range<usize>, plan: Plan);

    /// Of `m` rows, those of `columns` that the steps use, and the first of them that [`Steps::finish`] may move.
    fn rows(m: usize, _columns: Range<usize>) -> (Range<usize>, usize) {
        (0..m, m)
    }

    /// Those of `panel` that it takes to apply it to columns from `first` on.
    fn panel_rows(m: usize, panel: Range<usize>, _first: usize) -> Range<usize> {
        panel.start..m
    }
}

/// Factors `columns`, to which all earlier ones have been applied, under a plan that [`is_for_large`](Plan::is_for_large).
pub(crate) fn factor<S: LargeSteps>(program: &mut Program, operands: Operands, columns: Range<usize>, plan: Plan) {
    let steps = S::on(operands);
    match plan {
        Plan::Large { .. } => {
            let lane = program.place().lane;
            Lanes::run_on(program, lane..lane + 1, operands, |lanes| {
                right_looking::<S>(lanes, &Dealt::whole(lane, operands.a, columns), plan);
            });
        }
        Plan::Halved { .. } => {
            let (left, right) = halves(columns, usize::MAX);
            factor_panel::<S>(program, operands, left.clone());
            steps.apply_panel(program, left.clone(), right.clone());
            factor_panel::<S>(program, operands, right.clone());
            steps.finish(program, left, right);
        }
        _ => steps.factor_leaf(program, columns, plan),
    }
}

fn factor_panel<S: LargeSteps>(program: &mut Program, operands: Operands, panel: Range<usize>) {
    let plan = program.panel_plan(S::ROUTINE, S::shape(operands.a, panel.clone()));
    factor::<S>(program, operands, panel, plan);
}

/// The plan for the columns of `dealt` from `start` on.
pub(crate) fn plan_from<S: LargeSteps>(program: &Program, dealt: &Dealt, start: usize) -> Plan {
    program.large_plan(S::ROUTINE, S::shape(dealt.shape(), start..dealt.columns.end))
}

/// Factors all of `dealt`, whose first panel has `plan`.
pub(crate) fn right_looking<S: LargeSteps>(lanes: &mut Lanes, dealt: &Dealt, plan: Plan) {
    look_ahead::<S>(lanes, dealt, plan, |lanes, panel| {
        let (rows, settled) = S::rows(dealt.shape().rows, dealt.columns.start..panel.start);
        if settled < rows.end {
            let earlier = (dealt, dealt.columns.start..panel.start, false);
            lanes.update(Track::Main, (panel.clone(), None), earlier, |program, operands, columns| {
                S::on(operands).finish(program, columns, panel.clone());
            });
        }
    });
}

/// The same without [`Steps::finish`]. The next panel is updated first, and is then factored beside the update of the
/// rest. `after` comes once a panel has been applied.
pub(super) fn look_ahead<S: LargeSteps>(
    lanes: &mut Lanes,
    dealt: &Dealt,
    plan: Plan,
    mut after: impl FnMut(&mut Lanes, Range<usize>),
) {
    let (shape, columns) = (dealt.shape(), dealt.columns.clone());
    let (end, has_blocks) = (shape.rows.clamp(columns.start, columns.end), dealt.block < usize::MAX);
    let may_use_host = !shape.indirect && lanes.program.may_wait();
    // What is left may be one panel, which then follows the one `before`.
    let panel_at = |start: usize, plan, before| {
        let (width, place) = match plan {
            Some(Plan::Large { block, panel: Panel::Host, .. }) if !may_use_host => (block, Panel::Ahead),
            Some(Plan::Large { block, panel, .. }) => (block, panel),
            _ => (usize::MAX, if before == Panel::Host { Panel::Behind } else { before }),
        };
        (start..end.min(if has_blocks { dealt.block_end(start) } else { start.saturating_add(width) }), place)
    };
    let factor = |lanes: &mut Lanes, panel: &Range<usize>, place| {
        let track = if place == Panel::Behind { Track::Main } else { Track::Urgent };
        if !panel.is_empty() {
            lanes.factor(track, dealt, panel.clone(), |program, operands| match place {
                Panel::Host => S::on(operands).factor_leaf(program, panel.clone(), Plan::Lapack),
                _ => factor_panel::<S>(program, operands, panel.clone()),
            });
        }
    };

    let (mut panel, mut place) = panel_at(columns.start, Some(plan), Panel::Beside);
    factor(lanes, &panel, place);
    while !panel.is_empty() {
        lanes.spread_records(dealt.lane_of(panel.start), panel.clone());
        let copies = fetch::<S>(lanes, Store::Dealt(dealt), panel.clone(), dealt, panel.end..columns.end);
        let next;
        (next, place) =
            panel_at(panel.end, (panel.end < end).then(|| plan_from::<S>(lanes.program, dealt, panel.end)), place);
        let (track, rest) = if place == Panel::Behind { (Track::Main, columns.end) } else { (Track::Urgent, next.end) };
        apply::<S>(lanes, track, &copies, dealt, panel.end..rest);
        if place == Panel::Ahead && !next.is_empty() {
            let lane = dealt.lane_of(next.start);
            lanes.follow(Track::Main.of(lane), Track::Urgent.of(lane));
        }
        // The GPU must have the rest of its work before the CPU starts on a panel.
        if place != Panel::Host {
            factor(lanes, &next, place);
        }
        apply::<S>(lanes, Track::Main, &copies, dealt, rest..columns.end);
        if place == Panel::Host {
            factor(lanes, &next, place);
        }
        after(lanes, panel);
        panel = next;
    }
}

/// Brings a factored `panel` to the lanes that have `columns` of `to`.
pub(super) fn fetch<S: LargeSteps>(
    lanes: &mut Lanes,
    store: Store,
    panel: Range<usize>,
    to: &Dealt,
    columns: Range<usize>,
) -> Copies {
    lanes.fetch(store, [S::panel_rows(to.shape().rows, panel.clone(), columns.start), panel], to, columns)
}

pub(super) fn apply<S: LargeSteps>(lanes: &mut Lanes, track: Track, panel: &Copies, to: &Dealt, columns: Range<usize>) {
    let (steps, target) = (panel.columns.clone(), (to, columns, S::NEEDS_PLACES));
    lanes.update(track, (steps.clone(), Some(panel)), target, |program, operands, columns| {
        S::on(operands).apply_panel(program, steps.clone(), columns);
    });
}
