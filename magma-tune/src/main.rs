//! `magma-tune` times the candidate plans of many problems on a GPU, and records the winners in a table. See
//! `docs/tuning.md`.

mod agenda;
mod contest;
mod crossover;
mod document;
mod explain;
mod kernels;
mod log;
mod selection;
mod store;
mod summary;
mod sweep;
mod versions;

use std::{
    path::PathBuf,
    process::ExitCode,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use clap::{Args, Parser, Subcommand};
use magma_core::{Device, plan::Tables};

use crate::{explain::Explain, log::Log, selection::Selection, store::Store, sweep::Sweep};

/// Tunes a GPU, and installs its table where the library finds it.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
struct Options {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    tune: Tune,
}

#[derive(Subcommand)]
enum Command {
    /// Print the plan that a call would run with, and where it comes from
    Explain(Explain),
}

#[derive(Args)]
struct Tune {
    #[command(flatten)]
    selection: Selection,
    /// Stop after this many minutes. The next run goes on from there
    #[arg(long, value_parser = parse_minutes)]
    minutes: Option<Duration>,
    /// Merge the results into this file, in place of the user's table
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Leave out the shipped tables
    #[arg(long)]
    fresh: bool,
    /// Write every candidate's time or failure to this CSV file
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// The CUDA ordinal of the GPU
    #[arg(long, default_value_t = 0, value_name = "N")]
    device: usize,
}

fn parse_minutes(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(60.0 * text.parse::<f64>()?)?)
}

fn main() -> ExitCode {
    let Options { command, tune } = Options::parse();
    let outcome = match command {
        Some(Command::Explain(explain)) => explain.run(),
        None => tune.run(),
    };
    outcome.inspect_err(|error| eprintln!("magma-tune: {error:#}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

impl Tune {
    fn run(&self) -> Result<()> {
        let deadline = self.minutes.and_then(|limit| Instant::now().checked_add(limit));
        let device = Device::cuda(self.device).context("tuning needs a GPU that the library can use")?;
        let (gpu, queue) = (device.gpu().expect("a CUDA device is a GPU"), device.queue()?);
        let request = self.selection.request(&queue)?;
        let store = Store::open(self.output.as_deref(), gpu, versions::of(gpu)?)?;
        let shipped = if self.fresh { Tables::default() } else { Tables::shipped(gpu) };
        let log = Log::create(self.log.as_deref(), store.is_resumed())?;
        Sweep::new(queue, shipped, store, log, deadline)?.run(&request)
    }
}
