//! A call is written down as leaf operations before any of them runs. The backend can then compile their kernels in
//! parallel, and meet every error that is not a device fault while the inputs are still untouched.

mod rehearse;
mod scratch;

use std::cell::RefCell;

use itertools::Itertools;
pub(crate) use scratch::Scratch;

use crate::{
    Order, Precision, Queue, Result,
    backend::{Allocation, Filling, Op, Ordering, Part, Place, Setting, Track, cuda},
    matrix::View,
    mixed,
    plan::{Choice, Plan, Planner, Problem, Routine},
};

pub(crate) struct Program<'a> {
    planner: &'a Planner,
    precision: Precision,
    pub ops: Vec<Op>,
    /// A rehearsal has none.
    queue: Option<&'a Queue>,
    /// Those of the queue that it runs on.
    lanes: usize,
    place: Place,
    signals: usize,
    /// For each lane.
    scratch_bytes: Vec<scratch::Areas<usize>>,
    /// A rehearsal notes each plan that it asks for.
    choices: Option<RefCell<Vec<(Problem, Choice)>>>,
}

impl<'a> Program<'a> {
    /// Runs what `write` writes down.
    ///
    /// # Safety
    /// The operations must meet the conditions of [`Backend::run`](crate::backend::Backend::run).
    pub unsafe fn run(queue: &'a Queue, precision: Precision, write: impl FnOnce(&mut Self)) -> Result<()> {
        let mut program = Self { queue: Some(queue), ..Self::new(&queue.planner, precision) };
        write(&mut program);
        // SAFETY: the caller's promise.
        unsafe { program.finish(queue) }
    }

