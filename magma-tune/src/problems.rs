//! What is tuned, and in which order.

use clap::Args;
use itertools::iproduct;
use magma_core::{
    Precision,
    plan::{Problem, Routine},
};
use magma_tests::{case::parse_routine, suite::grid_batch, terminal::Precisions};

/// The odd ones stand for the sizes that are just past a power of two, whose rows are ragged and unaligned.
const SIZES: [usize; 32] = [
    2, 3, 4, 6, 8, 10, 12, 16, 20, 24, 28, 32, 36, 40, 48, 64, 71, 80, 96, 128, 135, 160, 192, 256, 263, 320, 384, 512,
    519, 640, 768, 1024,
];
/// The sizes that are also tuned for few matrices and for many right-hand sides.
const THIN_SIZES: [usize; 8] = [8, 16, 32, 64, 128, 256, 512, 1024];
const FEW_MATRICES: usize = 16;
const MANY_RHS: usize = 32;
/// The panels of blocked factorizations.
const PANEL_ROWS: [usize; 7] = [256, 263, 512, 519, 768, 1024, 2048];
const PANEL_COLUMNS: [usize; 2] = [64, 128];
const PANEL_BATCH: usize = 128;
/// One factorization past the grid, as (order, batch count).
const LARGE: (usize, usize) = (2048, 32);

/// Narrows the sweep.
#[derive(Args)]
pub struct Selection {
    /// Only these routines: getrf, getrs, getri, gesv, inverse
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
    pub fn problems(&self) -> Vec<Problem> {
        let routines = if self.routine.is_empty() { &Routine::ALL[..] } else { &self.routine };
        let mut problems = Vec::new();
        for (&routine, &precision) in iproduct!(routines, &self.precision.0) {
            for problem in self.shapes(routine, precision) {
                let batches = if self.batch.is_empty() { &[problem.batch][..] } else { &self.batch };
                problems.extend(batches.iter().map(|&batch| Problem { batch, ..problem }));
            }
        }
        problems.sort_by_key(|problem| (stage(problem), problem.n, *problem));
        problems.dedup();
        problems
    }

    fn shapes(&self, routine: Routine, precision: Precision) -> Vec<Problem> {
        let square = |n, batch| Problem::square(routine, precision, n, batch);
        let sizes = |default: &[usize]| if self.size.is_empty() { default.to_vec() } else { self.size.clone() };
        let mut problems: Vec<_> = sizes(&SIZES).into_iter().map(|n| square(n, grid_batch(n))).collect();
        for n in sizes(&THIN_SIZES) {
            problems.push(square(n, FEW_MATRICES));
            if routine == Routine::Getrs {
                problems.extend([MANY_RHS, n].map(|rhs| Problem { rhs, ..square(n, grid_batch(n.max(rhs))) }));
                problems.push(Problem { rhs: n, ..square(n, FEW_MATRICES) });
            }
        }
        if routine == Routine::Getrf {
            let panels = iproduct!(PANEL_ROWS, PANEL_COLUMNS).map(|(m, n)| Problem { m, ..square(n, PANEL_BATCH) });
            let wanted = |problem: &Problem| self.size.is_empty() || self.size.contains(&problem.m);
            problems.extend(panels.chain([square(LARGE.0, LARGE.1)]).filter(wanted));
        }
        problems
    }
}

/// Plans are composed of problems of an earlier stage, or of narrower ones of their own.
fn stage(problem: &Problem) -> u8 {
    match problem.routine {
        Routine::Getrf if problem.n <= PANEL_COLUMNS[1] => 0,
        Routine::Getrs => 1,
        Routine::Getrf => 2,
        Routine::Getri => 3,
        Routine::Gesv => 4,
        Routine::Inverse => 5,
    }
}
