//! What is tuned, and in which order.

use anyhow::{Result, ensure};
use clap::Args;
use itertools::iproduct;
use magma_core::plan::{Problem, Routine};
use magma_tests::{case::parse_routine, terminal::Precisions};

use crate::shapes::{LU_PANEL_COLUMNS, Shapes};

/// Narrows the sweep.
#[derive(Args)]
pub struct Selection {
    /// Only these routines: getrf, getrs, getri, gesv, inverse, potrf, potrs, posv, geqrf, ungqr, unmqr, gemm, gemv
    #[arg(long, value_delimiter = ',', value_parser = parse_routine)]
    routine: Vec<Routine>,
    /// Only these precisions
    #[arg(short, long, default_value = "sdcz")]
    precision: Precisions,
    /// Matrices with these numbers of rows, in place of the default list
    #[arg(short = 'n', long, value_delimiter = ',', value_parser = parse_count)]
    size: Vec<usize>,
    /// These batch counts, in place of one that fills the GPU and a small one
    #[arg(long, value_delimiter = ',', value_parser = parse_count)]
    batch: Vec<usize>,
}

fn parse_count(text: &str) -> Result<usize, std::num::ParseIntError> {
    text.parse().map(std::num::NonZero::get)
}

impl Selection {
    /// The problems, each after those that its plans are composed of.
    pub fn problems(&self) -> Result<Vec<Problem>> {
        let routines = if self.routine.is_empty() { &Routine::ALL[..] } else { &self.routine };
        let mut problems = Vec::new();
        for (&routine, &precision) in iproduct!(routines, &self.precision.0) {
            let shapes = Shapes { routine, precision, sizes: &self.size }.problems();
            ensure!(
                self.routine.is_empty() || !shapes.is_empty(),
                "{routine} has no plans to choose from at these sizes"
            );
            for problem in shapes {
                let batches = if self.batch.is_empty() { &[problem.batch][..] } else { &self.batch };
                problems.extend(batches.iter().map(|&batch| Problem { batch, ..problem }));
            }
        }
        problems.sort_by_key(|problem| (stage(problem), problem.n, *problem));
        problems.dedup();
        Ok(problems)
    }
}

/// Plans are composed of problems of an earlier stage, or of narrower ones of their own.
fn stage(problem: &Problem) -> u8 {
    match problem.routine {
        Routine::Gemm | Routine::Gemv | Routine::Unmqr => 0,
        Routine::Getrf if problem.n <= LU_PANEL_COLUMNS[1] => 1,
        Routine::Getrs => 2,
        Routine::Getrf | Routine::Potrf | Routine::Geqrf => 3,
        Routine::Getri | Routine::Potrs | Routine::Ungqr => 4,
        _ => 5,
    }
}
