//! Measured plans, as TOML.

use std::{
    collections::BTreeMap,
    fmt::Write,
    sync::{Arc, LazyLock},
};

use serde::{Deserialize, Serialize};

use super::{Plan, Problem, Routine};
use crate::{Error, Gpu, Precision, Result};

static SHIPPED: LazyLock<Vec<Arc<Table>>> = LazyLock::new(|| {
    let texts = [include_str!("../../../tuning/h100.toml")];
    texts.map(|text| Arc::new(Table::parse(text).expect("a test reads the shipped tables"))).into()
});

/// The fastest plans that were measured on one GPU.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    format: u32,
    /// The GPU's name.
    pub gpu: String,
    /// Its compute capability.
    pub capability: (u32, u32),
    /// Each list is sorted.
    #[serde(default)]
    plans: BTreeMap<Routine, BTreeMap<Precision, Vec<Entry>>>,
}

/// A shape that was timed, and the plan that won. The fields are those of [`Problem`].
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub m: usize,
    pub n: usize,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub rhs: usize,
    pub batch: usize,
    pub plan: Plan,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Entry {
    fn key(&self) -> [usize; 4] {
        [self.m, self.n, self.rhs, self.batch]
    }
}

impl Table {
    /// The version of the format.
    pub const FORMAT: u32 = 1;

    /// A table without entries, under which every plan is the heuristic's.
    pub fn new(gpu: &Gpu) -> Self {
        Self { format: Self::FORMAT, gpu: gpu.name.clone(), capability: gpu.capability, plans: BTreeMap::new() }
    }

    /// The table built into the library for this GPU, or else for its architecture.
    pub fn shipped(gpu: &Gpu) -> Option<Arc<Self>> {
        let same_architecture = SHIPPED.iter().filter(|table| table.capability == gpu.capability);
        same_architecture.max_by_key(|table| table.gpu == gpu.name).cloned()
    }

    /// Reads what [`to_toml`](Self::to_toml) wrote.
    pub fn parse(text: &str) -> Result<Self> {
        let mut table: Self = toml::from_str(text).map_err(|error| Error::Table(error.to_string()))?;
        if table.format != Self::FORMAT {
            let (found, known) = (table.format, Self::FORMAT);
            return Err(Error::Table(format!("`format` is {found}, but this version reads {known}")));
        }
        table.plans.values_mut().flat_map(BTreeMap::values_mut).for_each(|entries| entries.sort_by_key(Entry::key));
        Ok(table)
    }

    /// The table as text, an entry to a line.
    pub fn to_toml(&self) -> String {
        let (gpu, capability) = (inline(&self.gpu), inline(&self.capability));
        let mut text = format!("format = {}\ngpu = {gpu}\ncapability = {capability}\n", self.format);
        for (routine, precisions) in &self.plans {
            let _ = writeln!(text, "\n[plans.{routine}]");
            for (precision, entries) in precisions {
                let lines: String = entries.iter().map(|entry| format!("  {},\n", inline(entry))).collect();
                let _ = writeln!(text, "{precision} = [\n{lines}]");
            }
        }
        text
    }

    /// The entries of one routine and precision, by size.
    pub fn entries(&self, routine: Routine, precision: Precision) -> &[Entry] {
        self.plans.get(&routine).and_then(|precisions| precisions.get(&precision)).map_or(&[], Vec::as_slice)
    }

    /// Records the plan for `problem`, in place of an earlier one.
    pub fn insert(&mut self, problem: &Problem, plan: Plan) {
        let &Problem { routine, precision, m, n, rhs, batch } = problem;
        let entry = Entry { m, n, rhs, batch, plan };
        let entries = self.plans.entry(routine).or_default().entry(precision).or_default();
        match entries.binary_search_by_key(&entry.key(), Entry::key) {
            Ok(place) => entries[place] = entry,
            Err(place) => entries.insert(place, entry),
        }
    }

    /// The `usable` plan of the entry most like `problem`, among those with up to twice its rows. A kernel that holds
    /// some rows also holds fewer, whereas an entry for fewer rows says little.
    pub(super) fn nearest(&self, problem: &Problem, usable: impl Fn(&Plan) -> bool) -> Option<Plan> {
        let entries = self.entries(problem.routine, problem.precision);
        let entries = &entries[entries.partition_point(|entry| entry.m < problem.m)..];
        let ratio = |a: usize, b: usize| a.max(b).max(1) as f32 / a.min(b).max(1) as f32;
        let (mut best, mut least) = (None, f32::INFINITY);
        for entry in entries.iter().take_while(|entry| entry.m / 2 <= problem.m) {
            // A weighted sum of log-distances. Plans change quickly with the rows, and slowly with the batch.
            let distance = ratio(entry.m, problem.m).powi(8)
                * ratio(entry.n, problem.n).powi(2)
                * ratio(entry.rhs, problem.rhs)
                * ratio(entry.batch, problem.batch).sqrt().sqrt();
            if distance < least && usable(&entry.plan) {
                (best, least) = (Some(entry.plan), distance);
            }
        }
        best
    }
}

/// `value` as TOML on one line.
pub(super) fn inline(value: &impl Serialize) -> String {
    let mut text = String::new();
    value.serialize(toml::ser::ValueSerializer::new(&mut text)).expect("strings, counts and plans are all TOML");
    text
}
