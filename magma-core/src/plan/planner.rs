//! Finds the plan for a call.

use std::{fmt, sync::Arc};

use super::{Plan, Problem, Routine, Table, heuristic};
use crate::Gpu;

/// Where a plan comes from, in the order of look-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// [`Queue::with_plan`](crate::Queue::with_plan)
    Caller,
    /// The queue's [`Table`].
    Table,
    /// [`Plan::heuristic`]
    Heuristic,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone)]
pub(crate) struct Planner {
    gpu: Option<Gpu>,
    given: [Option<Plan>; Routine::ALL.len()],
    table: Option<Arc<Table>>,
}

impl Planner {
    pub fn new(gpu: Option<Gpu>) -> Self {
        Self { table: gpu.as_ref().and_then(Table::shipped), given: Default::default(), gpu }
    }

    pub fn with_plan(&self, routine: Routine, plan: Plan) -> Self {
        let mut planner = self.clone();
        planner.given[routine as usize] = Some(plan);
        planner
    }

    pub fn with_table(&self, table: Table) -> Self {
        Self { table: Some(Arc::new(table)), ..self.clone() }
    }

    pub fn plan(&self, problem: &Problem) -> (Plan, Origin) {
        self.look_up(problem, |_| true)
            .unwrap_or_else(|| (Plan::heuristic(problem, self.gpu.as_ref()), Origin::Heuristic))
    }

    /// A single operation, for a panel or a triangle of a plan that fits.
    pub fn leaf_plan(&self, problem: &Problem) -> Plan {
        self.leaf_plan_if_any(problem).expect("plans fit only if their leaves do")
    }

    /// A single operation, if some kernel holds the problem.
    pub fn leaf_plan_if_any(&self, problem: &Problem) -> Option<Plan> {
        let found = self.look_up(problem, Plan::is_leaf).map(|(plan, _)| plan);
        found.or_else(|| heuristic::leaf(problem, self.gpu.as_ref()))
    }

    /// A plan that is `wanted`: the caller's or the table's, or else the first among the candidates.
    pub fn plan_among(&self, problem: &Problem, wanted: fn(&Plan) -> bool) -> Option<Plan> {
        let found = self.look_up(problem, wanted).map(|(plan, _)| plan);
        found
            .or_else(|| heuristic::leaf(problem, self.gpu.as_ref()).filter(wanted))
            .or_else(|| Plan::candidates(problem, self.gpu.as_ref()).into_iter().find(wanted))
    }

    fn look_up(&self, problem: &Problem, wanted: fn(&Plan) -> bool) -> Option<(Plan, Origin)> {
        let usable = |plan: &Plan| wanted(plan) && plan.fits(problem, self.gpu.as_ref());
        let given = self.given[problem.routine as usize].filter(usable).map(|plan| (plan, Origin::Caller));
        let table = self.table.as_ref().filter(|_| !super::blas::is_deep(problem));
        given.or_else(|| Some((table?.nearest(&problem.tuned_as(), usable)?, Origin::Table)))
    }
}
