//! `magma-test` times the library's routines and checks their results. See `docs/tester.md`.

mod options;
mod report;
mod run;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;
use magma_tests::{case::Case, suite};

use crate::options::{Call, Command, Options};

fn main() -> ExitCode {
    match test(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("magma-test: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn test(options: &Options) -> Result<()> {
    let plain = options.command.is_none() || options.call == Call::default();
    ensure!(plain, "a subcommand has rows of its own: narrow them with its filter");
    let (settings, queue) = (&options.settings, options.settings.queue()?);
    match &options.command {
        Some(Command::Grid { filter }) => run::all(&queue, settings, &filtered(suite::grid(), filter)?, settings.peer),
        Some(Command::Workloads { filter }) => {
            run::all(&queue, settings, &filtered(suite::workloads(), filter)?, queue.device().gpu().is_some())
        }
        None => run::all(&queue, settings, &options.call.cases(&queue)?, settings.peer),
    }
}

fn filtered(mut cases: Vec<Case>, filter: &Option<String>) -> Result<Vec<Case>> {
    let filter = filter.as_deref().unwrap_or_default();
    cases.retain(|case| case.to_string().contains(filter));
    ensure!(!cases.is_empty(), "no row contains `{filter}`: rows read like `getrf_batched,d,32,32,65536`");
    Ok(cases)
}
