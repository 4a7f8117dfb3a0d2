//! Splits a call into pieces that the algorithms for one size can write: classes of matrices, or single ones.

use std::ops::Range;

use itertools::Itertools;
#[cfg(feature = "host")]
use rayon::prelude::*;

use super::table::{Class, Table};
use crate::{
    Precision, Queue, Result,
    matrix::View,
    plan::{Plan, Planner, Problem, Routine},
    program::Program,
};

/// A matrix with both sides above this has work for a whole GPU, and would keep a block far too long.
const LARGE_SIDE: usize = 1024;
/// A launch for fewer matrices leaves much of a GPU idle.
const FULL_LAUNCH: usize = 1024;

/// A plan whose kernel runs a class of matrices, the largest of which are as in `problem`.
pub(crate) fn plan(planner: &Planner, problem: &Problem) -> Option<Plan> {
    // The kernels for fewer rows are compiled for one size.
    let problem = Problem { m: problem.m.max(32), n: problem.n.max(32), ..*problem };
    match problem.routine {
        Routine::Getrf => planner.plan_among(&problem, |plan| matches!(plan, Plan::Tiled(_))),
        Routine::Getrs | Routine::Potrs => {
            planner.plan_among(&problem, |plan| matches!(plan, Plan::Tiled(_) | Plan::Vector(_)))
        }
        Routine::Potrf => planner.plan_among(&problem, |plan| matches!(plan, Plan::Chunked(_))),
        // The backend runs any other plan of a product as `Plan::Product`.
        _ => Some(planner.choose(&problem).plan),
    }
}

/// Some of a call's matrices.
#[derive(Clone)]
pub(super) enum Piece<'a> {
    One(usize),
    /// Places in the sorted list of a table.
    Class(&'a Table, Range<usize>),
}

impl Piece<'_> {
    pub fn of(&self, table: &Table) -> View {
        match self {
            Self::One(k) => table.one(*k),
            Self::Class(leader, places) => table.some(leader, places.clone()),
        }
    }

    /// For an argument that has one size for all matrices.
    pub fn of_uniform(&self, view: View) -> View {
        match self {
            Self::One(k) => view.matrices(*k..k + 1),
            // The kernel finds each by its number.
            Self::Class(_, places) => View { count: places.len(), ..view },
        }
    }
}

pub(super) struct Call<'a> {
    pub routine: Routine,
    pub precision: Precision,
    /// The argument whose shapes decide the kernels. Where its matrix is empty, there is nothing to do but clear `info`.
    pub leader: &'a Table,
    pub info: Option<View>,
}

impl Call<'_> {
    /// Runs what `write` writes down for each piece.
    ///
    /// # Safety
    /// As for [`Program::run`], with the operations of different matrices independent of one another.
    pub unsafe fn run(&self, queue: &Queue, write: impl Fn(&mut Program, &Piece) + Sync) -> Result<()> {
        let (leader, precision) = (self.leader, self.precision);
        let write_one = |program: &mut Program, &k: &u32| write(program, &Piece::One(k as usize));
        let clear_info = |program: &mut Program| {
            if let Some(info) = self.info.filter(|info| leader.sorted.len() < info.count) {
                program.find_zero_on_diagonal(leader.one(0).block(0..0, 0..0).broadcast(info.count), info);
            }
        };
        #[cfg(feature = "host")]
        if queue.cuda_stream().is_none() {
            // SAFETY: the caller's promise. No two threads have the same matrix.
            return unsafe {
                Program::run(queue, precision, clear_info)?;
                leader
                    .sorted
                    .par_iter()
                    .try_for_each(|k| Program::run(queue, precision, |program| write_one(program, k)))
            };
        }
        // SAFETY: the caller's promise. The tables are freed in the order of the queue.
        unsafe {
            Program::run(queue, precision, |program| {
                clear_info(program);
                for class in self.classes() {
                    if self.has_plan(&queue.planner, &class) {
                        write(program, &Piece::Class(leader, class.places));
                    } else {
                        leader.sorted[class.places].iter().for_each(|k| write_one(program, k));
                    }
                }
            })
        }
    }

    /// Where a kernel takes any size, a small class takes in those after it, down to half its sides.
    fn classes(&self) -> impl Iterator<Item = Class> {
        let takes_any_size = matches!(self.routine, Routine::Potrf | Routine::Gemm);
        self.leader.classes.iter().cloned().coalesce(move |first, next| {
            let is_alike = 2 * next.rows >= first.rows && (first.columns / 2..=first.columns).contains(&next.columns);
            if takes_any_size && is_alike && first.places.len() < FULL_LAUNCH && !is_large(&first) {
                Ok(Class { places: first.places.start..next.places.end, ..first })
            } else {
                Err((first, next))
            }
        })
    }

    /// Some kernel solves with every triangle that is not large, but a tall matrix may be too much for a block.
    fn has_plan(&self, planner: &Planner, class: &Class) -> bool {
        let Self { routine, precision, leader, .. } = *self;
        let View { rows: m, columns: n, count: batch, .. } = leader.some(leader, class.places.clone());
        let is_factorization = matches!(routine, Routine::Getrf | Routine::Potrf);
        !is_large(class)
            && (!is_factorization || plan(planner, &Problem { routine, precision, m, n, rhs: 0, batch }).is_some())
    }
}

fn is_large(class: &Class) -> bool {
    class.rows.min(class.columns) > LARGE_SIDE
}