    /// The same on all the lanes of `queue`. The call starts and ends on the first, in the order of each.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    pub unsafe fn run_on_lanes(queue: &'a Queue, precision: Precision, write: impl FnOnce(&mut Self)) -> Result<()> {
        let lanes = queue.lanes().count();
        let mut program = Self { queue: Some(queue), lanes, ..Self::new(&queue.planner, precision) };
        (1..lanes).for_each(|lane| program.follow(Place::FIRST, Track::Main.of(lane)));
        write(&mut program);
        (1..lanes).for_each(|lane| program.follow(Track::Main.of(lane), Place::FIRST));
        // SAFETY: the caller's promise.
        unsafe { program.finish(queue) }
    }

    /// # Safety
    /// As for [`run`](Self::run).
    unsafe fn finish(mut self, queue: &Queue) -> Result<()> {
        self.drop_idle_signals();
        let needs = queue.lanes().zip(&self.scratch_bytes);
        let scratch: Vec<_> = needs.map(|(lane, &bytes)| Allocation::in_parts(&*lane.backend, bytes)).try_collect()?;
        if !scratch.is_empty() {
            scratch::place(&mut self.ops, &Vec::from_iter(scratch.iter().flat_map(|lane| lane.starts)));
        }
        let lanes = &Vec::from_iter(queue.lanes().take(self.lanes).skip(1).map(|lane| &*lane.backend));
        let setting = Setting { lanes, trace: queue.trace.as_ref(), progress: queue.progress.as_deref() };
        // SAFETY: the caller's promise, and the scratch memory is freed after the last operation.
        unsafe { queue.backend.run(self.precision, &self.ops, setting) }
    }

    fn new(planner: &'a Planner, precision: Precision) -> Self {
        let (ops, queue, signals, scratch_bytes, choices) = Default::default();
        Self { planner, precision, ops, queue, lanes: 1, place: Place::FIRST, signals, scratch_bytes, choices }
    }

    pub fn precision(&self) -> Precision {
        self.precision
    }

    pub fn lanes(&self) -> usize {
        self.lanes
    }

    pub fn place(&self) -> Place {
        self.place
    }

    /// Puts what follows in `place`, whose lane's planner then chooses the plans.
    pub fn switch(&mut self, place: Place) {
        if std::mem::replace(&mut self.place, place) != place {
            self.planner = self.queue.map_or(self.planner, |queue| &queue.lane(place.lane).planner);
            self.push(Op::Order(Ordering::Switch(place)));
        }
    }

    /// Goes to `place`, and waits there for what `other` has so far.
    fn follow(&mut self, place: Place, other: Place) {
        self.switch(other);
        let signal = self.signal();
        self.switch(place);
        self.push(Op::Order(Ordering::Await(signal)));
    }

    pub fn reports_progress(&self) -> bool {
        self.queue.is_some_and(|queue| queue.progress.is_some())
    }

    /// Turns the reports so far, which count work in any unit, into shares of `total`.
    pub fn scale_reports(&mut self, total: f64) {
        for op in &mut self.ops {
            if let Op::Order(Ordering::Report { done, .. }) = op {
                *done /= total;
            }
        }
    }

    /// Marks this point of the track, for others to await by the number.
    pub fn signal(&mut self) -> usize {
        self.push(Op::Order(Ordering::Signal(self.signals)));
        self.signals += 1;
        self.signals - 1
    }

    /// Each would cost the host a microsecond.
    fn drop_idle_signals(&mut self) {
        if self.signals == 0 {
            return;
        }
        let mut is_awaited = vec![false; self.signals];
        for op in &self.ops {
            if let Op::Order(Ordering::Await(signal) | Ordering::Report { signal, .. }) = *op {
                is_awaited[signal] = true;
            }
        }
        self.ops.retain(|op| !matches!(*op, Op::Order(Ordering::Signal(signal)) if !is_awaited[signal]));
    }

    pub fn is_on_gpu(&self) -> bool {
        self.planner.gpu().is_some()
    }

    /// Whether the call may wait for the device, which it may not while it is captured in a graph.
    pub fn may_wait(&self) -> bool {
        self.queue.and_then(Queue::cuda_stream).is_none_or(|stream| cuda::is_capturing(stream).is_ok_and(|is| !is))
    }

    /// Adds `op`, unless it has nothing to do.
    pub fn push(&mut self, op: Op) {
        if !op.is_empty() {
            self.ops.push(op);
        }
    }

    /// Sets `info` to the first zero on the diagonal of `factors`, and so to 0 if they are empty.
    pub fn find_zero_on_diagonal(&mut self, factors: View, info: View) {
        let order = factors.rows.min(factors.columns);
        let factors = factors.block(0..order, 0..order);
        self.push(Op::ScanDiagonal { factors, pivots: None, determinants: None, info: Some(info) });
    }

    /// Makes `results` NaN where `info` is not 0. There may be one `info` for all of them.
    pub fn spoil_failed(&mut self, results: View, info: View) {
        let with = Filling::NanWhereFailed { info: info.broadcast(results.count) };
        self.push(Op::Fill { to: results, part: Part::All, with });
    }

    /// The plan for `routine` on the matrices `a`, with `rhs` right-hand sides each.
    pub fn plan(&self, routine: Routine, a: View, rhs: usize) -> Plan {
        let problem = self.problem(routine, a, rhs);
        if a.members.is_some() {
            return mixed::plan(self.planner, &problem).expect("a class is written only if it has a plan");
        }
        self.note(problem, self.planner.choose(&problem))
    }

    /// The best plan that is a single operation.
    pub fn leaf_plan(&self, routine: Routine, a: View, rhs: usize) -> Plan {
        self.leaf_plan_if_any(routine, a, rhs).expect("plans fit only if their leaves do")
    }

    /// [`leaf_plan`](Self::leaf_plan), where no kernel may hold the matrices.
    pub fn leaf_plan_if_any(&self, routine: Routine, a: View, rhs: usize) -> Option<Plan> {
        let problem = self.problem(routine, a, rhs);
        Some(self.note(problem, self.planner.choose_leaf(&problem)?))
    }

    /// The best plan for factoring `a` that [`is_for_large`](Plan::is_for_large).
    pub fn large_plan(&self, routine: Routine, a: View) -> Plan {
        let problem = self.problem(routine, a, 0);
        self.note(problem, self.planner.choose_large(&problem))
    }

    /// The same for a panel, which is a single operation or is halved.
    pub fn panel_plan(&self, routine: Routine, a: View) -> Plan {
        let problem = self.problem(routine, a, 0);
        self.note(problem, self.planner.choose_panel(&problem))
    }

    /// The plan for the product C = A B.
    pub fn product_plan(&self, a: View, c: View) -> Plan {
        match (c.rows, c.columns) {
            (rows, 1) | (1, rows) => self.plan(Routine::Gemv, View { rows, ..a }, 0),
            // A row-major C is computed as its transpose.
            _ if c.order == Order::RowMajor => self.plan(Routine::Gemm, c.transpose(), a.columns),
            _ => self.plan(Routine::Gemm, c, a.columns),
        }
    }

    fn note(&self, problem: Problem, choice: Choice) -> Plan {
        if let Some(choices) = &self.choices {
            choices.borrow_mut().push((problem, choice));
        }
        choice.plan
    }

    fn problem(&self, routine: Routine, a: View, rhs: usize) -> Problem {
        Problem { routine, precision: self.precision, m: a.rows, n: a.columns, rhs, batch: a.count }
    }
}
