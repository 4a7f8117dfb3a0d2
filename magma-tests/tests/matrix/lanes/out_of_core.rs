//! Calls on host memory, within a budget and on several lanes.

use std::{
    panic::{self, AssertUnwindSafe},
    sync::{Arc, Mutex},
};

use anyhow::{Context, Result, bail, ensure};
use itertools::iproduct;
use magma_core::{
    Buffer, Error, Info, Layout, Pivots, Precision, Queue, Scalar, Tau, Transpose, Uplo, host,
    plan::{
        Problem,
        Routine::{self, *},
    },
};
use magma_macros::precisions;
use rayon::prelude::*;

use super::{
    call::{Arguments, bytes, judged},
    lanes, machines, planned, trial,
};
use crate::harness::{
    child::{alone, expect_pass, is_child, spawn},
    meter::Meter,
    setting::{Depth, Need, depth, lacks},
    simulator::simulator,
    sweep::Sweep,
    trial::Trial,
};

fn call<T: Scalar>(queue: &Queue, trial: &Trial, pinned: bool, arguments: &mut Arguments<T>) -> magma_core::Result<()> {
    let (Arguments { a, x, pivots, tau, info }, flags, pinned) = (arguments, trial.flags, pinned.then_some(queue));
    a.with(pinned, |a| {
        x.with(pinned, |b| match trial.problem.routine {
            Getrf => host::getrf(queue, a, pivots, info),
            Gesv => host::gesv(queue, a, pivots, b, info),
            Potrf => host::potrf(queue, flags.uplo, a, info),
            Posv => host::posv(queue, flags.uplo, a, b, info),
            Geqrf => host::geqrf(queue, a, tau),
            _ => host::gels(queue, flags.transpose, a, tau, b, info),
        })
    })
}

/// Runs `trial` in the least budget that is accepted, and `more` bytes. Less must be refused without a change.
fn run<T: Scalar>(queue: &Queue, trial: &Trial, more: usize, pinned: bool) -> Result<()> {
    let reports = Arc::new(Mutex::new(Vec::new()));
    let noted = reports.clone();
    let queue = &planned(trial, queue)?.with_progress(move |done| noted.lock().unwrap().push(done));
    judged::<T>(queue, trial, &trial.specimens(), |arguments| {
        let before = arguments.a.elements.clone();
        let mut least_after = |budget| match call(&queue.with_memory(budget), trial, pinned, arguments) {
            Err(Error::Budget { least, .. }) => Ok(least),
            other => bail!("a budget of {budget} gives {other:?}"),
        };
        let least = least_after(0)?;
        ensure!(least_after(least - 1)? == least && bytes(&arguments.a.elements) == bytes(&before));
        Ok(call(&queue.with_memory(least + more), trial, pinned, arguments)?)
    })?;
    let reports = reports.lock().unwrap();
    ensure!(reports.is_sorted() && reports.len() > 1 && reports.last() == Some(&1.0), "the reports are {reports:?}");
    Ok(())
}

type Row = (Routine, [usize; 3], fn(Sweep) -> Sweep);

#[precisions]
#[test]
fn out_of_core<T: Scalar>() -> Result<()> {
    if lacks(Need::Kernels(T::PRECISION)) {
        return Ok(());
    }
    let rows: [Row; 12] = [
        (Gesv, [53, 53, 2], |row| row),
        (Posv, [53, 53, 2], |row| row),
        (Gels, [60, 37, 2], |row| row),
        (Getrf, [37, 70, 0], |row| row),
        (Getrf, [70, 37, 0], Sweep::row_major),
        (Gesv, [40, 40, 50], Sweep::row_major_x),
        (Potrf, [48, 48, 0], Sweep::upper),
        (Posv, [45, 45, 30], |row| row.upper().row_major_a()),
        (Geqrf, [37, 70, 0], |row| row),
        (Gels, [60, 37, 2], Sweep::conjugated),
        (Gels, [37, 60, 30], |row| row),
        (Gels, [37, 60, 2], |row| row.conjugated().row_major()),
    ];
    let count = if depth() == Depth::Full || Need::Host.is_met() { rows.len() } else { 3 };
    for (turn, (machine, &(routine, sides, change))) in iproduct!(machines(), &rows[..count]).enumerate() {
        let trial = trial(routine, T::PRECISION, sides, change);
        // Slabs of one block for each lane, or of a few.
        let (more, pinned) = ((turn + turn / count) % 2 * 1200 * size_of::<T>(), (turn + turn / count) % 3 == 1);
        run::<T>(&lanes(machine)?, &trial, more, pinned)
            .with_context(|| format!("{} on {machine:?}, {more} more bytes, pinned: {pinned}", trial.name()))?;
    }
    Ok(())
}

#[test]
fn a_batch_streams_through_the_lanes() -> Result<()> {
    for (machine, routine, pinned) in iproduct!(machines(), [Gesv, Posv, Gels], [false, true]) {
        let trial = trial(routine, Precision::D, [7, 7, 2], |row| row);
        let trial = Trial { problem: Problem { batch: 37, ..trial.problem }, ..trial };
        // A few of them fit, twice.
        run::<f64>(&lanes(machine)?, &trial, 8000, pinned).with_context(|| format!("{routine} on {machine:?}"))?;
    }
    Ok(())
}

#[test]
fn matrices_too_thin_for_slabs_go_one_at_a_time() -> Result<()> {
    let (trial, bytes) = (trial(Geqrf, Precision::D, [70, 5, 0], |row| row), 70 * 5 * size_of::<f64>());
    for machine in [&[0][..], &[0, 0]] {
        let queue = &planned(&trial, &lanes(machine)?)?.with_memory(machine.len() * (64_000_000 + bytes / 10 * 11));
        judged::<f64>(queue, &trial, &trial.specimens(), |arguments| Ok(call(queue, &trial, false, arguments)?))?;
    }
    Ok(())
}

