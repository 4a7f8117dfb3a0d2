//! One small trial for each kind of plan and each kernel template.

use magma_core::{
    Precision,
    plan::{Panel, Plan, Problem, Routine::*},
};

use crate::harness::{
    plans::{Blocks::*, flow, large, large_by_rows, relay, split, team},
    storage::Placement,
    sweep::Sweep,
    trial::Trial,
};

/// They reuse kernels of the tables. A panel on the CPU is not among them, because it waits.
pub fn samples(precision: Precision) -> Vec<Trial> {
    let (plain, cluster) = (|plan| Sweep::new(plan, &[]), team(Cluster(3), 4, 2, true));
    let rows = [
        (Getrf, 70, 17, plain(cluster), Placement::Odd),
        (Getrf, 70, 50, plain(large(16, Panel::Ahead)).step(Getrf, cluster), Placement::Tight),
        (Getrf, 70, 17, plain(Plan::Halved { above: 8 }).step(Getrf, cluster), Placement::Pointers),
        (Getrf, 70, 70, plain(large_by_rows(16)).step(Getrf, cluster), Placement::Odd),
        (Getrs, 70, 70, plain(relay(32)), Placement::Odd),
        (Potrf, 70, 70, plain(flow(32, true)), Placement::Pointers),
        (Geqrf, 70, 17, plain(cluster), Placement::Aligned),
        (Geqrf, 70, 5, plain(Plan::Tall { blocks: 2 }), Placement::Odd),
        (Unmqr, 70, 20, plain(split(Cluster(3), 16, 16, true)), Placement::Odd),
        (Unmqr, 70, 20, plain(Plan::Products { block: 12 }).conjugated(), Placement::Tight),
    ];
    let trial = |(routine, m, n, sweep, placement): (_, _, _, Sweep, _)| {
        sweep.trial(Problem { m, ..Problem::square(routine, precision, n, 2) }).placed(placement)
    };
    rows.map(trial).into()
}
