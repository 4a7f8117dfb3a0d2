//! Measures the rows, one after another.

use std::{
    fs::File,
    io::{BufWriter, Write},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use magma_core::{Queue, Trace};
use magma_tests::{
    bench::{self, Pool, Timer, Vendor},
    case::Case,
    file::MatrixFile,
    terminal::progress_bar,
};

use crate::{
    options::Settings,
    report::{Report, Row},
    uniform,
};

/// A slow peer is steady, and repeating it would take most of a run.
const PEER_BUDGET_MS: f64 = 30.0;
/// So is a call of ours that takes seconds.
const BUDGET_MS: f64 = 5000.0;

/// Runs and reports every case. One that fails does not stop the others, but makes the result an error.
pub fn all(
    queue: &Queue,
    settings: &Settings,
    cases: &[Case],
    file: Option<&MatrixFile>,
    with_peer: bool,
) -> Result<()> {
    let (timer, vendor) = (Timer::new(queue)?, with_peer.then(|| Vendor::new(queue, cases)).transpose()?);
    let mut report = Report::new(queue.device(), settings.csv.as_deref(), with_peer)?;
    let create = |path: &Path| File::create(path).with_context(|| format!("cannot write {}", path.display()));
    let trace_file = settings.trace.as_deref().map(create).transpose()?;
    let trace = trace_file.as_ref().map(|_| Trace::new());
    let planned = |case: &Case| settings.plan.map_or(queue.clone(), |plan| queue.with_plan(case.problem.routine, plan));
    let jobs: Vec<_> = cases.iter().map(|case| (planned(case), *case)).collect();
    let samples = cases.iter().flat_map(|case| uniform::samples(queue, case)).map(|case| (planned(&case), case));
    bench::compile_all(&Vec::from_iter(samples.chain(jobs.clone())), &progress_bar("compiling", 0))?;

    let progress = progress_bar("running", jobs.len());
    for (queue, case) in progress.wrap_iter(jobs.iter()) {
        let queue = &with_bar(queue, &progress);
        let mut row = Row::new(*case, queue.planner().choose(&case.problem).plan);
        row.failure = match settings.plan {
            Some(plan) if plan != row.plan => Some(format!("{plan} does not fit this problem on this device")),
            _ => measure(queue, &timer, vendor.as_ref(), file, trace.as_ref(), &mut row)
                .err()
                .map(|error| format!("{error:#}")),
        };
        progress.suspend(|| report.add(row))?;
    }
    progress.finish_and_clear();
    let failed = report.finish()?;
    if let Some((trace, file)) = trace.zip(trace_file) {
        let mut file = BufWriter::new(file);
        trace.timeline()?.write_json(&mut file).and_then(|()| file.flush()).context("cannot write the trace")?;
    }
    ensure!(failed == 0, "{failed} of {} rows failed", cases.len());
    Ok(())
}

/// Shows how far each call on host memory is, beside the rows. Reports make such a call wait, so nobody gets them who
/// would not see them.
fn with_bar(queue: &Queue, progress: &ProgressBar) -> Queue {
    const WIDTH: usize = 32;
    let bar = progress.clone();
    let show = move |done: f64| bar.set_message(format!("{:░<WIDTH$}", "█".repeat((done * WIDTH as f64) as usize)));
    if progress.is_hidden() { queue.clone() } else { queue.with_progress(show) }
}

/// Fills in `row` as far as it gets.
fn measure(
    queue: &Queue,
    timer: &Timer,
    vendor: Option<&Vendor>,
    file: Option<&MatrixFile>,
    trace: Option<&Trace>,
    row: &mut Row,
) -> Result<()> {
    let case = row.case;
    let pool = match file {
        Some(file) => Pool::given(queue, &case, file)?,
        None => Pool::random(queue, &case)?,
    };
    let mut ours = bench::new(queue, &case, &pool)?;
    row.time = Some(timer.median(queue, &mut *ours, BUDGET_MS)?);
    trace.map(|trace| timer.once(&queue.with_trace(trace), &mut *ours)).transpose()?;
    let residual = ours.check(queue)?;
    row.residual = Some(residual.ratio);
    residual.require_small()?;
    drop(ours);
    row.uniform_ms = uniform::total_ms(queue, timer, &case)?;

    for peer in vendor.into_iter().flat_map(|vendor| bench::peers(queue, vendor, &case, &pool)) {
        let time = || {
            let mut peer = peer?;
            let time = timer.median(queue, &mut *peer, PEER_BUDGET_MS)?;
            anyhow::Ok((time.ms, peer.check(queue)?))
        };
        let (ms, residual) = time().context("the peer failed")?;
        if row.peer_ms.is_none_or(|other| ms < other) {
            (row.peer_ms, row.peer_residual) = (Some(ms), Some(residual.ratio));
        }
        residual.require_small().context("the peer failed")?;
    }
    Ok(())
}
