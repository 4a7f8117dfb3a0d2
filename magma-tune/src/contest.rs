//! Finds the fastest correct plan for one problem.

use std::iter::once;

use anyhow::{Context, Result};
use magma_core::{
    Queue,
    plan::{Plan, Problem},
};
use magma_tests::bench::{Bench, Timer};

use crate::log::{Event, Log};

/// A candidate this many times slower than the best so far is not run again.
const HOPELESS: f64 = 1.3;
/// A busy host can hold up a launch by this many ms, so a shorter time needs a second call to count as hopeless.
const DELAY_MS: f64 = 5.0;
/// The gain over the current plan that is more than noise.
const MARGIN: f64 = 1.015;
/// A measurement is the least of 2 calls, or of as many as fit in this many ms, up to `MOST_CALLS`.
const MEASUREMENT_MS: f64 = 0.5;
const MOST_CALLS: usize = 8;

#[derive(Clone, Copy)]
pub struct Entrant {
    pub plan: Plan,
    pub ms: f64,
}

/// All candidates run on the same operands.
pub struct Contest<'a> {
    pub queue: &'a Queue,
    pub problem: &'a Problem,
    pub bench: &'a mut dyn Bench,
    pub timer: &'a Timer,
    pub log: &'a mut Log,
}

impl Contest<'_> {
    /// `plans` starts with the current one. There is no winner if all of them fail.
    pub fn run(&mut self, plans: &[Plan]) -> Result<Option<Entrant>> {
        let (current, mut plans) = (plans[0], plans.to_vec());
        loop {
            let field = self.first_round(&plans)?;
            plans = field.iter().map(|entrant| entrant.plan).collect();
            if field.is_empty() {
                return Ok(None);
            }
            // Checking takes longer than timing, so only the winner is checked. If it fails, the contest starts again:
            // its time must not have put others out.
            let failed = match self.final_round(field, current)? {
                Ok(winner) if self.attempt(winner.plan, Self::verify)?.is_some() => {
                    self.log.record(self.problem, winner.plan, Event::Won(winner.ms))?;
                    return Ok(Some(winner));
                }
                Ok(Entrant { plan, .. }) | Err(plan) => plan,
            };
            plans.retain(|&plan| plan != failed);
        }
    }

    /// The ms of the problem on the queue `before` and under the winner, timed in turns. Nothing if a call fails.
    pub fn compare(&mut self, before: &Queue, winner: Entrant) -> Result<Option<[f64; 2]>> {
        let (problem, after) = (self.problem, self.queue.with_plan(self.problem.routine, winner.plan));
        let plans = |queue: &Queue| {
            let steps = queue.planner().steps(problem).into_iter().flatten().map(|(_, choice)| choice.plan);
            once(queue.planner().choose(problem).plan).chain(steps).collect::<Vec<_>>()
        };
        let (old, mut times) = (plans(before), [winner.ms; 2]);
        if old != plans(&after) {
            let Ok(least) = self.in_turns(&[before.clone(), after], 1 + calls(winner.ms))? else { return Ok(None) };
            times = [least[0], least[1]];
        }
        self.log.record(problem, old[0], Event::Before(times[0]))?;
        self.log.record(problem, winner.plan, Event::After(times[1]))?;
        Ok(Some(times))
    }

    fn first_round(&mut self, candidates: &[Plan]) -> Result<Vec<Entrant>> {
        let (mut field, mut best) = (Vec::new(), f64::INFINITY);
        for &plan in candidates {
            let measure = |contest: &mut Self, queue: &Queue| {
                // The first call loads the kernels, and cuBLAS's too.
                let mut ms = contest.time(queue)?.min(contest.time(queue)?);
                for call in 1..calls(ms) {
                    if ms > HOPELESS * best + if call == 1 { DELAY_MS } else { 0.0 } {
                        break;
                    }
                    ms = ms.min(contest.time(queue)?);
                }
                Ok(ms)
            };
            if let Some(ms) = self.attempt(plan, measure)? {
                self.log.record(self.problem, plan, Event::Timed(ms))?;
                field.push(Entrant { plan, ms });
                best = best.min(ms);
            }
        }
        Ok(field)
    }

    /// Times the two fastest again, with the current plan. Gives the best, or else a finalist that failed.
    fn final_round(&mut self, mut field: Vec<Entrant>, current: Plan) -> Result<Result<Entrant, Plan>> {
        field.sort_by(|a, b| a.ms.total_cmp(&b.ms));
        let places = field.iter().enumerate().filter(|(place, entrant)| *place < 2 || entrant.plan == current);
        let plans: Vec<_> = places.map(|(_, entrant)| entrant.plan).collect();
        let queues: Vec<_> = plans.iter().map(|&plan| self.queue.with_plan(self.problem.routine, plan)).collect();
        let finalists: Vec<_> = match self.in_turns(&queues, calls(field[0].ms))? {
            Ok(times) => plans.into_iter().zip(times).map(|(plan, ms)| Entrant { plan, ms }).collect(),
            Err(failed) => return Ok(Err(failed)),
        };
        finalists
            .iter()
            .try_for_each(|entrant| self.log.record(self.problem, entrant.plan, Event::Retimed(entrant.ms)))?;
        let score = |entrant: &Entrant| if entrant.plan == current { entrant.ms / MARGIN } else { entrant.ms };
        Ok(Ok(finalists.into_iter().min_by(|a, b| score(a).total_cmp(&score(b))).expect("the field is not empty")))
    }

    /// The least ms on each queue, over turns, so that drift hits all alike. Or else a plan that failed.
    fn in_turns(&mut self, queues: &[Queue], turns: usize) -> Result<Result<Vec<f64>, Plan>> {
        let mut times = vec![f64::INFINITY; queues.len()];
        for _ in 0..turns {
            for (queue, least) in queues.iter().zip(&mut times) {
                let plan = queue.planner().choose(self.problem).plan;
                let Some(ms) = self.attempt(plan, |contest, _| contest.time(queue))? else { return Ok(Err(plan)) };
                *least = least.min(ms);
            }
        }
        Ok(Ok(times))
    }

    fn time(&mut self, queue: &Queue) -> Result<f64> {
        Ok(self.timer.once(queue, self.bench)?.ms)
    }

    fn verify(&mut self, queue: &Queue) -> Result<()> {
        self.bench.clear(queue)?;
        self.time(queue)?;
        self.bench.check(queue)?.require_small()
    }

    /// Does `action` under `plan`. A failure is logged and passed over, unless the GPU cannot go on after it.
    fn attempt<R>(&mut self, plan: Plan, action: impl FnOnce(&mut Self, &Queue) -> Result<R>) -> Result<Option<R>> {
        match action(self, &self.queue.with_plan(self.problem.routine, plan)) {
            Ok(result) => Ok(Some(result)),
            Err(error) => {
                self.log.record(self.problem, plan, Event::Failed(&error))?;
                self.queue.synchronize().with_context(|| format!("the GPU faulted under {plan}"))?;
                Ok(None)
            }
        }
    }
}

