//! The tables that serve one GPU: where they are, and which of their entries a problem takes.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
};

use etcetera::BaseStrategy;

use super::{Entry, Origin, Plan, Problem, Table};
use crate::{Error, Gpu, Result};

/// A table that is built into the library. It is parsed once a GPU of its architecture needs it.
struct Shipped {
    capability: (u32, u32),
    table: LazyLock<Table>,
}

/// The first of an architecture also serves its other GPUs. The folder is a link, which `cargo package` follows.
static SHIPPED: [Shipped; 2] = [
    Shipped { capability: (9, 0), table: LazyLock::new(|| parsed(include_str!("../../tuning/h100.toml"))) },
    Shipped { capability: (9, 0), table: LazyLock::new(|| parsed(include_str!("../../tuning/h200.toml"))) },
];

fn parsed(text: &str) -> Table {
    Table::parse(text).expect("a test reads the shipped tables")
}

/// The tables of a [`Planner`](super::Planner). The default has none, so that every plan is the heuristic's.
#[derive(Clone, Debug, Default)]
pub struct Tables {
    user: Option<Arc<Table>>,
    shipped: Option<&'static Table>,
    architecture: Option<&'static Table>,
}

impl Tables {
    /// What a queue on `gpu` starts with: the user's table, and the shipped ones.
    ///
    /// # Errors
    /// Those of [`in_folder`](Self::in_folder).
    pub fn find(gpu: &Gpu) -> Result<Self> {
        let user = Self::of_user(gpu)?.map(|(_, table)| Arc::new(table));
        Ok(Self { user, ..Self::shipped(gpu) })
    }

    /// The tables built into the library for `gpu` and for its architecture.
    pub fn shipped(gpu: &Gpu) -> Self {
        let alike = SHIPPED.iter().filter(|shipped| shipped.capability == gpu.capability).map(|own| &*own.table);
        let architecture = alike.clone().next().filter(|first| !first.is_for(gpu));
        Self { user: None, shipped: alike.into_iter().find(|table| table.is_for(gpu)), architecture }
    }

    /// The same, with `table` as the user's.
    pub fn with_user(self, table: Table) -> Self {
        Self { user: Some(Arc::new(table)), ..self }
    }

    /// Every table that is built into the library.
    pub fn all_shipped() -> Vec<&'static Table> {
        SHIPPED.iter().map(|shipped| &*shipped.table).collect()
    }

    /// The folder of the user's tables: `MAGMA_TUNING`, or else `magma/tuning` in the platform's folder for
    /// configuration. A user without a home folder has none.
    pub fn folder() -> Option<PathBuf> {
        let chosen = env::var_os("MAGMA_TUNING").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        chosen.or_else(|| Some(etcetera::choose_base_strategy().ok()?.config_dir().join("magma").join("tuning")))
    }

    /// The user's tables for all GPUs, by the names of their files: every `*.toml` in the [folder](Self::folder).
    ///
    /// # Errors
    /// [`Error::Table`] if one of them is malformed or cannot be read. A folder that does not exist has no tables.
    pub fn in_folder() -> Result<Vec<(PathBuf, Table)>> {
        let Some(folder) = Self::folder() else { return Ok(Vec::new()) };
        let listing = fs::read_dir(&folder).and_then(|files| files.map(|file| Ok(file?.path())).collect());
        // A process that may not enter its home folder has asked for nothing there.
        let is_chosen = env::var_os("MAGMA_TUNING").is_some_and(|chosen| chosen == folder);
        let mut paths: Vec<_> = match listing {
            Ok(paths) => paths,
            Err(error) if error.kind() == io::ErrorKind::NotFound || !is_chosen => Vec::new(),
            Err(error) => {
                let folder = folder.display();
                return Err(Error::Table(format!(
                    "MAGMA_TUNING must be a folder, but {folder} cannot be listed: {error}"
                )));
            }
        };
        paths.retain(|path| is_table(path));
        paths.sort();
        paths.into_iter().map(|path| Table::read(&path).map(|table| (path, table))).collect()
    }

    /// The first of the user's tables that is for `gpu`, and its file.
    pub fn of_user(gpu: &Gpu) -> Result<Option<(PathBuf, Table)>> {
        Ok(Self::in_folder()?.into_iter().find(|(_, table)| table.is_for(gpu)))
    }

    /// The entry for `problem` on `gpu`, among those with a `usable` plan.
    pub(super) fn look_up(
        &self,
        problem: &Problem,
        gpu: Option<&Gpu>,
        usable: impl Fn(&Plan) -> bool,
    ) -> Option<(Entry, Origin)> {
        let tables = [self.user.as_deref(), self.shipped, self.architecture];
        let (mut found, mut reach) = (None, f32::INFINITY);
        for (table, origin) in tables.into_iter().zip([Origin::User, Origin::Shipped, Origin::Architecture]) {
            // Tuning one shape must not take the plans that later tables have for other shapes from them.
            if let Some(entry) = table.filter(|_| reach > 1.0).and_then(|table| nearest(table, problem, gpu, &usable))
                && distance(&entry, problem) < reach
            {
                found = Some((entry, origin));
                reach = shape_distance(&entry, problem) * (batch_distance(&entry, problem) / LIKE_BATCH).max(1.0);
            }
        }
        found
    }
}

