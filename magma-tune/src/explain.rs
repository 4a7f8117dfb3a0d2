//! `magma-tune explain`.

use std::{
    io::{Write, stdout},
    num::NonZeroUsize,
};

use anyhow::{Context, Result};
use clap::Args;
use itertools::Itertools;
use magma_core::{
    Device, Gpu, Precision,
    plan::{Choice, Origin, Planner, Problem, Routine, Tables},
};
use magma_tests::case::parse_routine;

use crate::selection::{Size, parse_side};

/// The compute capabilities of GPUs that are often asked about, by a word of their names.
const MODELS: [((u32, u32), &[&str]); 8] = [
    ((7, 0), &["V100"]),
    ((7, 5), &["T4", "2060", "2070", "2080"]),
    ((8, 0), &["A100", "A800", "A30"]),
    ((8, 6), &["A10", "A10G", "A40", "3060", "3070", "3080", "3090"]),
    ((8, 9), &["L4", "L40", "L40S", "4060", "4070", "4080", "4090"]),
    ((9, 0), &["H100", "H200", "H800", "H20", "GH200"]),
    ((10, 0), &["B200", "GB200"]),
    ((12, 0), &["5060", "5070", "5080", "5090"]),
];

#[derive(Args)]
pub struct Explain {
    #[arg(value_parser = parse_routine)]
    routine: Routine,
    /// s, d, c or z
    #[arg(short, long, default_value = "d")]
    precision: Precision,
    /// An order, or ROWSxCOLUMNS
    #[arg(short = 'n', long)]
    size: Size,
    /// Right-hand sides, or the depth of a product
    #[arg(long, value_parser = parse_side)]
    rhs: Option<usize>,
    /// The number of matrices [default: enough to fill a GPU]
    #[arg(long)]
    batch: Option<NonZeroUsize>,
    /// A GPU that need not be there: part of a table's name for it, a model such as A100, or an architecture such as
    /// sm_89 [default: the GPU at hand]
    #[arg(long, value_name = "NAME")]
    gpu: Option<String>,
    /// The CUDA ordinal of the GPU at hand
    #[arg(long, default_value_t = 0, value_name = "N", conflicts_with = "gpu")]
    device: usize,
}

impl Explain {
    pub fn run(&self) -> Result<()> {
        let usual = self.size.problem(self.routine, self.precision);
        anyhow::ensure!(self.rhs.is_none() || self.routine.has_rhs(), "{} takes no --rhs", self.routine);
        let problem =
            Problem { rhs: self.rhs.unwrap_or(usual.rhs), batch: self.batch.map_or(usual.batch, Into::into), ..usual };
        let gpu = match &self.gpu {
            Some(name) => named(name)?,
            None => {
                let device = Device::cuda(self.device).context("explain needs a GPU, or the name of one in --gpu")?;
                device.gpu().expect("a CUDA device is a GPU").clone()
            }
        };
        let (file, own) = Tables::of_user(&gpu)?.unzip();
        let planner = Planner::new(Some(gpu.clone()), own.into_iter().fold(Tables::shipped(&gpu), Tables::with_user));
        let (steps, file) = (planner.steps(&problem)?, file.unwrap_or_default());

        let (mut out, (major, minor)) = (stdout(), gpu.capability);
        writeln!(out, "{problem}, on {} (compute capability {major}.{minor})", gpu.name)?;
        let print = |indent: &str, problem: Problem, choice: Choice| {
            let table = match choice.origin {
                Origin::Caller => "the caller".into(),
                Origin::User => format!("your table {}", file.display()),
                Origin::Shipped => "the shipped table for this GPU".into(),
                Origin::Architecture => "the shipped table for this architecture".into(),
                Origin::Heuristic => "the heuristic".into(),
            };
            let Problem { routine, precision, .. } = problem.tuned_as();
            let timed = choice.entry.map(|entry| format!(", timed for {}", entry.problem(routine, precision)));
            writeln!(stdout(), "{indent}plan: {}\n{indent}from: {table}{}", choice.plan, timed.unwrap_or_default())
        };
        print("", problem, planner.choose(&problem))?;
        let likeness = |(step, choice): &(Problem, Choice)| (step.routine, choice.plan, choice.origin);
        let counts = steps.iter().counts_by(likeness);
        for step in steps.iter().unique_by(|step| likeness(step)) {
            let more = Some(counts[&likeness(step)] - 1).filter(|&more| more > 0);
            writeln!(out, "step: {}{}", step.0, more.map(|more| format!(", and {more} more")).unwrap_or_default())?;
            print("  ", step.0, step.1)?;
        }
        Ok(())
    }
}

/// The GPU of a table with that name, or with all its words, or else a known model or architecture.
fn named(name: &str) -> Result<Gpu> {
    let words =
        |name: &str| name.split([' ', '-']).filter(|word| !word.is_empty()).map(str::to_uppercase).collect_vec();
    let (own, wanted) = (Tables::in_folder()?, words(name));
    let tables = own.iter().map(|(_, table)| table).chain(Tables::all_shipped()).collect_vec();
    let same = tables.iter().find(|table| words(&table.gpu) == wanted);
    let longer = tables.iter().find(|table| wanted.iter().all(|word| words(&table.gpu).contains(word)));
    if let Some(table) = same.or(longer).filter(|_| !wanted.is_empty()) {
        return Ok(Gpu::described(&table.gpu, table.capability));
    }
    let architecture = name.strip_prefix("sm_").and_then(|number| number.parse::<u32>().ok());
    let model = MODELS.iter().find(|(_, models)| wanted.iter().any(|word| models.contains(&word.as_str())));
    let capability = architecture.map(|number| (number / 10, number % 10)).or(model.map(|(capability, _)| *capability));
    let known = tables.iter().map(|table| &table.gpu).unique().join(", ");
    let remedy = || format!("`{name}` is no GPU that is known: give its architecture, like sm_89, or one of {known}");
    Ok(Gpu::described(name, capability.with_context(remedy)?))
}