fn calls(ms: f64) -> usize {
    ((MEASUREMENT_MS / ms) as usize).clamp(2, MOST_CALLS)
}

#[cfg(test)]
mod tests {
    use std::{collections::HashSet, env, thread::sleep, time::Duration};

    use anyhow::ensure;
    use magma_core::{Precision, plan::Routine};
    use magma_tests::{
        bench::{self, Pool, Residual},
        terminal::open_device,
    };

    use super::*;

    const BROKEN: usize = 11;
    const WRONG: usize = 12;

    fn problem() -> Problem {
        Problem::square(Routine::Getrf, Precision::D, 4, 2)
    }

    /// A real factorization that takes as many ms more as its plan's block has columns, unless the plan has a fault.
    /// The first call of each plan takes longer than any.
    struct Faulty<'a>(Box<dyn Bench + 'a>, HashSet<usize>);

    impl Bench for Faulty<'_> {
        fn restore(&mut self, queue: &Queue) -> Result<()> {
            self.0.restore(queue)
        }

        fn call(&mut self, queue: &Queue) -> Result<()> {
            let Plan::Blocked { block, .. } = queue.planner().choose(&problem()).plan else { unreachable!() };
            ensure!(block != BROKEN, "it does not compile");
            queue.synchronize()?;
            sleep(Duration::from_millis(block as u64 + if self.1.insert(block) { 400 } else { 0 }));
            // Factoring twice leaves a sound `info` beside wrong factors.
            (0..if block == WRONG { 2 } else { 1 }).try_for_each(|_| self.0.call(queue))
        }

        fn clear(&mut self, queue: &Queue) -> Result<()> {
            self.0.clear(queue)
        }

        fn check(&self, queue: &Queue) -> Result<Residual> {
            self.0.check(queue)
        }
    }

    #[test]
    fn the_fastest_correct_candidate_wins_and_failures_are_logged() -> Result<()> {
        let device = open_device(Some(&env::var("MAGMA_TEST_DEVICE").unwrap_or("host".into())))?;
        let (queue, problem) = (&device.queue()?, &problem());
        let blocked = |block| Plan::Blocked { block, leaf: 4, streams_from: Plan::NEVER_STREAMED };
        let (pool, timer, log) =
            (Pool::random(queue, &(*problem).into())?, &Timer::new(queue)?, &mut Log::create(None, false)?);
        let bench = &mut Faulty(bench::new(queue, &(*problem).into(), &pool)?, HashSet::new());
        let mut contest = Contest { queue, problem, bench, timer, log };
        let winner = contest.run(&[200, 150, BROKEN, WRONG, 50].map(blocked))?;
        assert_eq!(winner.map(|winner| winner.plan), Some(blocked(50)));
        assert!(contest.log.failures[0].ends_with("it does not compile"));
        assert!(contest.log.failures[1].contains("residual ratio"));
        assert!(contest.run(&[BROKEN, WRONG].map(blocked))?.is_none());
        Ok(())
    }
}