#[test]
fn a_panic_in_a_report_leaves_no_copy_under_way() -> Result<()> {
    let (queue, n) = (lanes(&[0])?, 60);
    let queue = planned(&trial(Potrf, Precision::D, [n, n, 0], |row| row), &queue)?.with_memory(64_000_000 + 20_000);
    let dominant = || Vec::from_iter((0..n * n).map(|at| if at % (n + 1) == 0 { 100.0 } else { 1.0 }));
    let (layout, mut info) = (Layout::column_major(n, n, 1), Info::new(&queue, 1)?);
    let mut factor = |queue: &Queue, a: &mut [f64]| host::potrf(queue, Uplo::Lower, (a, layout), &mut info);
    for limit in [0.0, 0.2, 0.5] {
        let (failing, mut a) = (queue.with_progress(move |done| assert!(done <= limit)), dominant());
        ensure!(panic::catch_unwind(AssertUnwindSafe(|| factor(&failing, &mut a))).is_err());
        a.fill(7.0);
        factor(&queue, &mut dominant())?;
        ensure!(a.iter().all(|&entry| entry == 7.0), "a later call wrote to the slice of the one that panicked");
    }
    Ok(())
}

#[test]
fn an_absurd_budget_is_refused_at_once() -> Result<()> {
    let (queue, mut a) = (lanes(&[0])?.with_memory(1 << 20), vec![0.0; 1 << 20]);
    let (layout, mut info) = (Layout::column_major(1 << 10, 1 << 10, 1), Info::new(&queue, 1)?);
    let message = host::potrf(&queue, Uplo::Lower, (&mut a, layout), &mut info).unwrap_err().to_string();
    ensure!(message.contains("1048576 bytes") && message.contains("at least 64"), "{message}");
    // No size overflows.
    let none = Layout::column_major(1 << 30, 1 << 30, 0);
    host::potrf::<f64>(&queue, Uplo::Lower, (&mut [], none), &mut Info::new(&queue, 0)?)?;
    host::potrf(&queue.with_memory(usize::MAX), Uplo::Lower, (&mut a, Layout::column_major(1, 1, 1)), &mut info)?;
    ensure!(info.to_vec(&queue)? == [1]);
    Ok(())
}

/// With so little memory free that a matrix of 60 × 60 does not fit.
#[test]
fn a_call_goes_out_of_core_by_itself() {
    if lacks(Need::Simulator) {
        return;
    }
    if !is_child() {
        return expect_pass(spawn(&[("MAGMA_SIMULATOR_MEMORY_MIB", "96".as_ref())]));
    }
    const CUBLAS_BYTES: usize = 4 << 20;
    let (simulator, trial) = (simulator().unwrap(), trial(Getrf, Precision::D, [60, 60, 0], |row| row));
    let (queue, room) = (planned(&trial, &lanes(&[0]).unwrap()).unwrap(), 20_000);
    let outcome = judged::<f64>(&queue, &trial, &trial.specimens()[..1], |arguments| {
        // A quarter of what is free is kept back.
        let spare = (96 << 20) - simulator.usage().live_bytes - (64_000_000 + room) / 3 * 4;
        let _filler = Buffer::<u8>::zeros(&queue, spare)?;
        simulator.reset();
        let before = simulator.usage().live_bytes;
        call(&queue, &trial, false, arguments)?;
        let peak = (simulator.usage().peak_bytes - before) % CUBLAS_BYTES;
        ensure!(peak <= room && peak > room / 2, "the matrices take {peak} bytes of {room}");
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn large_calls_keep_within_the_budget() {
    if lacks(Need::RealGpu) {
        return;
    }
    alone(|| {
        let (n, budget) = (9000, 200_000_000);
        let (square, mut a, mut b) = (Layout::column_major(n, n, 1), vec![0.0; n * n], vec![0.0; n]);
        for (machine, routine) in iproduct!([&[0][..], &[0, 0]], [Gesv, Posv, Gels]) {
            let queue = &lanes(machine).unwrap().with_memory(budget);
            // Dominant and symmetric, with row sums for B, so that X is ones.
            let entry = |i: usize, j: usize| if i == j { n as f64 } else { ((i * j + i + j) % 17) as f64 / 17.0 - 0.5 };
            a.par_iter_mut().enumerate().for_each(|(at, own)| *own = entry(at % n, at / n));
            b.par_iter_mut().enumerate().for_each(|(i, own)| *own = (0..n).map(|j| entry(i, j)).sum());
            let (mut pivots, mut info) = (Pivots::new(queue, n, n, 1).unwrap(), Info::new(queue, 1).unwrap());
            let (mut tau, a, x) =
                (Tau::new(queue, n, 1).unwrap(), (&mut a[..], square), (&mut b[..], Layout::column_major(n, 1, 1)));
            let solve = || match routine {
                Gesv => host::gesv(queue, a, &mut pivots, x, &mut info),
                Posv => host::posv(queue, Uplo::Lower, a, x, &mut info),
                _ => host::gels(queue, Transpose::No, a, &mut tau, x, &mut info),
            };
            let peak = Meter::new(queue).peak_of(|| solve().unwrap());
            assert!(peak <= budget, "{routine} on {machine:?} takes {peak} bytes");
            assert!(b.iter().all(|x| (x - 1.0).abs() < 1e-11), "{routine} on {machine:?} is wrong");
        }
    });
}
