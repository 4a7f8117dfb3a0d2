//! The command line.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, Parser, Subcommand};
use itertools::iproduct;
use magma_core::{
    Precision, Queue, Transpose,
    plan::{Plan, Problem, Routine, Table},
};
use magma_tests::{
    case::{Case, Interface, Storage, parse_routine},
    file::MatrixFile,
    suite::grid_batch,
    terminal::{Precisions, open_device, read_table},
};
use serde::Deserialize;

/// Times MAGMA's routines and checks their residuals. Exits with 1 if a row fails.
#[derive(Parser)]
#[command(name = "magma-test", version, subcommand_negates_reqs = true, arg_required_else_help = true)]
pub struct Options {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub call: Call,
    #[command(flatten)]
    pub settings: Settings,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the benchmark grid
    Grid {
        /// Only the rows whose `op,prec,m,n,batch` contains this
        filter: Option<String>,
    },
    /// Run sizes from applications, small batches and awkward sizes, beside the peer
    Workloads {
        /// Only the rows whose `op,prec,m,n,batch` contains this
        filter: Option<String>,
    },
    /// Measure compile times, load times from the kernel cache, and host time per call
    Latency {
        /// Only the rows whose `op,prec,m,n,batch` contains this
        filter: Option<String>,
    },
}

/// The rows of a run without a subcommand: every combination of the lists.
#[derive(Args, Default, PartialEq)]
pub struct Call {
    /// getrf_batched, getrs_batched, gesv_batched, getri_batched or inverse_batched; a list is allowed
    #[arg(required = true, num_args = 1, value_name = "ROUTINE", value_delimiter = ',', value_parser = parse_routine)]
    routines: Vec<Routine>,
    /// Precisions, such as sdcz [default: d, or the file's]
    #[arg(short, long)]
    precision: Option<Precisions>,
    /// Columns of A [default: 8,32,128]
    #[arg(short, value_delimiter = ',')]
    n: Vec<usize>,
    /// Rows of A, for getrf [default: n]
    #[arg(short, value_delimiter = ',')]
    m: Vec<usize>,
    /// Matrices in the batch [default: the grid's count on a GPU, at most 100 on the host, or the file's]
    #[arg(long, value_delimiter = ',')]
    batch: Vec<usize>,
    /// Right-hand sides per matrix [default: 1]
    #[arg(long, value_delimiter = ',')]
    rhs: Vec<usize>,
    /// The system that getrs solves: n, t or c [default: n]
    #[arg(long, value_parser = parse_transpose)]
    transpose: Option<Transpose>,
    /// How the operands lie in memory [default: column]
    #[arg(long, value_delimiter = ',')]
    layout: Vec<Storage>,
    /// Which layer of the library is called [default: in-place]
    #[arg(long, value_delimiter = ',')]
    interface: Vec<Interface>,
    /// Have the inverse give the determinants too
    #[arg(long)]
    logdet: bool,
    /// Take A from a Matrix Market or .npy file; a 3-D array is a batch
    #[arg(long, value_name = "FILE", conflicts_with_all = ["m", "n"])]
    pub matrix: Option<PathBuf>,
}

/// Where and how the rows run.
#[derive(Args)]
pub struct Settings {
    /// host or cuda:N [default: the first GPU, or else the host]
    #[arg(long, global = true)]
    device: Option<String>,
    /// Time cuBLAS on the same data
    #[arg(long, global = true)]
    pub peer: bool,
    /// Also write the rows to this file
    #[arg(long, global = true, value_name = "FILE")]
    pub csv: Option<PathBuf>,
    /// Run with this plan, a TOML inline table such as '{ kind = "unblocked" }'
    #[arg(long, global = true, value_parser = parse_plan)]
    pub plan: Option<Plan>,
    /// Use no tuning table
    #[arg(long, global = true, conflicts_with = "table")]
    heuristic: bool,
    /// Use this tuning table in place of the shipped one
    #[arg(long, global = true, value_name = "FILE")]
    table: Option<PathBuf>,
}

