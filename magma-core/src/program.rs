//! A call is written down as leaf operations before any of them runs. The backend can then compile their kernels in
//! parallel, and meet every error that is not a device fault while the inputs are still untouched.

use crate::{
    Layout, Precision, Queue, Result,
    backend::Op,
    lu,
    matrix::View,
    plan::{Plan, Planner, Problem, Routine},
};

pub(crate) struct Program<'a> {
    planner: &'a Planner,
    precision: Precision,
    pub ops: Vec<Op>,
}

impl<'a> Program<'a> {
    /// Runs what `write` writes down.
    ///
    /// # Safety
    /// The operations must meet the conditions of [`Backend::run`](crate::backend::Backend::run).
    pub unsafe fn run(queue: &'a Queue, precision: Precision, write: impl FnOnce(&mut Self)) -> Result<()> {
        let mut program = Self { planner: &queue.planner, precision, ops: Vec::new() };
        write(&mut program);
        // SAFETY: the caller's promise.
        unsafe { queue.backend.run(precision, &program.ops) }
    }

    /// What `problem` would run on dense column-major matrices. The views lead nowhere.
    pub fn rehearse(planner: &'a Planner, problem: &Problem) -> Result<Self> {
        let &Problem { routine, precision, m, n, rhs, batch } = problem;
        let view = |size, rows, columns| {
            let layout = Layout::column_major(rows, columns, batch);
            layout.check_dimensions().map(|()| View::strided(0, size, layout))
        };
        let (a, b) = (view(precision.size(), m, n)?, view(precision.size(), m, rhs)?);
        let (pivots, info) = (view(4, m.min(n), 1)?, view(4, 1, 1)?);
        let mut program = Self { planner, precision, ops: Vec::new() };
        match routine {
            Routine::Getrf => lu::factor::write(&mut program, a, a, pivots, info),
            Routine::Getrs => lu::solve::write_getrs(&mut program, lu::Transpose::No, a, pivots, b),
            Routine::Gesv => lu::solve::write_gesv(&mut program, a, pivots, b, info),
            Routine::Getri => lu::inverse::write_getri(&mut program, a, pivots, a, info),
            Routine::Inverse => {
                let lu = lu::inverse::Factorization { factors: a, pivots, info, determinants: None };
                lu::inverse::write_inverse(&mut program, planner.plan(problem).0, a, lu, a);
            }
        }
        Ok(program)
    }

    /// Adds `op`, unless it has nothing to do.
    pub fn push(&mut self, op: Op) {
        if !op.is_empty() {
            self.ops.push(op);
        }
    }

    /// The plan for `routine` on the matrices `a`, with `rhs` right-hand sides each.
    pub fn plan(&self, routine: Routine, a: View, rhs: usize) -> Plan {
        self.planner.plan(&self.problem(routine, a, rhs)).0
    }

    /// The best plan that is a single operation.
    pub fn leaf_plan(&self, routine: Routine, a: View, rhs: usize) -> Plan {
        self.planner.leaf_plan(&self.problem(routine, a, rhs))
    }

    fn problem(&self, routine: Routine, a: View, rhs: usize) -> Problem {
        Problem { routine, precision: self.precision, m: a.rows, n: a.columns, rhs, batch: a.count }
    }
}
