//! Plans and tables, for GPUs that need not be there.

use magma_core::{
    Device, Error, Gpu, Precision,
    plan::{Origin, Plan, Problem, Routine, Table},
};
use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use crate::harness::{family::samples, plans::blocked, setting::h100, trial};

/// One GPU of each architecture that the kernels are compiled for.
pub fn gpus() -> Vec<Gpu> {
    let others = [
        ("T4", (7, 5), 64),
        ("A100", (8, 0), 163),
        ("L4", (8, 9), 99),
        ("B200", (10, 0), 227),
        ("RTX 5090", (12, 0), 99),
    ];
    let gpu =
        |(name, capability, kib): (&str, _, usize)| Gpu { name: name.into(), capability, shared_bytes: kib << 10 };
    others.map(gpu).into_iter().chain([h100()]).collect()
}

fn problem() -> impl Strategy<Value = Problem> {
    let side = || prop_oneof![0..70_usize, 0..600_usize, 0..5000_usize];
    let (rhs, batch) = (prop_oneof![0..12_usize, 0..3000_usize], prop_oneof![0..300_usize, 0..2_000_000_usize]);
    (select(Routine::ALL.to_vec()), select(Precision::ALL.to_vec()), side(), side(), rhs, batch)
        .prop_map(|(routine, precision, m, n, rhs, batch)| trial::problem(routine, precision, [m, n, rhs], batch))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_heuristic_and_every_candidate_fit_down_to_their_leaves(problem in problem(), gpu in select(gpus())) {
        for gpu in [None, Some(&gpu)] {
            let (heuristic, candidates) = (Plan::heuristic(&problem, gpu), Plan::candidates(&problem, gpu));
            prop_assert_eq!(candidates.first(), Some(&heuristic));
            for plan in candidates {
                prop_assert!(plan.fits(&problem, gpu), "{}", plan);
                // Listing the kernels plans every step.
                if let Some(gpu) = gpu.filter(|_| problem.m.min(problem.n).min(problem.batch) > 0) {
                    let factors = matches!(problem.routine, Routine::Gesv | Routine::Posv | Routine::Gels);
                    let is_idle = problem.routine.has_rhs() && problem.rhs == 0 && !factors;
                    let has_none = is_idle || matches!(plan, Plan::Cublas { .. });
                    prop_assert_eq!(problem.kernels(gpu, plan)?.is_empty(), has_none, "{}", plan);
                }
            }
        }
    }
}

#[test]
fn every_shipped_entry_fits_its_gpu_and_survives_a_round_trip() {
    assert!(Table::shipped(&h100()).is_some());
    for (table, gpu) in gpus().into_iter().filter_map(|gpu| Some((Table::shipped(&gpu)?, gpu))) {
        assert_eq!(Table::parse(&table.to_toml()).unwrap(), *table);
        for (routine, precision) in Routine::ALL.into_iter().flat_map(|routine| Precision::ALL.map(|p| (routine, p))) {
            for entry in table.entries(routine, precision) {
                let problem =
                    Problem { routine, precision, m: entry.m, n: entry.n, rhs: entry.rhs, batch: entry.batch };
                assert!(entry.plan.fits(&problem, Some(&gpu)), "{entry:?} of {precision}{routine}");
            }
        }
    }
}

#[test]
fn every_kind_of_plan_survives_a_round_trip() {
    let mut table = Table::new(&Gpu { name: "a \"quoted\" name".into(), ..h100() });
    for (index, trial) in Precision::ALL.into_iter().flat_map(samples).enumerate() {
        table.insert(&Problem { batch: index, ..trial.problem }, trial.plan.unwrap());
    }
    table.insert(&Problem::square(Routine::Getrf, Precision::S, 1, 1), Plan::Lapack);
    assert_eq!(Table::parse(&table.to_toml()).unwrap(), table);
}

#[test]
fn a_broken_table_is_an_error_that_names_the_fault() {
    let mut table = Table::new(&h100());
    table.insert(&Problem::square(Routine::Getrf, Precision::D, 600, 1), blocked(64, 32));
    for (sound, broken, fault) in [
        ("format = 1", "format = 99", "`format` is 99"),
        ("blocked", "blockaded", "blockaded"),
        ("leaf = 32", "leaves = 32", "leaves"),
        ("m = 600", "m = -600", "-600"),
        ("plans.getrf", "plans.getrx", "getrx"),
        ("capability = [9, 0]", "", "capability"),
    ] {
        let result = Table::parse(&table.to_toml().replace(sound, broken));
        assert!(matches!(&result, Err(Error::Table(text)) if text.contains(fault)), "{broken}: {result:?}");
    }
}

#[test]
fn the_caller_comes_before_the_table_and_a_plan_that_does_not_fit_is_passed_over() {
    let problem = Problem::square(Routine::Getrf, Precision::D, 600, 1);
    let mut table = Table::new(&h100());
    table.insert(&problem, blocked(64, 32));
    let queue = Device::host().queue().unwrap().with_table(table);
    let forced = |plan| queue.with_plan(Routine::Getrf, plan).plan(&problem);
    assert_eq!(forced(blocked(8, 8)), (blocked(8, 8), Origin::Caller));
    assert_eq!(forced(blocked(8, 0)), (blocked(64, 32), Origin::Table));
    assert_eq!(queue.plan(&Problem { m: 500, n: 500, ..problem }), (blocked(64, 32), Origin::Table));
    assert_eq!(queue.plan(&Problem { m: 9, n: 9, ..problem }), (Plan::Lapack, Origin::Heuristic));
}
