//! Plans, for GPUs that need not be there.

use magma_core::{
    Gpu, Precision,
    plan::{Plan, Planner, Problem, Routine, Tables},
};
use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use crate::harness::{setting::h100, trial};

/// One GPU of each architecture that the kernels are compiled for.
pub fn gpus() -> Vec<Gpu> {
    let others = [("T4", (7, 5)), ("A100", (8, 0)), ("L4", (8, 9)), ("B200", (10, 0)), ("RTX 5090", (12, 0))];
    others.map(|(name, capability)| Gpu::described(name, capability)).into_iter().chain([h100()]).collect()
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
                    let planner = Planner::new(Some(gpu.clone()), Tables::shipped(gpu)).with_plan(problem.routine, plan);
                    prop_assert_eq!(planner.kernels(&problem)?.is_empty(), has_none, "{}", plan);
                }
            }
        }
    }
}
