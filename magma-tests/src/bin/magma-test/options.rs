//! The command line.

use std::path::PathBuf;

use anyhow::Result;
use bytesize::ByteSize;
use clap::{Args, Parser, Subcommand};
use magma_core::{
    Queue,
    plan::{Plan, Table, Tables},
};
use magma_tests::terminal::open_device;
use serde::Deserialize;

use crate::call::Call;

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
    Grid(Filter),
    /// Run sizes from applications, small batches, awkward sizes and large matrices, beside the peer
    Workloads(Filter),
    /// Measure compile times, load times from the kernel cache, and host time per call
    Latency(Filter),
}

#[derive(Args)]
pub struct Filter {
    /// Only the rows whose `group/op,prec,m,n,batch variant` contains one of these
    #[arg(value_name = "FILTER")]
    pub texts: Vec<String>,
}

/// Where and how the rows run.
#[derive(Args)]
pub struct Settings {
    /// host or cuda:N [default: the first GPU, or else the host]
    #[arg(long, global = true)]
    device: Option<String>,
    /// The lanes of the distributed and host interfaces: CUDA ordinals, which may repeat, or `host` for each
    #[arg(long, global = true, value_delimiter = ',', conflicts_with = "device", value_name = "0,1")]
    devices: Vec<String>,
    /// What a call on host memory may take of each device's, such as 8GiB
    #[arg(long, global = true, value_name = "BYTES")]
    memory: Option<ByteSize>,
    /// Time cuBLAS or cuSOLVER on the same data
    #[arg(long, global = true)]
    pub peer: bool,
    /// Also write the rows to this file
    #[arg(long, global = true, value_name = "FILE")]
    pub csv: Option<PathBuf>,
    /// Write a timeline of one more call of each row to this file, for Perfetto
    #[arg(long, global = true, value_name = "FILE")]
    pub trace: Option<PathBuf>,
    /// Run with this plan, a TOML inline table such as '{ kind = "unblocked" }'
    #[arg(long, global = true, value_parser = parse_plan)]
    pub plan: Option<Plan>,
    /// Use no tuning table
    #[arg(long, global = true, conflicts_with = "table")]
    heuristic: bool,
    /// Use this tuning table alone
    #[arg(long, global = true, value_name = "FILE")]
    table: Option<PathBuf>,
}

fn parse_plan(text: &str) -> Result<Plan, toml::de::Error> {
    Plan::deserialize(toml::de::ValueDeserializer::parse(text.trim())?)
}

impl Settings {
    /// A queue on the chosen device, with the chosen table.
    pub fn queue(&self) -> Result<Queue> {
        let lane = |name: Option<&str>| anyhow::Ok(open_device(name)?.queue()?);
        let lanes = self.devices.iter().map(|name| lane(Some(name))).collect::<Result<Vec<_>>>()?;
        let mut queue = match lanes.split_first() {
            Some((first, others)) => first.with_lanes(others)?,
            None => lane(self.device.as_deref())?,
        };
        if let Some(memory) = self.memory {
            queue = queue.with_memory(memory.as_u64().try_into()?);
        }
        Ok(match &self.table {
            Some(path) => queue.with_tables(Tables::default().with_user(Table::read(path)?)),
            None if self.heuristic => queue.with_tables(Tables::default()),
            None => queue,
        })
    }
}
