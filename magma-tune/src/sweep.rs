//! Tunes problems in order, each under the winners before it, and saves the table as it grows.

use std::{collections::BTreeMap, fs, io::Write, os::unix::fs::PermissionsExt, path::Path, time::Instant};

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use magma_core::{
    Queue,
    plan::{Plan, Problem, Routine, Table},
};
use magma_tests::{
    bench::{self, Pool, Timer},
    case::Case,
    terminal::progress_bar,
};

use crate::{
    contest::{Contest, Winner},
    log::{Event, Log},
};

pub struct Sweep<'a> {
    pub queue: Queue,
    pub table: Table,
    pub output: &'a Path,
    pub log: Log,
    pub deadline: Option<Instant>,
}

impl Sweep<'_> {
    /// An error if some problem was left without a working plan.
    pub fn run(mut self, problems: &[Problem]) -> Result<()> {
        self.save()?;
        let (start, timer) = (Instant::now(), Timer::new(&self.queue)?);
        self.compile(problems, &progress_bar("compiling", 0))?;
        println!("compiled in {:.1} s", start.elapsed().as_secs_f64());

        let (start, progress) = (Instant::now(), progress_bar("timing", problems.len()));
        let (mut gains, mut tuned, mut lost) = (BTreeMap::<Routine, Vec<f64>>::new(), 0, 0);
        for problem in progress.wrap_iter(problems.iter()) {
            if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                break;
            }
            let Some(Winner { plan, gain }) = self.tune(problem, &timer).with_context(|| format!("{problem:?}"))?
            else {
                lost += 1;
                continue;
            };
            self.table.insert(problem, plan);
            self.save()?;
            gains.entry(problem.routine).or_default().extend(gain);
            tuned += 1;
        }
        progress.finish_and_clear();

        let (all, seconds) = (problems.len(), start.elapsed().as_secs_f64());
        println!("tuned {tuned} of {all} problems in {seconds:.1} s, into {}", self.output.display());
        self.summarise(&gains);
        ensure!(lost == 0, "{lost} problems have no plan that passed");
        Ok(())
    }

    /// The queue under the winners so far.
    fn queue(&self) -> Queue {
        self.queue.with_table(self.table.clone())
    }

    fn candidates(&self, problem: &Problem) -> Vec<Plan> {
        Plan::candidates(problem, self.queue.device().gpu())
    }

    fn compile(&self, problems: &[Problem], progress: &ProgressBar) -> Result<()> {
        let (queue, mut jobs) = (self.queue(), Vec::new());
        for problem in problems {
            if let plans @ [_, _, ..] = &self.candidates(problem)[..] {
                jobs.extend(plans.iter().map(|&plan| (queue.with_plan(problem.routine, plan), Case::from(*problem))));
            }
        }
        bench::compile_all(&jobs, progress, self.deadline)
    }

    fn tune(&mut self, problem: &Problem, timer: &Timer) -> Result<Option<Winner>> {
        let (queue, candidates) = (self.queue(), self.candidates(problem));
        if let [plan] = candidates[..] {
            self.log.record(problem, plan, Event::Won(None))?;
            return Ok(Some(Winner { plan, gain: None }));
        }
        // Earlier winners may have changed the steps of composed plans.
        if !candidates.iter().all(Plan::is_leaf) {
            self.compile(&[*problem], &ProgressBar::hidden())?;
        }
        let mut set_up_failed = |error| self.log.record(problem, candidates[0], Event::Failed(&error)).map(|()| None);
        let case = Case::from(*problem);
        let pool = match Pool::random(&queue, &case) {
            Ok(pool) => pool,
            Err(error) => return set_up_failed(error),
        };
        match bench::new(&queue, &case, &pool) {
            Ok(mut bench) => {
                Contest { queue: &queue, problem, bench: &mut *bench, timer, log: &mut self.log }.run(&candidates)
            }
            Err(error) => set_up_failed(error),
        }
    }

    /// Replaces the file in one step, so that a run killed at any moment leaves a whole table.
    fn save(&self) -> Result<()> {
        let write = || {
            let path = std::path::absolute(self.output)?;
            let mut builder = tempfile::Builder::new();
            // A temporary file would be private, whereas a table is for anyone that the umask allows.
            builder.permissions(fs::Permissions::from_mode(0o666));
            let mut file = builder.tempfile_in(path.parent().context("it is not a file")?)?;
            file.write_all(self.table.to_toml().as_bytes())?;
            anyhow::Ok(file.persist(path)?)
        };
        write().map(drop).with_context(|| format!("cannot write {}", self.output.display()))
    }

    fn summarise(&self, gains: &BTreeMap<Routine, Vec<f64>>) {
        const FAILURES_SHOWN: usize = 20;
        for (routine, gains) in gains.iter().filter(|(_, gains)| !gains.is_empty()) {
            let mean = (gains.iter().map(|gain| gain.ln()).sum::<f64>() / gains.len() as f64).exp();
            let (most, count) = (gains.iter().copied().fold(0.0, f64::max), gains.len());
            println!("{routine:8} {mean:.2} times as fast as the heuristic over {count} problems, at most {most:.2}");
        }
        println!("{} candidates failed", self.log.failures.len());
        self.log.failures.iter().take(FAILURES_SHOWN).for_each(|failure| println!("  {failure}"));
    }
}
