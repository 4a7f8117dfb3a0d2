//! `magma-tune` times the candidate plans of many problems on a GPU, and records the winners in a table.

mod contest;
mod log;
mod problems;
mod shapes;
mod sweep;

use std::{
    path::PathBuf,
    process::ExitCode,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use clap::Parser;
use magma_core::{Device, Gpu, plan::Table};
use magma_tests::terminal::read_table;

use crate::{log::Log, problems::Selection, sweep::Sweep};

/// Times the candidate plans of many problems on a GPU, and records the winners in a table.
#[derive(Parser)]
#[command(version)]
struct Options {
    #[command(flatten)]
    selection: Selection,
    /// The table to write. One that exists keeps its other entries
    #[arg(long, value_name = "FILE", default_value = "tuning.toml")]
    output: PathBuf,
    /// Start a new table empty, not from the shipped one
    #[arg(long)]
    fresh: bool,
    /// Write every candidate's time or failure to this CSV file
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// Start nothing new after this many seconds
    #[arg(long)]
    seconds: Option<u32>,
    /// The CUDA ordinal of the GPU
    #[arg(long, default_value_t = 0)]
    gpu: usize,
}

fn main() -> ExitCode {
    match tune(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("magma-tune: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn tune(options: &Options) -> Result<()> {
    let deadline = options.seconds.map(|seconds| Instant::now() + Duration::from_secs(seconds.into()));
    let problems = options.selection.problems()?;
    let device = Device::cuda(options.gpu).context("tuning needs a GPU")?;
    let gpu = device.gpu().expect("a CUDA device is a GPU");
    println!("device: {}", gpu.name);
    let (table, log) = (starting_table(options, gpu)?, Log::create(options.log.as_deref())?);
    Sweep { queue: device.queue()?, table, output: &options.output, log, deadline }.run(&problems)
}

fn starting_table(options: &Options, gpu: &Gpu) -> Result<Table> {
    if options.output.exists() {
        let table = read_table(&options.output)?;
        let (path, other) = (options.output.display(), &table.gpu);
        anyhow::ensure!(*other == gpu.name, "{path} is for {other}, but this is {}: choose another --output", gpu.name);
        return Ok(table);
    }
    let shipped = Table::shipped(gpu).filter(|_| !options.fresh);
    let mut table = shipped.map_or_else(|| Table::new(gpu), |table| Table::clone(&table));
    table.gpu.clone_from(&gpu.name);
    Ok(table)
}
