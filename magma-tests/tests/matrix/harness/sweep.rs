//! A forced plan with the shapes that it is tried on: a row of a routine's table.
//!
//! Compiling is the cost. A row fixes all that selects a kernel, and crosses it with what a kernel takes at run time.

use magma_core::{
    Order, Precision, Transpose,
    plan::{Plan, Problem, Routine, TileShape, VectorShape, WarpShape},
};

use super::{
    setting::{Depth, depth, device, h100},
    storage::{Placement, Storage},
    trial::Trial,
};

// A cap on registers depends on the precision, so the rows leave it at 0.

pub fn warp(lanes: u8) -> Plan {
    Plan::Warp(WarpShape { lanes, warps: 3, registers: 0, staged: false })
}

pub fn staged_warp(lanes: u8) -> Plan {
    Plan::Warp(WarpShape { lanes, warps: 2, registers: 0, staged: true })
}

pub fn tiled(width: u8, rows: u8) -> Plan {
    Plan::Tiled(TileShape { width, rows, tensor: false, registers: 0 })
}

pub fn tensor(width: u8, rows: u8) -> Plan {
    Plan::Tiled(TileShape { width, rows, tensor: true, registers: 0 })
}

pub fn columns(width: u8, rows: u8, tensor: bool, warps: u8) -> Plan {
    Plan::Columns { tile: TileShape { width, rows, tensor, registers: 0 }, warps }
}

pub fn vector(chunk: u8) -> Plan {
    Plan::Vector(VectorShape { chunk, registers: 0 })
}

/// `plan` with a cap on registers under which it fits all of `problems`.
fn capped(plan: Plan, problems: &[Problem]) -> Plan {
    let plans = [128, 168, 255, 96, 64].map(|registers| match plan {
        Plan::Warp(shape) => Plan::Warp(WarpShape { registers, ..shape }),
        Plan::Tiled(shape) => Plan::Tiled(TileShape { registers, ..shape }),
        Plan::Columns { tile, warps } => Plan::Columns { tile: TileShape { registers, ..tile }, warps },
        Plan::Vector(shape) => Plan::Vector(VectorShape { registers, ..shape }),
        _ => plan,
    });
    let gpu = h100();
    let fitting = plans.into_iter().find(|plan| problems.iter().all(|problem| plan.fits(problem, Some(&gpu))));
    fitting.unwrap_or_else(|| panic!("{plan} cannot run all of {problems:?}"))
}

/// As many matrices as a moment's work allows, up to a prime above 32, which leaves the last warp partly empty.
pub fn affordable_batch(m: usize, n: usize) -> usize {
    const WORK: usize = 1 << 22;
    (WORK / (m * n * m.min(n).max(8)).max(1)).clamp(3, 37)
}

#[derive(Clone, Debug)]
pub struct Sweep {
    plan: Plan,
    steps: Vec<(Routine, Plan)>,
    shapes: Vec<(usize, usize)>,
    rhs: Vec<usize>,
    a: Storage,
    x: Storage,
    transpose: Transpose,
    depth: Depth,
    precisions: &'static str,
}

impl Sweep {
    /// Column-major matrices of these orders.
    pub fn new(plan: Plan, sizes: &[usize]) -> Self {
        Self {
            plan,
            // One kernel for every size, where the library would compile one for each small size.
            steps: [Routine::Getrf, Routine::Getrs, Routine::Getri].map(|routine| (routine, tiled(16, 1))).into(),
            shapes: sizes.iter().map(|&n| (n, n)).collect(),
            rhs: vec![1],
            a: Storage::TIGHT,
            x: Storage::TIGHT,
            transpose: Transpose::No,
            depth: Depth::Quick,
            precisions: "sdcz",
        }
    }

    /// Adds matrices that are not square.
    pub fn shapes(mut self, shapes: &[(usize, usize)]) -> Self {
        self.shapes.extend(shapes);
        self
    }

    /// The numbers of right-hand sides, which the trials take in turn.
    pub fn rhs(self, rhs: &[usize]) -> Self {
        Self { rhs: rhs.into(), ..self }
    }

