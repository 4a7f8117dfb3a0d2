//! The `magma-tune` program. What needs a GPU runs on the one in `MAGMA_TEST_DEVICE`, real or simulated.

use std::{
    collections::BTreeSet,
    env, fs,
    io::Write,
    path::PathBuf,
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use itertools::Itertools;
use magma_core::{
    Precision,
    plan::{Routine, Table},
};
use tempfile::TempDir;

/// The program, with `folder` for the user's tables.
fn tuner(folder: &TempDir, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_magma-tune"));
    command.current_dir(folder).env("MAGMA_TUNING", folder.path().join("tables")).args(arguments.split_whitespace());
    command
}

fn without_gpu(folder: &TempDir, arguments: &str) -> Command {
    let mut command = tuner(folder, arguments);
    command.env_remove("LD_LIBRARY_PATH").env("CUDA_VISIBLE_DEVICES", "");
    command
}

/// Runs `command`, which must exit with `code` and print all of `parts`.
#[track_caller]
fn expect(mut command: Command, code: i32, parts: &[&str]) {
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.code() == Some(code) && parts.iter().all(|part| text.contains(part)), "{command:?}: {text}");
}

/// The option that picks the GPU. Without one, the test is announced as skipped.
fn device() -> Option<String> {
    let name = env::var("MAGMA_TEST_DEVICE").unwrap_or_default();
    let ordinal = name.strip_prefix("cuda:");
    if ordinal.is_none() {
        let test = thread::current().name().unwrap().to_owned();
        // The test harness captures only the printing macros.
        std::io::stderr().write_all(format!("skipped {test}: it needs a GPU, real or simulated\n").as_bytes()).unwrap();
    }
    Some(format!("--device {}", ordinal?))
}

fn file(folder: &TempDir, extension: &str) -> Option<PathBuf> {
    let files = fs::read_dir(folder.path().join("tables")).into_iter().flatten().map(|file| file.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|own| own == extension)).at_most_one().unwrap()
}

fn tuned_batches(folder: &TempDir) -> BTreeSet<usize> {
    let table = Table::read(&file(folder, "toml").unwrap()).unwrap();
    table.entries(Routine::Getrf, Precision::D).iter().map(|entry| entry.batch).collect()
}

#[test]
fn without_a_gpu_tuning_says_so_and_explain_takes_a_name() {
    let folder = &TempDir::new().unwrap();
    let explain = |gpu: &str| without_gpu(folder, &format!("explain gesv -p d -n 200 --batch 500 {gpu}"));
    expect(without_gpu(folder, ""), 1, &["tuning needs a GPU"]);
    assert!(!folder.path().join("tables").exists());
    expect(explain(""), 1, &["needs a GPU", "--gpu"]);
    expect(explain("--gpu h100"), 0, &["dgesv 200 × 200, rhs 1, batch 500", "the shipped table for this GPU"]);
    expect(explain("--gpu GH200"), 0, &["the shipped table for this architecture"]);
    expect(explain("--gpu A100-SXM4-80GB"), 0, &["8.0", "the heuristic", "step: dgetrf 200 × 200"]);
    expect(explain("--gpu sm_75"), 0, &["7.5", "the heuristic"]);
    expect(explain("--gpu Voodoo"), 1, &["`Voodoo`", "sm_89", "H100"]);

    fs::create_dir(folder.path().join("tables")).unwrap();
    let head = "format = 1\ngpu = 'Voodoo 2'\ncapability = [8, 6]\n";
    let entry = "plans.getrf.d = [{ m = 200, n = 200, batch = 9, plan.kind = 'unblocked' }]";
    fs::write(folder.path().join("tables/mine.toml"), format!("{head}{entry}")).unwrap();
    expect(explain("--gpu Voodoo"), 0, &["unblocked", "your table", "mine.toml, timed for dgetrf 200 × 200, batch 9"]);
    fs::write(folder.path().join("tables/mine.toml"), format!("{head}plans = 3")).unwrap();
    expect(explain("--gpu Voodoo"), 1, &["mine.toml", "line 4"]);
}