/// Editors keep hidden files beside the ones that they have open.
fn is_table(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
        && path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."))
        && path.is_file()
}

/// The `usable` entry most like `problem`, among those with up to twice its rows. A kernel that holds some rows also
/// holds fewer, whereas an entry for fewer rows says little.
fn nearest(table: &Table, problem: &Problem, gpu: Option<&Gpu>, usable: impl Fn(&Plan) -> bool) -> Option<Entry> {
    let entries = table.entries(problem.routine, problem.precision);
    let (mut best, mut least) = (None, f32::INFINITY);
    for entry in &entries[entries.partition_point(|entry| entry.m < problem.m)..] {
        if entry.m / 2 > problem.m || row_distance(entry, problem) >= least {
            break;
        }
        let distance = distance(entry, problem) * crowding(entry, problem, gpu);
        if distance < least && usable(&entry.plan) {
            (best, least) = (Some(*entry), distance);
        }
    }
    best
}

/// The distance of a batch that is as good as the same, where a table meets a later one.
const LIKE_BATCH: f32 = 4.0;

/// A product of ratios, so 1 for the same shape. Plans change quickly with the rows.
fn distance(entry: &Entry, problem: &Problem) -> f32 {
    shape_distance(entry, problem) * batch_distance(entry, problem)
}

fn shape_distance(entry: &Entry, problem: &Problem) -> f32 {
    row_distance(entry, problem) * ratio(entry.n, problem.n).powi(2) * ratio(entry.rhs, problem.rhs)
}

fn row_distance(entry: &Entry, problem: &Problem) -> f32 {
    ratio(entry.m, problem.m).powi(8)
}

/// Plans change with the batch while it fills the GPU in part, and hardly at all below or above that.
fn batch_distance(entry: &Entry, problem: &Problem) -> f32 {
    let rows = |batch: usize| batch.saturating_mul(problem.m).clamp(1 << 11, 1 << 19);
    ratio(rows(entry.batch), rows(problem.batch)) * ratio(entry.batch, problem.batch).sqrt().sqrt().sqrt()
}

/// Where every matrix had a block and all blocks ran at once, the winner may fill the multiprocessors. One more matrix
/// for each would then wait for a second round, so an entry for a much larger batch is the better guide.
fn crowding(entry: &Entry, problem: &Problem, gpu: Option<&Gpu>) -> f32 {
    let each = |batch: usize| gpu.map_or(1, |gpu| batch.div_ceil(gpu.multiprocessors.max(1)));
    if problem.m > 32 && each(entry.batch) <= 3 && each(problem.batch) > each(entry.batch) { 32.0 } else { 1.0 }
}

fn ratio(a: usize, b: usize) -> f32 {
    a.max(b).max(1) as f32 / a.min(b).max(1) as f32
}
