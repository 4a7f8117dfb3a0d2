//! The record of every measurement.

use std::{fs::File, path::Path};

use anyhow::{Context, Result};
use magma_core::plan::{Plan, Problem};

/// What happened to a candidate.
#[derive(Clone, Copy)]
pub enum Event<'a> {
    /// Its time in the first round.
    Timed(f64),
    /// Its time beside the other finalists.
    Retimed(f64),
    /// It passed its check.
    Won(f64),
    /// The time under the tables that the run began with, and beside it the winner's.
    Before(f64),
    After(f64),
    Failed(&'a anyhow::Error),
}

/// A CSV file, if one was asked for, that is complete after every line.
pub struct Log {
    csv: Option<csv::Writer<File>>,
    pub failures: Vec<String>,
}

impl Log {
    /// A run that `is_resumed` adds to the file.
    pub fn create(path: Option<&Path>, is_resumed: bool) -> Result<Self> {
        let create = |path: &Path| {
            let file = File::options().create(true).write(true).append(is_resumed).truncate(!is_resumed).open(path);
            let mut csv = csv::WriterBuilder::new()
                .has_headers(false)
                .from_writer(file.with_context(|| format!("cannot write {}", path.display()))?);
            if csv.get_ref().metadata()?.len() == 0 {
                csv.write_record(["routine", "prec", "m", "n", "rhs", "batch", "event", "ms", "plan", "failure"])?;
            }
            anyhow::Ok(csv)
        };
        Ok(Self { csv: path.map(create).transpose()?, failures: Vec::new() })
    }

    pub fn record(&mut self, problem: &Problem, plan: Plan, event: Event) -> Result<()> {
        let Problem { routine, precision, m, n, rhs, batch } = *problem;
        let (name, ms, failure) = match event {
            Event::Timed(ms) => ("timed", Some(ms), None),
            Event::Retimed(ms) => ("retimed", Some(ms), None),
            Event::Won(ms) => ("won", Some(ms), None),
            Event::Before(ms) => ("before", Some(ms), None),
            Event::After(ms) => ("after", Some(ms), None),
            Event::Failed(error) => ("failed", None, Some(format!("{error:#}"))),
        };
        if let Some(failure) = &failure {
            let cause = failure.lines().next().unwrap_or_default();
            self.failures.push(format!("{problem}, {plan}: {cause}"));
        }
        if let Some(csv) = &mut self.csv {
            let ms = ms.map(|ms| format!("{ms:.5}"));
            csv.serialize((routine, precision, m, n, rhs, batch, name, ms, plan.to_string(), failure))?;
            csv.flush()?;
        }
        Ok(())
    }
}
