//! What runs where, as a trace shows it, and that the order of the streams changes no result.

use anyhow::{Result, ensure};
use itertools::Itertools;
use magma_core::{
    Precision, Trace,
    plan::{Panel, Plan, Problem, Routine},
};

use crate::harness::{
    call,
    plans::{hybrid, large},
    setting::{Need, lacks, queue},
    simulator::simulator,
    sweep::Sweep,
    trial::Trial,
};

fn trial(routine: Routine, plan: Plan) -> Trial {
    let row = Sweep::new(plan, &[]).step(Routine::Unmqr, Plan::Products { block: 16 });
    row.trial(Problem {
        m: if routine == Routine::Geqrf { 100 } else { 64 },
        ..Problem::square(routine, Precision::D, 64, 1)
    })
}

#[test]
fn the_trace_has_later_panels_beside_the_updates() -> Result<()> {
    let (trace, trial) = (Trace::new(), trial(Routine::Getrf, large(16, Panel::Ahead)));
    call::and_check::<f64>(&trial.planned(&queue())?.with_trace(&trace), &trial)?;
    let timeline = trace.timeline()?;
    let places = |name: &str| {
        timeline.spans.iter().filter(|span| span.name == name).map(|span| &*span.place).sorted().join(", ")
    };
    let on = |track| if Need::Gpu.is_met() { format!("CPU, GPU {track}") } else { "CPU".into() };
    let ordinal = queue().cuda_stream().map_or(0, |stream| stream.context().ordinal());
    assert_eq!(places("dgetrf 64 × 16"), on(format!("{ordinal} Urgent")));
    assert_eq!(places("dgetrf 48 × 16"), on(format!("{ordinal} Urgent")));
    assert_eq!(places("dgemm 48 × 32"), on(format!("{ordinal} Main")));
    assert!(timeline.spans.iter().all(|span| span.start >= 0.0 && span.duration >= 0.0));

    let mut json = Vec::new();
    timeline.write_json(&mut json)?;
    let events =
        serde_json::from_slice::<serde_json::Value>(&json)?["traceEvents"].as_array().cloned().unwrap_or_default();
    let threads = timeline.spans.iter().map(|span| &span.place).unique().count();
    assert_eq!(events.len(), threads + timeline.spans.len());
    assert!(events[threads..].iter().all(|event| events[..threads].iter().any(|name| name["tid"] == event["tid"])));
    Ok(())
}

/// The simulated GPU takes another order each time.
#[test]
fn looking_ahead_changes_no_bit() -> Result<()> {
    for routine in [Routine::Getrf, Routine::Potrf, Routine::Geqrf] {
        let trial = trial(routine, large(16, Panel::Ahead));
        let queue = trial.planned(&queue())?;
        let (mut call, mut results) = (call::new::<f64>(&queue, &trial)?, Vec::new());
        for _ in 0..6 {
            call.restore()?;
            call.enqueue()?;
            results.push(call.check()?.bits());
        }
        ensure!(results.iter().all_equal(), "{routine} depends on the order of the streams");
    }
    Ok(())
}

#[test]
fn the_cpu_takes_the_panels_unless_the_call_is_captured() -> Result<()> {
    if lacks(Need::Simulator) {
        return Ok(());
    }
    let (trial, simulator) = (trial(Routine::Getrf, hybrid(16)), simulator().unwrap());
    let queue = trial.planned(&queue())?;
    let mut call = call::new::<f64>(&queue, &trial)?;
    let panels = || simulator.launches().iter().filter(|name| name.ends_with("Lu")).count();
    simulator.reset();
    call.enqueue()?;
    call.check()?;
    assert_eq!(panels(), 0);

    call.restore()?;
    let graph = crate::behaviour::capture(&queue, || call.enqueue())?;
    assert_eq!(panels(), 4);
    graph.launch()?;
    call.check().map(drop)
}
