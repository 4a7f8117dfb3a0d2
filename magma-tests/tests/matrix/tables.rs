//! Tuning tables: their format, the order of look-up, and what a careless one can do.

use std::{env, fs, path::Path};

use anyhow::Result;
use itertools::{Itertools, iproduct};
use magma_core::{
    Device, Error, Gpu, Precision,
    plan::{Entry, Origin, Plan, Planner, Problem, Routine, Table, Tables, TileShape},
};
use magma_macros::precisions;
use rand::{Rng, SeedableRng, rngs::SmallRng, seq::IndexedRandom};
use rayon::prelude::*;

use crate::harness::{
    call,
    child::{self, is_child},
    family::samples,
    plans::blocked,
    setting::{Depth, Need, depth, device, h100, lacks, queue},
    simulator::simulator,
    trial::{self, Trial},
    verdict::assert_error,
};

/// A table of these entries for `routine`, of which the first is on line 7.
fn text(gpu: &str, routine: Routine, precision: Precision, entries: &[String]) -> String {
    let entries = entries.join(",\n");
    format!("format = 1\ngpu = '{gpu}'\ncapability = [9, 0]\n\n[plans.{routine}]\n{precision} = [\n{entries}\n]\n")
}

fn text_for(gpu: &str, problem: &Problem, plan: &str) -> String {
    let &Problem { routine, precision, m, n, rhs, batch } = problem;
    text(gpu, routine, precision, &[format!("{{ m = {m}, n = {n}, rhs = {rhs}, batch = {batch}, plan = {plan} }}")])
}

fn getrf(n: usize, batch: usize) -> Problem {
    Problem::square(Routine::Getrf, Precision::D, n, batch)
}

#[test]
fn every_shipped_entry_fits_its_gpu() {
    for (table, routine, precision) in iproduct!(Tables::all_shipped(), Routine::ALL, Precision::ALL) {
        let gpu = Gpu::described(&table.gpu, table.capability);
        let planner = Planner::new(Some(gpu.clone()), Tables::shipped(&gpu));
        for &entry in table.entries(routine, precision) {
            let choice = planner.choose(&entry.problem(routine, precision));
            assert_eq!((choice.entry, choice.origin), (Some(entry), Origin::Shipped), "{precision}{routine}");
        }
        assert!(routine != Routine::Getrf || !table.entries(routine, precision).is_empty());
    }
}

#[test]
fn every_kind_of_plan_survives_a_round_trip() -> Result<()> {
    for plan in samples(Precision::D).into_iter().filter_map(|trial| trial.plan).chain([Plan::Lapack]) {
        let entry = Entry::new(&getrf(1, 1), plan);
        let table = Table::parse(&text("G", Routine::Getrf, Precision::D, &[entry.to_string()]))?;
        assert_eq!(table.entries(Routine::Getrf, Precision::D), [entry]);
    }
    Ok(())
}

