//! What is timed, and in which order. It knows the routines only through their candidates and steps.

use std::{
    collections::{HashMap, HashSet},
    mem::take,
};

use anyhow::Result;
use magma_core::{
    Queue,
    plan::{Plan, Problem},
};

/// Why a problem is tuned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It was asked for, and counts in the summary.
    Requested,
    /// It stands for some steps of a later problem's plans.
    Step,
    /// It lies between two problems with different plans.
    Crossover,
}

pub struct Task {
    pub problem: Problem,
    pub role: Role,
    /// Beside the plan that it runs with when its turn comes.
    pub candidates: Vec<Plan>,
}

/// Deals out each problem once.
pub struct Agenda {
    requested: HashSet<Problem>,
    /// By [`class`], the problem that is tuned for all its steps.
    stand_ins: HashMap<Problem, Problem>,
    seen: HashSet<Problem>,
    tasks: Vec<Task>,
}

impl Agenda {
    pub fn new(requested: &[Problem]) -> Self {
        let stand_ins = requested.iter().rev().map(|problem| (class(problem), *problem)).collect();
        Self { requested: requested.iter().copied().collect(), stand_ins, seen: HashSet::new(), tasks: Vec::new() }
    }

    /// Some requested `problems`, each after the steps of all its candidates, at coarse sizes.
    pub fn first_tasks(&mut self, queue: &Queue, problems: &[Problem]) -> Result<Vec<Task>> {
        problems.iter().try_for_each(|&problem| self.add(queue, problem))?;
        Ok(take(&mut self.tasks))
    }

    /// The steps of the plans that won, at finer sizes. Each problem that has any is timed again after them.
    pub fn finer_tasks(&mut self, queue: &Queue, problems: &[Problem]) -> Result<Vec<Task>> {
        for &problem in problems {
            let count = self.tasks.len();
            self.add_steps(queue, &problem, queue.planner().choose(&problem).plan, Grain::Fine)?;
            if self.tasks.len() > count {
                self.tasks.push(Task { problem, role: Role::Requested, candidates: Vec::new() });
            }
        }
        Ok(take(&mut self.tasks))
    }

    fn add(&mut self, queue: &Queue, problem: Problem) -> Result<()> {
        if !self.seen.insert(problem) {
            return Ok(());
        }
        let candidates = Plan::candidates(&problem, queue.device().gpu());
        candidates.iter().try_for_each(|&plan| self.add_steps(queue, &problem, plan, Grain::Coarse))?;
        let role = if self.requested.contains(&problem) { Role::Requested } else { Role::Step };
        if role == Role::Requested || candidates.len() > 1 {
            self.tasks.push(Task { problem, role, candidates });
        }
        Ok(())
    }

    fn add_steps(&mut self, queue: &Queue, whole: &Problem, plan: Plan, grain: Grain) -> Result<()> {
        let is_empty = |step: &Problem| step.m.min(step.n) == 0 || step.routine.has_rhs() && step.rhs == 0;
        for (step, _) in queue.planner().with_plan(whole.routine, plan).steps(whole)? {
            if !is_empty(&step) {
                let step = rounded(step.tuned_as(), whole, grain);
                let stand_in = *self.stand_ins.entry(class(&step)).or_insert(step);
                self.add(queue, stand_in)?;
            }
        }
        Ok(())
    }
}

/// The rows that steps are tuned at.
#[derive(Clone, Copy, PartialEq)]
enum Grain {
    /// Powers of two.
    Coarse,
    /// Also three quarters of those.
    Fine,
}

/// A blocked plan has steps of every height. An entry also serves fewer rows, so their sides are rounded up, but for
/// those that they share with the `whole`.
fn rounded(step: Problem, whole: &Problem, grain: Grain) -> Problem {
    let sides = [whole.m, whole.n, whole.rhs];
    let power = |side: usize| {
        let longer = sides.into_iter().filter(|&longer| longer >= side);
        if side == 0 { 0 } else { longer.fold(side.next_power_of_two(), usize::min) }
    };
    let finer = step.m.next_power_of_two() / 4 * 3;
    let m = if grain == Grain::Fine && finer >= step.m { finer.min(power(step.m)) } else { power(step.m) };
    let like_rows = |side| if side <= step.m { power(side).min(m) } else { power(side) };
    Problem { m, n: like_rows(step.n), rhs: like_rows(step.rhs), ..step }
}

/// The same shape, with batches that differ less than 16 times.
fn class(problem: &Problem) -> Problem {
    Problem { batch: (problem.batch.ilog2() as usize + 1) / 4, ..*problem }
}

#[cfg(test)]
mod tests {
    use magma_core::{Precision, plan::Routine};

    use super::*;

    #[test]
    fn steps_round_up_and_keep_the_sides_of_the_whole() {
        let whole = Problem::square(Routine::Geqrf, Precision::D, 300, 9);
        let step = |[m, n, rhs]: [usize; 3]| Problem { routine: Routine::Unmqr, m, n, rhs, ..whole };
        for (exact, expected) in [
            ([300, 32, 268], [300, 32, 300]),
            ([268, 32, 236], [300, 32, 256]),
            ([172, 32, 140], [192, 32, 192]),
            ([44, 44, 0], [48, 48, 0]),
            ([1, 1, 20], [1, 1, 32]),
        ] {
            assert_eq!(rounded(step(exact), &whole, Grain::Fine), step(expected));
        }
        assert_eq!(rounded(step([172, 32, 140]), &whole, Grain::Coarse), step([256, 32, 256]));
    }
}
