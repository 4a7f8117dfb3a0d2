//! The table on disk, and beside it the problems that unfinished runs have dealt with. Each file is replaced in one
//! step, so a run that is killed at any moment leaves both whole.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::Write,
    path::{self, Path, PathBuf},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use magma_core::{
    Gpu,
    plan::{Plan, Problem, Table, Tables},
};

use crate::{document::Document, versions::Versions};

/// Saving may take one part in this many of a run.
const SAVING_SHARE: u32 = 20;

pub struct Store {
    path: PathBuf,
    gpu: Gpu,
    versions: Versions,
    /// As it was opened, with this run's results.
    table: Table,
    /// What earlier runs, which did not finish, have dealt with.
    resumed: HashSet<Problem>,
    unsaved: Vec<(Problem, Option<Plan>)>,
    next_save: Instant,
}

impl Store {
    /// The file `output`, or else the user's table for `gpu`. It is written at once, so that no time is lost on a run
    /// that could not keep its results.
    pub fn open(output: Option<&Path>, gpu: &Gpu, versions: Versions) -> Result<Self> {
        let path = path::absolute(output.map_or_else(|| installed(gpu), |path| Ok(path.into()))?)?;
        // A link stays a link.
        let (path, existed) = path.canonicalize().map_or((path, false), |target| (target, true));
        let (table, resumed, unsaved) = (Table::new(gpu), HashSet::new(), Vec::new());
        let mut store = Self { path, gpu: gpu.clone(), versions, table, resumed, unsaved, next_save: Instant::now() };
        // Progress counts for nothing once its table is gone.
        let resumed = store.save(|_| existed)?;
        Ok(Self { table: Table::read(&store.path)?, resumed, ..store })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn table(&self) -> &Table {
        &self.table
    }

    pub fn is_done(&self, problem: &Problem) -> bool {
        self.resumed.contains(problem)
    }

    /// Notes that `problem` has been dealt with, and its entry if it gets one.
    pub fn record(&mut self, problem: &Problem, plan: Option<Plan>) -> Result<()> {
        if let Some(plan) = plan {
            self.table.insert(problem, plan);
        }
        self.unsaved.push((*problem, plan));
        if Instant::now() >= self.next_save {
            self.save(|_| true)?;
        }
        Ok(())
    }

    /// Saves what is left. The problems that are `finished` will be timed anew by the next run that asks for them.
    pub fn close(&mut self, finished: &HashSet<Problem>) -> Result<()> {
        self.save(|problem| !finished.contains(problem)).map(drop)
    }

    /// Merges into the files as they are now, which another run or an editor may have changed. Returns the progress,
    /// of which only the problems that are `kept` stay.
    fn save(&mut self, kept: impl Fn(&Problem) -> bool) -> Result<HashSet<Problem>> {
        let (start, folder) = (Instant::now(), self.path.parent().context("the table must be a file")?);
        let cannot_write = || format!("cannot write {}", self.path.display());
        let lock = fs::create_dir_all(folder).and_then(|()| File::open(folder)).with_context(cannot_write)?;
        // Some network file systems lock no folders, which only matters to runs that save at the same moment.
        let _ = lock.lock();

        let mut document = self.read()?;
        for (problem, plan) in &self.unsaved {
            plan.map(|plan| document.insert(problem, plan)).transpose()?;
        }
        if self.unsaved.iter().any(|(_, plan)| plan.is_some()) {
            document.set_versions(&self.versions);
        }
        replace(&self.path, document.text().as_bytes()).with_context(cannot_write)?;

        let path = PathBuf::from_iter([[self.path.as_os_str(), ".progress".as_ref()].join("".as_ref())]);
        let done = read_progress(&path).into_iter().chain(self.unsaved.drain(..).map(|(problem, _)| problem));
        let done = done.filter(kept).collect();
        write_progress(&path, &done).with_context(|| format!("cannot write {}", path.display()))?;
        self.next_save = start + SAVING_SHARE * start.elapsed();
        Ok(done)
    }

    fn read(&self) -> Result<Document> {
        if !self.path.exists() {
            return Ok(Document::new(&self.gpu));
        }
        let (table, text) = Table::read_with_text(&self.path)?;
        let (path, other, own) = (self.path.display(), &table.gpu, &self.gpu.name);
        ensure!(table.is_for(&self.gpu), "{path} is for {other}, but this is {own}: choose another --output");
        Document::parse(&text)
    }
}

/// The file where the library finds the user's table for `gpu`, or would find it.
fn installed(gpu: &Gpu) -> Result<PathBuf> {
    if let Some((path, _)) = Tables::of_user(gpu)? {
        return Ok(path);
    }
    let folder = Tables::folder().context("there is no home folder: set MAGMA_TUNING to a folder for the table")?;
    let words = gpu.name.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let name = words.pad_using(1, |_| "gpu").join("-").to_lowercase();
    let mut paths =
        (1..).map(|copy| folder.join(if copy == 1 { format!("{name}.toml") } else { format!("{name}-{copy}.toml") }));
    Ok(paths.find(|path| !path.exists()).expect("a folder has only so many files"))
}

/// What cannot be read is timed again.
fn read_progress(path: &Path) -> Vec<Problem> {
    csv::Reader::from_path(path).into_iter().flat_map(|file| file.into_deserialize().flatten()).collect()
}

fn write_progress(path: &Path, done: &HashSet<Problem>) -> Result<()> {
    if done.is_empty() {
        if path.exists() {
            fs::remove_file(path)?;
        }
        return Ok(());
    }
    let mut csv = csv::Writer::from_writer(Vec::new());
    done.iter().sorted().try_for_each(|problem| csv.serialize(problem))?;
    replace(path, &csv.into_inner()?)
}

fn replace(path: &Path, contents: &[u8]) -> Result<()> {
    // Unlike tempfile's default, `create_new` follows the umask.
    let mut file = tempfile::Builder::new().make_in(path.with_file_name(""), |path| File::create_new(path))?;
    if let Ok(old) = path.metadata() {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(contents)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