    pub fn step(mut self, routine: Routine, plan: Plan) -> Self {
        self.steps.push((routine, plan));
        self
    }

    pub fn row_major_a(self) -> Self {
        Self { a: Storage { order: Order::RowMajor, ..self.a }, ..self }
    }

    pub fn row_major_x(self) -> Self {
        Self { x: Storage { order: Order::RowMajor, ..self.x }, ..self }
    }

    pub fn row_major(self) -> Self {
        self.row_major_a().row_major_x()
    }

    pub fn misaligned(self) -> Self {
        let [a, x] = [self.a, self.x].map(|storage| Storage { misaligned: true, ..storage });
        Self { a, x, ..self }.only("cz")
    }

    pub fn transposed(self) -> Self {
        Self { transpose: Transpose::Yes, ..self }
    }

    pub fn conjugated(self) -> Self {
        Self { transpose: Transpose::Conjugate, ..self }
    }

    /// For a plan that does not fit the other precisions.
    pub fn only(self, precisions: &'static str) -> Self {
        Self { precisions, ..self }
    }

    /// Leaves it out of the quick depth on a GPU.
    pub fn full(self) -> Self {
        Self { depth: Depth::Full, ..self }
    }

    /// At the quick depth a GPU runs each row in one real and one complex precision, which alternate from row to row.
    fn runs(&self, row: usize, precision: Precision) -> bool {
        let has = |letters: &str| letters.contains(&precision.to_string());
        let is_quick = self.depth == Depth::Quick && has(["dc", "sz"][row % 2]);
        has(self.precisions) && (is_quick || depth() == Depth::Full || device().gpu().is_none())
    }

    pub fn trials(&self, routine: Routine, precision: Precision) -> Vec<Trial> {
        let mut trials = Vec::new();
        for &(m, n) in &self.shapes {
            let affordable = if m * n <= 40 * 40 { Placement::ALL.len() } else { 2 };
            for _ in 0..affordable.max(Placement::ALL.len().div_ceil(self.shapes.len())) {
                let turn = trials.len();
                let rhs = if routine.has_rhs() { self.rhs[turn % self.rhs.len()] } else { 0 };
                // The first turns give A and X the same placement, and later ones mix them.
                let [a, x] = [(self.a, turn), (self.x, turn + turn / 5)]
                    .map(|(storage, turn)| Storage { placement: Placement::ALL[turn % 5], ..storage });
                let problem = Problem { routine, precision, m, n, rhs, batch: affordable_batch(m, n) };
                trials.push(Trial { a, x, transpose: self.transpose, ..Trial::new(problem) });
            }
        }
        if routine == Routine::Getrs {
            let broadcast = |turn: usize| Trial { broadcast: true, ..trials[turn].clone() };
            trials.extend([broadcast(3), broadcast(trials.len() - 1)]);
        }
        let problems = Vec::from_iter(trials.iter().map(|trial| trial.problem));
        let Trial { plan, steps, .. } = self.trial(problems[0]);
        let plan = plan.map(|plan| capped(plan, &problems));
        trials.into_iter().map(|trial| Trial { plan, steps: steps.clone(), ..trial }).collect()
    }

    /// One trial with the row's plans and orders, whatever its shapes.
    pub fn trial(&self, problem: Problem) -> Trial {
        let step = |&(routine, plan)| (routine, capped(plan, &[Problem::square(routine, problem.precision, 8, 1)]));
        let (plan, steps) = (Some(capped(self.plan, &[problem])), self.steps.iter().map(step).collect());
        Trial { plan, steps, a: self.a, x: self.x, transpose: self.transpose, ..Trial::new(problem) }
    }
}

/// The trials of a table that this device and depth run.
pub fn trials(routine: Routine, precision: Precision, table: &[Sweep]) -> Vec<Trial> {
    let chosen = table.iter().enumerate().filter(|(row, sweep)| sweep.runs(*row, precision));
    chosen.flat_map(|(_, sweep)| sweep.trials(routine, precision)).collect()
}
