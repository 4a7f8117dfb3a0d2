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
    /// It passed its check and went into the table. A sole candidate has no time.
    Won(Option<f64>),
    Failed(&'a anyhow::Error),
}

/// A CSV file, if one was asked for, that is complete after every line.
pub struct Log {
    csv: Option<csv::Writer<File>>,
    pub failures: Vec<String>,
}

impl Log {
    pub fn create(path: Option<&Path>) -> Result<Self> {
        let create = |path: &Path| {
            let mut csv = csv::Writer::from_path(path).with_context(|| format!("cannot write {}", path.display()))?;
            csv.write_record(["routine", "prec", "m", "n", "rhs", "batch", "event", "ms", "plan", "failure"])?;
            anyhow::Ok(csv)
        };
        Ok(Self { csv: path.map(create).transpose()?, failures: Vec::new() })
    }

    pub fn record(&mut self, problem: &Problem, plan: Plan, event: Event) -> Result<()> {
        let Problem { routine, precision, m, n, rhs, batch } = *problem;
        let (name, ms, failure) = match event {
            Event::Timed(ms) => ("timed", Some(ms), None),
            Event::Retimed(ms) => ("retimed", Some(ms), None),
            Event::Won(ms) => ("won", ms, None),
            Event::Failed(error) => ("failed", None, Some(format!("{error:#}"))),
        };
        if let Some(failure) = &failure {
            let cause = failure.lines().next().unwrap_or_default();
            self.failures.push(format!("{precision}{routine} {m} × {n}, rhs {rhs}, batch {batch}, {plan}: {cause}"));
        }
        if let Some(csv) = &mut self.csv {
            let ms = ms.map(|ms| format!("{ms:.5}"));
            csv.serialize((routine, precision, m, n, rhs, batch, name, ms, plan.to_string(), failure))?;
            csv.flush()?;
        }
        Ok(())
    }
}