#[test]
fn a_table_saved_on_windows_reads_the_same() -> Result<()> {
    let clean = text_for("G", &getrf(600, 1), &blocked(64, 32).to_string());
    let (path, windows) = (tempfile::NamedTempFile::new()?, format!("\u{feff}# é\n{clean}").replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [windows.into_bytes(), utf16, [b"# \xe9\r\n", clean.as_bytes()].concat()] {
        fs::write(&path, bytes)?;
        assert_eq!(Table::read(path.path())?, Table::parse(&clean)?);
    }
    Ok(())
}

#[test]
fn a_malformed_table_is_an_error_that_names_the_file_the_line_and_the_cause() -> Result<()> {
    let (folder, sound) = (tempfile::tempdir()?, text_for("G", &getrf(600, 1), &blocked(64, 32).to_string()));
    let path = folder.path().join("mine.toml");
    for (part, broken, line, cause) in [
        ("format = 1", "format = 99\nalien = 1", "line 1", "`format` is 99"),
        ("capability = [9, 0]", "", "line 1", "capability"),
        ("plans.getrf", "plans.getrx", "line 5", "getrx"),
        ("blocked", "blockaded", "line 7", "blockaded"),
        ("leaf = 32", "leaves = 32", "line 7", "leaves"),
        ("leaf = 32", "leaf = 'many'", "line 7", "many"),
        ("m = 600", "m = -600", "line 7", "-600"),
        ("m = 600,", "m = 600", "line 7", "expected"),
    ] {
        fs::write(&path, sound.replace(part, broken))?;
        assert_error(Table::read(&path), &["mine.toml", line, cause]);
    }
    Ok(())
}

#[test]
fn plans_come_from_the_caller_the_user_the_gpu_its_architecture_and_the_heuristic() {
    let (problem, own) = (getrf(256, 1024), blocked(16, 8));
    let mut table = Table::new(&h100());
    table.insert(&problem, own);
    table.insert(&getrf(70, 2), own);
    let planner = |gpu: Gpu| Planner::new(Some(gpu.clone()), Tables::shipped(&gpu));
    let user = planner(h100()).with_tables(Tables::shipped(&h100()).with_user(table.clone()));
    let origin = |planner: &Planner, problem| planner.choose(&problem).origin;

    assert_eq!(origin(&user.with_plan(Routine::Getrf, blocked(8, 8)), problem), Origin::Caller);
    assert_eq!(user.with_plan(Routine::Getrf, blocked(8, 0)).choose(&problem).plan, own);
    assert_eq!([getrf(250, 900), getrf(70, 30)].map(|problem| origin(&user, problem)), [Origin::User; 2]);
    // The shipped table has entries that are nearer to these.
    assert_eq!([getrf(64, 2), getrf(256, 16)].map(|problem| origin(&user, problem)), [Origin::Shipped; 2]);
    assert_eq!(origin(&planner(Gpu::described("Another", (9, 0))), problem), Origin::Architecture);
    let older = planner(Gpu::described("Older", (8, 0)));
    assert_eq!(origin(&older, problem), Origin::Heuristic);
    assert_eq!(origin(&older.with_tables(Tables::default().with_user(table)), getrf(64, 2)), Origin::User);
}

fn planner_with(entries: &[(Problem, Plan)]) -> Planner {
    let mut table = Table::new(&h100());
    entries.iter().for_each(|(problem, plan)| table.insert(problem, *plan));
    Planner::new(Some(h100()), Tables::default().with_user(table))
}

#[test]
fn a_batch_that_needs_another_round_of_blocks_takes_the_entry_of_a_full_gpu() {
    let (each, roomy, full) = (h100().multiprocessors, blocked(16, 8), blocked(32, 8));
    let planner = planner_with(&[(getrf(128, 2 * each - 8), roomy), (getrf(128, 4096), full)]);
    assert_eq!([2 * each, 2 * each + 1].map(|batch| planner.choose(&getrf(120, batch)).plan), [roomy, full]);
}

#[test]
fn an_order_just_past_a_multiple_of_32_takes_the_kernel_of_that_multiple_with_a_border() {
    let shape = |registers| TileShape { width: 32, rows: 1, tensor: true, registers };
    let planner = planner_with(&[(getrf(160, 99), Plan::Tiled(shape(128))), (getrf(192, 99), Plan::Tiled(shape(168)))]);
    let plans = [161, 168, 169].map(|n| planner.choose(&getrf(n, 99)).plan);
    assert_eq!(plans, [Plan::Bordered(shape(128)), Plan::Bordered(shape(128)), Plan::Tiled(shape(168))]);
}

fn with_folder(folder: &Path) {
    child::expect_pass(child::spawn(&[("MAGMA_TUNING", folder.as_os_str())]));
}

#[test]
fn a_changed_table_changes_the_kernel_that_runs() -> Result<()> {
    if lacks(Need::Simulator) {
        return Ok(());
    }
    let trial = Trial::new(getrf(4, 3));
    if is_child() {
        let (simulator, is_changed) = (simulator().unwrap(), Tables::of_user(device().gpu().unwrap())?.is_some());
        simulator.reset();
        call::and_check::<f64>(&queue(), &trial)?;
        assert_eq!(simulator.launches(), [if is_changed { "magma_UnblockedLu" } else { "magma_WarpLu" }]);
        assert_eq!(is_changed, Path::new(&env::var("MAGMA_TUNING")?).join("mine.toml").exists());
        return Ok(());
    }
    let (folder, unblocked) = (tempfile::tempdir()?, |gpu| text_for(gpu, &trial.problem, "{ kind = 'unblocked' }"));
    fs::write(folder.path().join("another.toml"), unblocked("Another GPU"))?;
    fs::write(folder.path().join(".#mine.toml"), "an editor's lock")?;
    with_folder(folder.path());
    fs::write(folder.path().join("mine.toml"), unblocked(device().name()))?;
    with_folder(folder.path());
    Ok(())
}

#[test]
fn a_malformed_table_in_the_folder_keeps_the_gpu_from_opening() -> Result<()> {
    if is_child() {
        assert_error(Device::best(), &["broken.toml", "line 2"]);
        assert!(matches!(Device::cuda(0), Err(Error::Table(_))));
    } else if !lacks(Need::Gpu) {
        let folder = tempfile::tempdir()?;
        fs::write(folder.path().join("broken.toml"), "format = 1\ngpu = \n")?;
        with_folder(folder.path());
    }
    Ok(())
}

/// Each kind of plan, with `#` for a number and `?` for a truth value.
const KINDS: [&str; 19] = [
    "'warp', lanes = #, warps = #, registers = #, staged = ?",
    "'tiled', width = #, rows = #, tensor = ?, registers = #",
    "'bordered', width = #, rows = #, tensor = ?, registers = #",
    "'columns', warps = #, tile = { width = #, rows = #, tensor = ?, registers = # }",
    "'vector', chunk = #, ahead = ?, kept = #, registers = #",
    "'lanes', down = #, across = #, rows = #, columns = #, registers = #, staged = ?",
    "'chunked', height = #, width = #, warps = #, tensor = ?, registers = #",
    "'product', height = #, width = #, down = #, across = #, tensor = ?, registers = #",
    "'blocked', block = #, leaf = #, streams_from = #",
    "'recursive', leaf = #, streams_from = #",
    "'cublas', streamed = ?",
    "'team', blocks = #, cluster = ?, warps = #, rows = #, tensor = ?",
    "'tall', blocks = #",
    "'split', blocks = #, cluster = ?, width = #, columns = #, tensor = ?",
    "'flow', side = #, tensor = ?, registers = #",
    "'products', block = #",
    "'large', block = #, panel = 'ahead', by_rows = ?, above = #",
    "'halved', above = #",
    "'relay', side = #",
];

/// A problem, and a table whose entry for it is of `kind` and has numbers at random.
fn careless(random: &mut SmallRng, kind: &str, gpu: &Gpu) -> Result<(Problem, Tables)> {
    const NUMBERS: [i64; 24] =
        [-1, 0, 1, 1, 2, 2, 3, 4, 4, 5, 7, 8, 8, 16, 16, 24, 32, 32, 64, 101, 128, 255, 65504, i64::MAX];
    let mut fill = |letter| match letter {
        '#' => NUMBERS.choose(random).unwrap().to_string(),
        '?' => random.random::<bool>().to_string(),
        _ => letter.into(),
    };
    let plan = format!("{{ kind = {} }}", kind.chars().map(&mut fill).join(""));
    let (routine, precision) = (*Routine::ALL.choose(random).unwrap(), *Precision::ALL.choose(random).unwrap());
    let sides = [(); 3].map(|()| *[1, 3, 8, 13, 33, 40].choose(random).unwrap());
    let problem = trial::problem(routine, precision, sides, 3);
    let table = Table::parse(&text_for(&gpu.name, &problem.tuned_as(), &plan))?;
    Ok((problem, Tables::default().with_user(table)))
}

#[precisions(dispatch)]
fn run<T>(problem: Problem, tables: Tables) -> Result<()> {
    call::and_check::<T>(&queue().with_tables(tables), &Trial::new(problem))
}

/// Thousands of absurd entries are planned with, and some of those that fit run: at the full depth, of every kind.
#[test]
fn absurd_entries_are_harmless() -> Result<()> {
    let gpu = device().gpu().cloned().unwrap_or_else(h100);
    let (mut random, mut fitting) = (SmallRng::seed_from_u64(1), Vec::new());
    for kind in KINDS {
        let mut taken = Vec::new();
        for _ in 0..if depth() == Depth::Full { 100_000 } else { 2_000 } {
            let (problem, tables) = careless(&mut random, kind, &gpu)?;
            let planner = Planner::new(Some(gpu.clone()), tables.clone());
            let choice = planner.choose(&problem);

            if choice.origin == Origin::User {
                planner.kernels(&problem)?;
                taken.push((problem, tables, choice.plan));
            }
        }
        // The quick depth has no time to compile kernels for any but the commonest steps.
        let is_affordable = |(problem, _, plan): &(Problem, _, Plan)| {
            depth() == Depth::Full
                || problem.precision == Precision::D && problem.m.max(problem.n) <= 3 && !plan.is_leaf()
        };
        fitting.extend(taken.into_iter().filter(is_affordable).take(if depth() == Depth::Full { 6 } else { 1 }));
    }
    assert!(fitting.len() >= 2);
    fitting.into_par_iter().try_for_each(|(problem, tables, plan)| {
        run(problem.precision, problem, tables).map_err(|error| error.context(format!("{problem}: {plan}")))
    })
}
