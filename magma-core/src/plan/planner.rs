//! Finds the plan for a call.

use std::sync::Arc;

use magma_kernels::Kernel;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::{Entry, Plan, Problem, Routine, Tables, blas::is_deep, heuristic, large};
use crate::{Gpu, Result, backend::cuda, program::Program};

/// Where a plan comes from, in the order of look-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// [`Queue::with_plan`](crate::Queue::with_plan)
    Caller,
    /// The user's table.
    User,
    /// The table that the library has for this GPU.
    Shipped,
    /// The table that the library has for another GPU of the same compute capability.
    Architecture,
    /// [`Plan::heuristic`]
    Heuristic,
}

/// The plan that a problem runs with, and why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Choice {
    /// It fits the problem.
    pub plan: Plan,
    /// Where it comes from.
    pub origin: Origin,
    /// Its entry, if it comes from a table.
    pub entry: Option<Entry>,
}

impl Choice {
    fn new(plan: Plan, origin: Origin) -> Self {
        Self { plan, origin, entry: None }
    }
}

/// The heuristic's plan for each problem so far, and its single operation. Some take many microseconds to find.
type Heuristics = FxHashMap<Problem, (Plan, Option<Plan>)>;
const MOST_HEURISTICS: usize = 4096;

/// Chooses the plans of a [`Queue`](crate::Queue). It needs only a description of the GPU.
#[derive(Clone, Debug)]
pub struct Planner {
    gpu: Option<Gpu>,
    given: [Option<Plan>; Routine::ALL.len()],
    tables: Tables,
    heuristics: Arc<Mutex<Heuristics>>,
}

impl Planner {
    /// For `gpu` or, without one, for the host.
    pub fn new(gpu: Option<Gpu>, tables: Tables) -> Self {
        Self { gpu, given: Default::default(), tables, heuristics: Arc::default() }
    }

    /// See [`Queue::with_plan`](crate::Queue::with_plan).
    pub fn with_plan(&self, routine: Routine, plan: Plan) -> Self {
        let mut planner = self.clone();
        planner.given[routine as usize] = Some(plan);
        planner
    }

    /// The same, with other tables.
    pub fn with_tables(&self, tables: Tables) -> Self {
        Self { tables, ..self.clone() }
    }

    pub(crate) fn gpu(&self) -> Option<&Gpu> {
        self.gpu.as_ref()
    }

    /// The plan that `problem` would run with.
    pub fn choose(&self, problem: &Problem) -> Choice {
        self.look_up(problem, |_| true).unwrap_or_else(|| Choice::new(self.heuristics(problem).0, Origin::Heuristic))
    }

    /// The other problems that `problem` would run as its steps, in order, in column-major layout.
    ///
    /// # Errors
    /// The routine does not take such a shape.
    pub fn steps(&self, problem: &Problem) -> Result<Vec<(Problem, Choice)>> {
        let mut steps = Program::rehearse(self, problem)?.into_choices();
        steps.retain(|(step, _)| step != problem);
        Ok(steps)
    }

    /// The kernels that `problem` would run in column-major layout.
    ///
    /// # Errors
    /// The routine does not take such a shape.
    pub fn kernels(&self, problem: &Problem) -> Result<Vec<Kernel>> {
        let ops = Program::rehearse(self, problem)?.ops;
        Ok(self.gpu.as_ref().map(|gpu| cuda::kernels(gpu, problem.precision, &ops)).unwrap_or_default())
    }

    /// The width of the blocks that `problem` is dealt in: that of its panels, but with two for each of `lanes`.
    pub(crate) fn block(&self, problem: &Problem, lanes: usize) -> usize {
        match self.choose(problem) {
            Choice { plan: Plan::Large { block, .. }, origin: Origin::Caller, .. } => block,
            Choice { plan, .. } => {
                let block = if let Plan::Large { block, .. } = plan { block } else { large::usual_block(problem) };
                block.min(problem.n.div_ceil(2 * lanes).max(1).next_multiple_of(32))
            }
        }
    }

    /// A single operation, if some kernel holds the problem.
    pub(crate) fn choose_leaf(&self, problem: &Problem) -> Option<Choice> {
        let found = self.look_up(problem, Plan::is_leaf);
        found.or_else(|| Some(Choice::new(self.heuristics(problem).1?, Origin::Heuristic)))
    }

