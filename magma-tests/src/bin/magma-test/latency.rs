//! What a call costs apart from its work: compiling, loading from the disk cache, and time on the host.

use std::{
    collections::HashSet,
    hint::black_box,
    io::{Write, stdout},
    time::Instant,
};

use anyhow::{Context, Result};
use magma_core::{
    Precision, Queue,
    plan::{Plan, Problem, Routine},
};
use magma_kernels::{Compiler, Kernel};
use magma_tests::{
    bench::{self, Pool, Timer},
    case::Case,
};
use rayon::prelude::*;

/// Prints the costs of each case. The process must not have loaded any kernel yet.
pub fn run(queue: &Queue, cases: &[Case]) -> Result<()> {
    let gpu = queue.device().gpu().context("latency is measured on a GPU, but the device is the host")?;
    let (compiler, timer) = (Compiler::new(gpu.capability)?, Timer::new(queue)?);
    writeln!(stdout(), "device: {}\n\ncompile s  kernel", gpu.name)?;
    let kernels_of = |case: &Case| queue.planner().kernels(&case.problem);
    let kernels = cases.iter().map(kernels_of).collect::<Result<Vec<_>, _>>()?;
    let distinct: HashSet<_> = kernels.iter().flatten().collect();
    let compile = |kernel: &Kernel| {
        let (source, start) = (kernel.source(), Instant::now());
        compiler.compile(&source)?;
        let seconds = start.elapsed().as_secs_f64();
        compiler.image(&source)?;
        anyhow::Ok((seconds, *kernel))
    };
    let mut times = distinct.into_par_iter().map(compile).collect::<Result<Vec<_>>>()?;
    times.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (seconds, Kernel { template, element, .. }) in times {
        writeln!(stdout(), "{seconds:9.2}  {template:?}, {element:?}")?;
    }

    start_cublas(queue)?;
    let mut loaded = HashSet::new();
    writeln!(stdout(), "\n{:40} kernels  new  load ms  host µs  look-up ns", "call")?;
    for (case, kernels) in cases.iter().zip(kernels) {
        let (all, new) = (kernels.len(), kernels.into_iter().filter(|&kernel| loaded.insert(kernel)).count());
        let start = Instant::now();
        queue.prepare(&case.problem)?;
        let load_ms = start.elapsed().as_secs_f64() * 1e3;
        let pool = Pool::random(queue, case)?;
        let mut bench = bench::new(queue, case, &pool)?;
        let host_us = timer.median(queue, &mut *bench, f64::INFINITY)?.host_us;
        bench.check(queue)?.require_small().with_context(|| case.to_string())?;
        let look_up_ns = look_up_ns(queue, &case.problem);
        writeln!(stdout(), "{:40} {all:7} {new:4} {load_ms:8.2} {host_us:8.1} {look_up_ns:11.0}", case.to_string())?;
    }
    Ok(())
}

/// The mean time to find the plan of `problem`.
fn look_up_ns(queue: &Queue, problem: &Problem) -> f64 {
    const CALLS: u32 = 1000;
    let start = Instant::now();
    for _ in 0..CALLS {
        black_box(queue.planner().choose(black_box(problem)));
    }
    (start.elapsed() / CALLS).as_secs_f64() * 1e9
}

/// Keeps cuBLAS's start out of the load times.
fn start_cublas(queue: &Queue) -> Result<()> {
    let queue = queue.with_plan(Routine::Gemm, Plan::Cublas { streamed: false });
    Ok(queue.prepare(&Problem { rhs: 8, ..Problem::square(Routine::Gemm, Precision::D, 8, 1) })?)
}
