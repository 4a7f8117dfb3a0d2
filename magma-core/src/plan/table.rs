//! Measured plans, as TOML. `docs/tuning.md` describes the format.

use std::{collections::BTreeMap, fmt, fs, path::Path};

use serde::{Deserialize, Deserializer, Serialize, de};

use super::{Plan, Problem, Routine};
use crate::{Error, Gpu, Precision, Result};

/// The fastest plans that were measured on one GPU.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    format: Format,
    /// The GPU's name.
    pub gpu: String,
    /// Its compute capability.
    pub capability: (u32, u32),
    /// The driver and the libraries that it was last tuned with. No plan depends on them.
    #[serde(default)]
    pub versions: BTreeMap<String, String>,
    #[serde(default)]
    plans: BTreeMap<Routine, BTreeMap<Precision, Entries>>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "u32")]
struct Format;

impl TryFrom<u32> for Format {
    type Error = String;

    fn try_from(found: u32) -> Result<Self, String> {
        let known = Table::FORMAT;
        (found == known).then_some(Self).ok_or_else(|| format!("`format` is {found}, but this version reads {known}"))
    }
}

/// A shape that was timed, and the plan that won. The fields are those of [`Problem`].
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry<P = Plan> {
    pub m: usize,
    pub n: usize,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub rhs: usize,
    pub batch: usize,
    pub plan: P,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Entry {
    /// The entry that gives `plan` to `problem`.
    pub fn new(&Problem { m, n, rhs, batch, .. }: &Problem, plan: Plan) -> Self {
        Self { m, n, rhs, batch, plan }
    }

    /// The problem that was timed, for an entry of this routine and precision.
    pub fn problem(&self, routine: Routine, precision: Precision) -> Problem {
        let &Self { m, n, rhs, batch, .. } = self;
        Problem { routine, precision, m, n, rhs, batch }
    }

    /// What entries are sorted by.
    pub fn key(&self) -> [usize; 4] {
        [self.m, self.n, self.rhs, self.batch]
    }
}

/// As in a table.
impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&inline(self))
    }
}

/// Sorted, with one entry for a shape: of several in a file, the last.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Vec<Entry<Written>>")]
struct Entries(Vec<Entry>);

impl Entries {
    fn insert(&mut self, entry: Entry) {
        match self.0.binary_search_by_key(&entry.key(), Entry::key) {
            Ok(place) => self.0[place] = entry,
            Err(place) => self.0.insert(place, entry),
        }
    }
}

impl From<Vec<Entry<Written>>> for Entries {
    fn from(written: Vec<Entry<Written>>) -> Self {
        let mut entries = Self::default();
        for Entry { m, n, rhs, batch, plan } in written {
            if let Written(Some(plan)) = plan {
                entries.insert(Entry { m, n, rhs, batch, plan });
            }
        }
        entries
    }
}

/// A plan, or nothing for one with a number that its field cannot hold. Like any other plan that fits no GPU, that is
/// passed over and is no error.
struct Written(Option<Plan>);

impl<'de> Deserialize<'de> for Written {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        fn with_small_numbers(value: toml::Value) -> toml::Value {
            match value {
                toml::Value::Integer(_) => 1.into(),
                toml::Value::Table(fields) => toml::Value::Table(
                    fields.into_iter().map(|(name, value)| (name, with_small_numbers(value))).collect(),
                ),
                other => other,
            }
        }
        let value = toml::Value::deserialize(deserializer)?;
        let plan = Plan::deserialize(value.clone()).map(Some);
        let plan = plan.or_else(|_| Plan::deserialize(with_small_numbers(value)).map(|_| None));
        plan.map(Self).map_err(|error| de::Error::custom(error.message()))
    }
}

impl Table {
    /// The version of the format.
    pub const FORMAT: u32 = 1;

    /// A table without entries.
    pub fn new(gpu: &Gpu) -> Self {
        let (versions, plans) = Default::default();
        Self { format: Format, gpu: gpu.name.clone(), capability: gpu.capability, versions, plans }
    }

    /// Reads a table from its text.
    ///
    /// # Errors
    /// [`Error::Table`], with the line and the cause.
    pub fn parse(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            #[serde(rename = "format")]
            _format: Format,
        }
        // Whatever else is wrong with a table of another format, that is the cause.
        let cause = |error| toml::from_str::<Versioned>(text).err().unwrap_or(error);
        toml::from_str(text).map_err(|error| Error::Table(cause(error).to_string().trim_end().into()))
    }

    /// Reads a file in UTF-8, or in UTF-16 with a byte order mark.
    ///
    /// # Errors
    /// [`Error::Table`], with the file, the line and the cause.
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self::read_with_text(path)?.0)
    }

    /// [`read`](Self::read), and the file's text.
    pub fn read_with_text(path: &Path) -> Result<(Self, String)> {
        let failure = |cause: &dyn fmt::Display| {
            Error::Table(format!("cannot read the tuning table {}: {cause}", path.display()))
        };
        let bytes = fs::read(path).map_err(|error| failure(&error))?;
        let text = encoding_rs::UTF_8.decode(&bytes).0.into_owned();
        Ok((Self::parse(&text).map_err(|error| failure(&error))?, text))
    }

    /// Whether it was measured on a GPU of this name.
    pub fn is_for(&self, gpu: &Gpu) -> bool {
        self.gpu.trim().eq_ignore_ascii_case(gpu.name.trim())
    }

    /// The entries of one routine and precision, by size.
    pub fn entries(&self, routine: Routine, precision: Precision) -> &[Entry] {
        self.plans.get(&routine).and_then(|precisions| precisions.get(&precision)).map_or(&[], |entries| &entries.0)
    }

    /// Records the plan for `problem`, in place of an earlier one.
    pub fn insert(&mut self, problem: &Problem, plan: Plan) {
        let entries = self.plans.entry(problem.routine).or_default().entry(problem.precision).or_default();
        entries.insert(Entry::new(problem, plan));
    }
}

/// `value` as TOML on one line.
pub(super) fn inline(value: &impl Serialize) -> String {
    let mut text = String::new();
    value.serialize(toml::ser::ValueSerializer::new(&mut text)).expect("counts and plans are all TOML");
    text
}
