//! Finds the fastest correct plan for one problem.

use anyhow::{Context, Result};
use magma_core::{
    Queue,
    plan::{Plan, Problem},
};
use magma_tests::bench::{Bench, Timer};

use crate::log::{Event, Log};

/// A candidate this many times slower than the best so far is not run again.
const HOPELESS: f64 = 1.3;
/// What a first call may lose to cold caches, in ms.
const COLD_MS: f64 = 0.1;
/// The gain over the heuristic that is more than noise.
const MARGIN: f64 = 1.01;
/// A measurement is the least of 2 calls, or of as many as fit in this many ms, up to `MOST_CALLS`.
const MEASUREMENT_MS: f64 = 0.5;
const MOST_CALLS: usize = 8;

#[derive(Clone, Copy)]
struct Entrant {
    plan: Plan,
    ms: f64,
}

/// A plan that passed its check.
pub struct Winner {
    pub plan: Plan,
    /// The heuristic's time over the winner's, unless the heuristic failed.
    pub gain: Option<f64>,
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
    /// `candidates` starts with the heuristic. There is no winner if all of them fail.
    pub fn run(&mut self, candidates: &[Plan]) -> Result<Option<Winner>> {
        let heuristic = candidates[0];
        let mut field = self.first_round(candidates)?;
        while !field.is_empty() {
            let Some(Entrant { plan, ms }) = self.final_round(&mut field, heuristic)? else { continue };
            if self.attempt(plan, Self::verify)?.is_some() {
                self.log.record(self.problem, plan, Event::Won(Some(ms)))?;
                let gain = field.iter().find(|entrant| entrant.plan == heuristic).map(|entrant| entrant.ms / ms);
                return Ok(Some(Winner { plan, gain }));
            }
            field.retain(|entrant| entrant.plan != plan);
        }
        Ok(None)
    }

    fn first_round(&mut self, candidates: &[Plan]) -> Result<Vec<Entrant>> {
        let (mut field, mut best) = (Vec::new(), f64::INFINITY);
        for &plan in candidates {
            let measure = |contest: &mut Self, queue: &Queue| {
                let warm_up = contest.time(queue)?;
                // cuBLAS loads its kernels in their first call, so only a leaf can be judged by its warm-up.
                if plan.is_leaf() && warm_up > HOPELESS * best + COLD_MS {
                    return Ok(warm_up);
                }
                let mut ms = contest.time(queue)?;
                for _ in 1..if ms > HOPELESS * best { 0 } else { calls(ms) } {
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

    /// Times the two fastest again, and the heuristic if it has a chance, in turns so that drift hits all alike.
    /// Returns the best, or nothing if a finalist failed and has left the field.
    fn final_round(&mut self, field: &mut Vec<Entrant>, heuristic: Plan) -> Result<Option<Entrant>> {
        field.sort_by(|a, b| a.ms.total_cmp(&b.ms));
        let best = field[0].ms;
        let qualifies =
            |&place: &usize| place < 2 || field[place].plan == heuristic && field[place].ms < HOPELESS * best;
        let finalists: Vec<_> = (0..field.len()).filter(qualifies).collect();
        let mut times = vec![f64::INFINITY; finalists.len()];
        for _ in 0..calls(best) {
            for (&place, least) in finalists.iter().zip(&mut times) {
                let Some(ms) = self.attempt(field[place].plan, Self::time)? else {
                    field.remove(place);
                    return Ok(None);
                };
                *least = least.min(ms);
            }
        }
        for (&place, ms) in finalists.iter().zip(times) {
            field[place].ms = ms;
            self.log.record(self.problem, field[place].plan, Event::Retimed(ms))?;
        }
        let score = |entrant: &Entrant| if entrant.plan == heuristic { entrant.ms / MARGIN } else { entrant.ms };
        Ok(finalists.into_iter().map(|place| field[place]).min_by(|a, b| score(a).total_cmp(&score(b))))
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
    use std::{thread::sleep, time::Duration};

    use anyhow::ensure;
    use magma_core::{Device, Precision, plan::Routine};
    use magma_tests::bench::Residual;

    use super::*;

    const BROKEN: usize = 1;
    const WRONG: usize = 2;

    /// Takes as many milliseconds as its plan's block has columns.
    struct Script {
        problem: Problem,
        block: usize,
    }

    impl Bench for Script {
        fn restore(&mut self, _: &Queue) -> Result<()> {
            Ok(())
        }

        fn call(&mut self, queue: &Queue) -> Result<()> {
            let Plan::Blocked { block, .. } = queue.plan(&self.problem).0 else { unreachable!("all are blocked") };
            ensure!(block != BROKEN, "it does not compile");
            sleep(Duration::from_millis(block as u64));
            self.block = block;
            Ok(())
        }

        fn clear(&mut self, _: &Queue) -> Result<()> {
            Ok(())
        }

        fn check(&self, _: &Queue) -> Result<Residual> {
            Ok(Residual { ratio: if self.block == WRONG { 1e6 } else { 1.0 }, matrix: 0 })
        }
    }

    #[test]
    fn the_fastest_correct_candidate_wins_and_failures_are_logged() -> Result<()> {
        let (queue, problem) = (&Device::host().queue()?, Problem::square(Routine::Getrf, Precision::D, 8, 1));
        let blocked = |block| Plan::Blocked { block, leaf: 1, streams_from: Plan::NEVER_STREAMED };
        let (bench, timer, log) = (&mut Script { problem, block: 0 }, &Timer::new(queue)?, &mut Log::create(None)?);
        let mut contest = Contest { queue, problem: &problem, bench, timer, log };
        let winner = contest.run(&[150, BROKEN, WRONG, 10].map(blocked))?;
        assert_eq!(winner.map(|winner| winner.plan), Some(blocked(10)));
        assert!(contest.log.failures[0].ends_with("it does not compile"));
        assert!(contest.log.failures[1].contains("residual ratio"));
        assert!(contest.run(&[BROKEN, WRONG].map(blocked))?.is_none());
        Ok(())
    }
}
