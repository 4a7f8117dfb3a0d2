//! Work passes between queues and threads without a race.

use std::{sync::Barrier, thread};

use anyhow::{Context, Result};
use magma_core::{Batch, Device, Precision};

use crate::harness::{
    call,
    family::samples,
    setting::{Need, lacks, queue},
    verdict::assert_error,
};

/// Only the hand-over orders the solve after the factorization. The simulator picks another order each time.
#[test]
fn a_hand_over_waits_for_the_work_before_it() -> Result<()> {
    let (first, second) = (queue(), queue());
    let count = if Need::RealGpu.is_met() { 200_000 } else { 10 };
    for round in 1..=20 {
        let scaled = [1.0, 2.0, 3.0, 4.0].map(|entry| entry * 0.5_f64.powi(round));
        let a = Batch::from_slice(&first, &scaled.repeat(count), 2, 2, count)?;
        let mut b = Batch::from_slice(&second, &[4.0, 6.0].repeat(count), 2, 1, count)?;
        let mut lu = a.lu(&first)?;
        lu.hand_over(&second)?;
        lu.solve(&second, b.as_mut())?;
        if Need::Gpu.is_met() {
            assert_error(lu.check(&first), &["another queue"]);
        }
        // Both are freed while the calls that use them may still be running.
        drop((a, lu));
        assert!(b.to_vec(&second)?.iter().all(|&x| x == 2_f64.powi(round)), "round {round}");
    }
    Ok(())
}

#[test]
fn a_hand_over_to_another_device_is_refused() -> Result<()> {
    if lacks(Need::Gpu) {
        return Ok(());
    }
    let queue = queue();
    let ordinal = queue.cuda_stream().unwrap().context().ordinal();
    let other_gpu = (0..Device::cuda_count()?).find(|&other| other != ordinal).map(Device::cuda).transpose()?;
    for other in other_gpu.into_iter().chain([Device::host()]) {
        let other = other.queue()?;
        for (from, to) in [(&queue, &other), (&other, &queue)] {
            let mut a = Batch::from_slice(from, &[4.0], 1, 1, 1)?;
            assert_error(a.hand_over(to), &["copy", "host"]);
            assert_eq!(a.inverse(from)?.matrices.to_vec(from)?, [0.25]);
        }
    }
    Ok(())
}

/// Half of them share a queue, and with it cuBLAS's handle and streams.
#[test]
fn eight_threads_use_the_library_at_once() -> Result<()> {
    let (shared, start, trials) = (queue(), Barrier::new(8), samples(Precision::D));
    let work = |index: usize| {
        let queue = if index < 4 { shared.clone() } else { queue() };
        start.wait();
        // Two threads start at each place, so the same kernel and different kernels compile at once.
        let (earlier, later) = trials.split_at(index % 4 * trials.len() / 4);
        later
            .iter()
            .chain(earlier)
            .try_for_each(|trial| call::and_check::<f64>(&trial.planned(&queue)?, trial).with_context(|| trial.name()))
    };
    thread::scope(|scope| {
        let threads = Vec::from_iter((0..8).map(|index| scope.spawn(move || work(index))));
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })
}
