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

use crate::{
    agenda::{Role, Task},
    document::Document,
    versions::Versions,
};

/// Saving may take one part in this many of a run.
const SAVING_SHARE: u32 = 20;

/// A problem, and whether it was timed with only the two plans of a crossover.
type Done = (Problem, bool);

fn done(task: &Task) -> Done {
    (task.problem, task.role == Role::Crossover)
}

pub struct Store {
    path: PathBuf,
    gpu: Gpu,
    versions: Versions,
    /// As it was opened, with this run's results.
    table: Table,
    /// What earlier runs, which did not finish, have dealt with.
    resumed: HashSet<Done>,
    unsaved: Vec<(Done, Option<Plan>)>,
    next_save: Instant,
}

impl Store {
    /// The file `output`, or else the user's table for `gpu`. It is saved at once, so that no time is lost on a run
    /// that could not keep its results.
    pub fn open(output: Option<&Path>, gpu: &Gpu, versions: Versions) -> Result<Self> {
        let path = path::absolute(output.map_or_else(|| installed(gpu), |path| Ok(path.into()))?)?;
        // A link stays a link.
        let (path, existed) = path.canonicalize().map_or((path, false), |target| (target, true));
        let (table, resumed, unsaved) = (Table::new(gpu), HashSet::new(), Vec::new());
        let mut store = Self { path, gpu: gpu.clone(), versions, table, resumed, unsaved, next_save: Instant::now() };
        if existed {
            store.table = Table::read(&store.path)?;
        }
        // Progress counts for nothing once its table is gone, or under another driver.
        let is_alike = store.table.versions.iter().all(|(name, version)| store.versions.get(&**name) == Some(version));
        store.resumed = store.save(|_| existed && is_alike)?;
        Ok(store)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn table(&self) -> &Table {
        &self.table
    }

    pub fn is_resumed(&self) -> bool {
        !self.resumed.is_empty()
    }

    pub fn is_done(&self, task: &Task) -> bool {
        self.resumed.contains(&done(task))
    }

    /// Notes that `task` has been dealt with, and its entry if it gets one.
    pub fn record(&mut self, task: &Task, plan: Option<Plan>) -> Result<()> {
        if let Some(plan) = plan {
            self.table.insert(&task.problem, plan);
        }
        self.unsaved.push((done(task), plan));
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
    fn save(&mut self, kept: impl Fn(&Problem) -> bool) -> Result<HashSet<Done>> {
        let (start, folder) = (Instant::now(), self.path.parent().context("the table must be a file")?);
        let cannot_write = || format!("cannot write {}", self.path.display());
        let lock = fs::create_dir_all(folder).and_then(|()| File::open(folder)).with_context(cannot_write)?;
        // Some network file systems lock no folders, which only matters to runs that save at the same moment.
        let _ = lock.lock();

        let mut document = self.read()?;
        let entries = self.unsaved.iter().filter_map(|&((problem, _), plan)| Some((problem, plan?))).collect_vec();
        if entries.is_empty() && self.path.exists() {
            tempfile::tempfile_in(folder).with_context(cannot_write)?;
        } else {
            entries.iter().try_for_each(|(problem, plan)| document.insert(problem, *plan))?;
            document.set_versions(&self.versions);
            let text = document.text();
            Table::parse(&text).context("the edited table would be unreadable, so the old one stays")?;
            replace(&self.path, text.as_bytes()).with_context(cannot_write)?;
        }

        let path = PathBuf::from_iter([[self.path.as_os_str(), ".progress".as_ref()].join("".as_ref())]);
        let done = read_progress(&path).into_iter().chain(self.unsaved.drain(..).map(|(done, _)| done));
        let done = done.filter(|(problem, _)| kept(problem)).collect();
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
fn read_progress(path: &Path) -> Vec<Done> {
    let file = csv::ReaderBuilder::new().has_headers(false).from_path(path);
    file.into_iter().flat_map(|file| file.into_deserialize().flatten()).collect()
}

fn write_progress(path: &Path, done: &HashSet<Done>) -> Result<()> {
    if done.is_empty() {
        if path.exists() {
            fs::remove_file(path)?;
        }
        return Ok(());
    }
    let mut csv = csv::WriterBuilder::new().has_headers(false).from_writer(Vec::new());
    done.iter().sorted().try_for_each(|done| csv.serialize(done))?;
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