    /// A plan for a factorization that [`is_for_large`](Plan::is_for_large).
    pub(crate) fn choose_large(&self, problem: &Problem) -> Choice {
        self.look_up(problem, Plan::is_for_large).unwrap_or_else(|| match self.heuristics(problem).0 {
            plan if plan.is_for_large() => Choice::new(plan, Origin::Heuristic),
            _ => self.large_heuristic(problem, large::heuristic),
        })
    }

    /// The same without [`Plan::Large`].
    pub(crate) fn choose_panel(&self, problem: &Problem) -> Choice {
        let wanted = |plan: &Plan| plan.is_leaf() || matches!(plan, Plan::Halved { .. });
        self.look_up(problem, wanted).unwrap_or_else(|| match self.heuristics(problem).0 {
            plan if wanted(&plan) => Choice::new(plan, Origin::Heuristic),
            _ => self.large_heuristic(problem, large::panel_heuristic),
        })
    }

    fn large_heuristic(&self, problem: &Problem, heuristic: fn(&Problem, &Gpu, Option<Plan>) -> Plan) -> Choice {
        let plan = self.gpu.as_ref().map(|gpu| heuristic(problem, gpu, self.heuristics(problem).1));
        Choice::new(plan.unwrap_or(Plan::Lapack), Origin::Heuristic)
    }

    /// A plan that is `wanted`: the caller's or a table's, or else the first among the candidates.
    pub(crate) fn plan_among(&self, problem: &Problem, wanted: fn(&Plan) -> bool) -> Option<Plan> {
        let found = self.look_up(problem, wanted).map(|choice| choice.plan);
        found
            .or_else(|| self.heuristics(problem).1.filter(wanted))
            .or_else(|| Plan::candidates(problem, self.gpu.as_ref()).into_iter().find(wanted))
    }

    fn look_up(&self, problem: &Problem, wanted: fn(&Plan) -> bool) -> Option<Choice> {
        let usable = |plan: &Plan| wanted(plan) && plan.fits(problem, self.gpu.as_ref());
        if let Some(plan) = self.given[problem.routine as usize].filter(usable) {
            return Some(Choice::new(plan, Origin::Caller));
        }
        let (entry, origin) = self.tables.look_up(&problem.tuned_as(), self.gpu.as_ref(), usable)?;
        let timed = entry.problem(problem.routine, problem.precision);
        let misleads = [is_deep, large::is_few, large::is_few_and_wide]
            .iter()
            .any(|is_special| is_special(problem) && !is_special(&timed));
        let choice = (!misleads).then_some(Choice { plan: entry.plan, origin, entry: Some(entry) })?;
        Some(self.with_border(problem, choice).filter(|bordered| usable(&bordered.plan)).unwrap_or(choice))
    }

    /// A table has few of the orders just past a multiple of 32. For the others, the plan for that multiple with a
    /// border does better than the `nearest` entry's kernel, whose last warp would be almost idle.
    fn with_border(&self, problem: &Problem, nearest: Choice) -> Option<Choice> {
        let has_border = |m| m > 32 && (1..=Plan::MAX_BORDER).contains(&Plan::border(m));
        let is_missed = has_border(problem.m) && problem.m == problem.n && !has_border(nearest.entry?.m);
        match (problem.routine, nearest.plan) {
            (Routine::Getrf, Plan::Tiled(_)) if is_missed => {}
            (Routine::Gesv, Plan::Tiled(_)) if is_missed => return Some(Choice { plan: Plan::Composed, ..nearest }),
            _ => return None,
        }
        let whole = problem.m - Plan::border(problem.m);
        let choice =
            self.look_up(&Problem { m: whole, n: whole, ..*problem }, |plan| matches!(plan, Plan::Tiled(_)))?;
        let Plan::Tiled(shape) = choice.plan else { return None };
        Some(Choice { plan: Plan::Bordered(shape), ..choice })
    }

    fn heuristics(&self, problem: &Problem) -> (Plan, Option<Plan>) {
        let mut known = self.heuristics.lock();
        if known.len() >= MOST_HEURISTICS {
            known.clear();
        }
        let gpu = self.gpu.as_ref();
        *known.entry(*problem).or_insert_with(|| (Plan::heuristic(problem, gpu), heuristic::leaf(problem, gpu)))
    }
}
