//! Each routine's time before and after.

use std::{collections::BTreeMap, fmt};

use magma_core::plan::{Problem, Routine};

/// By routine, each problem's ms before and after.
#[derive(Default)]
pub struct Summary(BTreeMap<Routine, BTreeMap<Problem, [f64; 2]>>);

impl Summary {
    pub fn add(&mut self, problem: Problem, times: [f64; 2]) {
        self.0.entry(problem.routine).or_default().insert(problem, times);
    }
}

/// The sums of the times, and the geometric mean and the largest of the speed-ups.
impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.is_empty() {
            writeln!(f, "routine  problems   before ms    after ms  speed-up  at most")?;
        }
        for (routine, times) in &self.0 {
            let [before, after] = [0, 1].map(|when| times.values().map(|pair| pair[when]).sum::<f64>());
            let (gains, count) = (times.values().map(|[before, after]| before / after), times.len());
            let (mean, most) =
                ((gains.clone().map(f64::ln).sum::<f64>() / count as f64).exp(), gains.fold(0.0, f64::max));
            writeln!(f, "{routine:8} {count:8} {before:11.3} {after:11.3} {mean:9.2} {most:8.2}")?;
        }
        Ok(())
    }
}