#[test]
fn bad_options_name_their_cause() {
    let folder = &TempDir::new().unwrap();
    for (arguments, code, cause) in [
        ("--minutes=-1", 2, "negative"),
        ("-n 0", 2, "from 1 to"),
        ("-n 3x99999999999", 2, "from 1 to"),
        ("--routine getrx", 2, "getrf"),
        ("explain potrf -n 5x3 --gpu H100", 1, "must equal"),
        ("explain getrf -n 5 --rhs 2 --gpu H100", 1, "no --rhs"),
    ] {
        expect(without_gpu(folder, arguments), code, &[cause]);
    }
    let Some(device) = device() else { return };
    for (arguments, cause) in [
        ("--routine lacpy", "no plans to choose from"),
        ("--routine potrf -n 5x3", "must equal"),
        ("--routine potrf --rhs 2", "takes --rhs"),
        ("--routine getrf -n 1000000", "1000000 × 1000000"),
        ("-n 2 --output /dev/null/table.toml", "cannot write"),
    ] {
        expect(tuner(folder, &format!("{arguments} {device}")), 1, &[cause]);
    }
}

#[test]
fn a_killed_run_leaves_a_table_and_the_next_goes_on() {
    let Some(device) = device() else { return };
    let (folder, all) = (&TempDir::new().unwrap(), BTreeSet::from_iter(1..=100));
    let arguments = format!("--routine getrf -p d -n 2 --batch {} {device}", all.iter().join(","));
    // Nobody reads the log, so the run stops short of its end when the pipe is full.
    let mut run = tuner(folder, &format!("{arguments} --log /dev/stdout")).stdout(Stdio::piped()).spawn().unwrap();
    while file(folder, "progress").is_none() {
        assert!(run.try_wait().unwrap().is_none(), "the run has ended by itself");
        thread::sleep(Duration::from_millis(10));
    }
    run.kill().and_then(|()| run.wait()).unwrap();
    let done = fs::read_to_string(file(folder, "progress").unwrap()).unwrap().lines().count();
    assert!((done..all.len()).contains(&tuned_batches(folder).len()));

    let (path, own) = (file(folder, "toml").unwrap(), "\n# Mine\n[plans.potrf]\nz = []\n");
    fs::write(&path, fs::read_to_string(&path).unwrap() + own).unwrap();
    expect(tuner(folder, &format!("{arguments} --minutes 0")), 0, &["tuned 0 problems", "the time is up"]);
    let (left, earlier) = (format!("tuned {} problems", all.len() - done), format!("an earlier run had tuned {done}"));
    fs::write(folder.path().join("log.csv"), "earlier times\n").unwrap();
    expect(tuner(folder, &format!("{arguments} --log log.csv")), 0, &[&left, &earlier, "before ms", "getrf"]);
    assert!(fs::read_to_string(folder.path().join("log.csv")).unwrap().starts_with("earlier times\ngetrf,d,2,2"));
    assert_eq!((tuned_batches(folder), file(folder, "progress")), (all, None));
    assert!(fs::read_to_string(&path).unwrap().contains(own));
    assert!(Table::read(&path).unwrap().versions.keys().eq(["cublas", "driver", "magma", "nvrtc"]));
    expect(tuner(folder, &format!("explain getrf -n 2 --batch 7 {device}")), 0, &["your table", "batch 7\n"]);

    let other = "format = 1\ngpu = 'Another'\ncapability = [9, 0]\n";
    fs::write(folder.path().join("other.toml"), other).unwrap();
    expect(tuner(folder, &format!("{arguments} --output other.toml")), 1, &["is for Another"]);
    assert_eq!(fs::read_to_string(folder.path().join("other.toml")).unwrap(), other);
}