fn parse_transpose(letter: &str) -> Result<Transpose, &'static str> {
    match letter {
        "n" | "N" => Ok(Transpose::No),
        "t" | "T" => Ok(Transpose::Yes),
        "c" | "C" => Ok(Transpose::Conjugate),
        _ => Err("it must be n, t or c"),
    }
}

fn parse_plan(text: &str) -> Result<Plan, toml::de::Error> {
    Plan::deserialize(toml::de::ValueDeserializer::parse(text.trim())?)
}

impl Settings {
    /// A queue on the chosen device, with the chosen table.
    pub fn queue(&self) -> Result<Queue> {
        let queue = open_device(self.device.as_deref())?.queue()?;
        let empty = queue.device().gpu().filter(|_| self.heuristic).map(Table::new);
        let table = self.table.as_deref().map(read_table).transpose()?.or(empty);
        Ok(table.map_or_else(|| queue.clone(), |table| queue.with_table(table)))
    }
}

fn or_else<T: Clone>(list: &[T], default: &[T]) -> Vec<T> {
    if list.is_empty() { default } else { list }.to_vec()
}

impl Call {
    pub fn precisions(&self, file: Option<&MatrixFile>) -> Vec<Precision> {
        let default = file.map_or(Precision::D, |file| file.precision);
        self.precision.clone().map_or(vec![default], |precisions| precisions.0)
    }

    /// As (m, n, batch).
    fn shapes(&self, queue: &Queue, file: Option<&MatrixFile>) -> Vec<(usize, usize, usize)> {
        let batches = |m, n, default| or_else(&self.batch, &[default]).into_iter().map(move |batch| (m, n, batch));
        if let Some(MatrixFile { layout, .. }) = file {
            return batches(layout.rows, layout.columns, layout.count).collect();
        }
        let most = if queue.device().gpu().is_some() { usize::MAX } else { 100 };
        let mut shapes = Vec::new();
        for n in or_else(&self.n, &[8, 32, 128]) {
            for m in or_else(&self.m, &[n]) {
                shapes.extend(batches(m, n, grid_batch(m.max(n)).min(most)));
            }
        }
        shapes
    }

    pub fn cases(&self, queue: &Queue, file: Option<&MatrixFile>) -> Result<Vec<Case>> {
        self.check_options_apply()?;
        let (precisions, shapes) = (self.precisions(file), self.shapes(queue, file));
        let mut cases = Vec::new();
        for &routine in &self.routines {
            let columns = if routine.has_rhs() { or_else(&self.rhs, &[1]) } else { vec![0] };
            let (storages, interfaces) =
                (or_else(&self.layout, &[Storage::Column]), or_else(&self.interface, &[Interface::InPlace]));
            let transpose = self.transpose.filter(|_| routine == Routine::Getrs).unwrap_or(Transpose::No);
            let logdet = self.logdet && routine == Routine::Inverse;
            for (&precision, &(m, n, batch), rhs, storage, &interface) in
                iproduct!(&precisions, &shapes, columns, storages, &interfaces)
            {
                ensure!(m == n || routine == Routine::Getrf, "A is {m} × {n}, but {routine} needs it square");
                let problem = Problem { routine, precision, m, n, rhs, batch };
                cases.push(Case { problem, transpose, storage, interface, logdet });
            }
        }
        Ok(cases)
    }

    fn check_options_apply(&self) -> Result<()> {
        let has = |routine| self.routines.contains(&routine);
        ensure!(self.rhs.is_empty() || has(Routine::Getrs) || has(Routine::Gesv), "--rhs is for getrs and gesv");
        ensure!(self.transpose.is_none() || has(Routine::Getrs), "--transpose is for getrs");
        ensure!(!self.logdet || has(Routine::Inverse), "--logdet is for the inverse");
        Ok(())
    }
}
