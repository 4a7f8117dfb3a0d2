//! Finds where one plan takes over from another, by halving the gap between two problems.

use itertools::Itertools;
use magma_core::{Queue, plan::Problem};

use crate::agenda::{Role, Task};

/// The gaps that are left, each between two problems.
pub struct Gaps(pub Vec<[Problem; 2]>);

impl Gaps {
    /// Closes the gaps that one plan spans, and gives the middles of the others.
    pub fn tasks(&mut self, queue: &Queue) -> Vec<Task> {
        let task = |gap: &[Problem; 2]| {
            let problem = middle(gap);
            let plans = gap.iter().map(|end| queue.planner().choose(end).plan).unique();
            let candidates = plans.filter(|plan| plan.fits(&problem, queue.device().gpu())).collect_vec();
            let is_open = candidates.len() == 2 && gap.iter().all(|end| !is_like(end, &problem));
            is_open.then_some((*gap, Task { problem, role: Role::Crossover, candidates }))
        };
        let tasks;
        (self.0, tasks) = self.0.iter().filter_map(task).unzip();
        tasks
    }

    /// Once the middles are tuned, keeps of each gap the half where the plan changes.
    pub fn halve(&mut self, queue: &Queue) {
        let plan = |problem: &Problem| queue.planner().choose(problem).plan;
        for gap in &mut self.0 {
            let middle = middle(gap);
            gap[usize::from(plan(&middle) != plan(&gap[0]))] = middle;
        }
    }
}

fn middle([a, b]: &[Problem; 2]) -> Problem {
    let [m, n, rhs] = [(a.m, b.m), (a.n, b.n), (a.rhs, b.rhs)].map(|(a, b)| a.midpoint(b));
    Problem { m, n, rhs, batch: a.batch.saturating_mul(b.batch).isqrt(), ..*a }
}

fn is_like(a: &Problem, b: &Problem) -> bool {
    a.m == b.m && a.batch.max(b.batch) < 2 * a.batch.min(b.batch)
}

#[cfg(test)]
mod tests {
    use magma_core::{
        Device, Gpu, Precision,
        plan::{Plan, Routine, Table, Tables},
    };

    use super::*;

    #[test]
    fn halving_finds_the_last_size_of_a_plan() {
        let problem = |n| Problem::square(Routine::Getrf, Precision::D, n, 100);
        let fastest = |n| Plan::Blocked { block: if n <= 107 { 8 } else { 16 }, leaf: 8, streams_from: 0 };
        let (mut table, host) = (Table::new(&Gpu::described("any", (9, 0))), Device::host().queue().unwrap());
        let queue = |table: &Table| host.with_tables(Tables::default().with_user(table.clone()));
        [96, 128, 160].into_iter().for_each(|n| table.insert(&problem(n), fastest(n)));
        let (mut gaps, mut timed) = (Gaps(vec![[96, 128].map(problem), [128, 160].map(problem)]), Vec::new());
        while let [task] = &gaps.tasks(&queue(&table))[..] {
            timed.push(task.problem.n);
            table.insert(&task.problem, fastest(task.problem.n));
            gaps.halve(&queue(&table));
        }
        assert_eq!(timed, [112, 104, 108, 106, 107]);
        assert!((96..=160).all(|n| queue(&table).planner().choose(&problem(n)).plan == fastest(n)));
    }
}
