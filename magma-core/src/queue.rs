//! The order in which work runs, and the plans that it runs with.

use std::{iter::once, sync::Arc};

use cudarc::driver::CudaStream;
use itertools::iproduct;

use crate::{
    Device, Result, Trace,
    backend::{Backend, Owner, cuda::CudaDevice},
    device::Kind,
    error::require,
    plan::{Plan, Planner, Problem, Routine, Tables},
    program::Program,
};

/// Calls on a queue run in the order in which they were made. Clones are the same queue, and any thread may use one.
///
/// A call that has run once on a queue, or has been [prepared](Self::prepare) on it, can be captured in a CUDA graph.
/// The call's memory must outlive the graph.
#[derive(Clone)]
pub struct Queue {
    pub(crate) device: Device,
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) planner: Arc<Planner>,
    pub(crate) trace: Option<Trace>,
    /// The lanes after the first.
    pub(crate) others: Arc<[Queue]>,
    pub(crate) memory: Option<usize>,
    pub(crate) progress: Option<Arc<Progress>>,
}

pub(crate) type Progress = dyn Fn(f64) + Send + Sync;

impl Queue {
    pub(crate) fn new(device: Device, backend: Arc<dyn Backend>) -> Self {
        let tables = device.as_cuda().map(|device| device.tables.clone()).unwrap_or_default();
        let planner = Arc::new(Planner::new(device.gpu().cloned(), tables));
        Self { device, backend, planner, trace: None, others: Arc::default(), memory: None, progress: None }
    }

    /// A queue on a caller's stream, which must belong to its device's primary context.
    pub fn from_cuda_stream(stream: Arc<CudaStream>) -> Result<Self> {
        let device = CudaDevice::open(stream.context().ordinal())?;
        let backend = Arc::new(device.queue_on(stream)?);
        Ok(Self::new(Device(Kind::Cuda(device)), backend))
    }

    /// The stream that calls are ordered on, or `None` on the host.
    pub fn cuda_stream(&self) -> Option<&Arc<CudaStream>> {
        self.backend.as_cuda().map(|queue| &queue.stream)
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Waits until every call so far has finished.
    pub fn synchronize(&self) -> Result<()> {
        self.backend.synchronize()
    }

    /// The same queue, but `routine` runs with `plan` wherever that [fits](Plan::fits), also as a step of another.
    pub fn with_plan(&self, routine: Routine, plan: Plan) -> Self {
        self.with_planners(&|planner| planner.with_plan(routine, plan))
    }

    /// The same queue, but plans come from `tables` in place of those that [were found](Tables::find).
    pub fn with_tables(&self, tables: Tables) -> Self {
        self.with_planners(&|planner| planner.with_tables(tables.clone()))
    }

    fn with_planners(&self, change: &dyn Fn(&Planner) -> Planner) -> Self {
        let others = self.others.iter().map(|lane| lane.with_planners(change)).collect();
        Self { planner: Arc::new(change(&self.planner)), others, ..self.clone() }
    }

    /// The same queue as the first of several lanes, of which `others` are the rest. The calls of
    /// [`distributed`](crate::distributed) and [`host`](crate::host) share their work among the lanes, and are ordered
    /// on all of them. A device may have several.
    ///
    /// It enables peer access between their GPUs, where that exists.
    ///
    /// # Errors
    /// Some lanes are on the host and others on GPUs, or there are more than [`MAX_LANES`](Self::MAX_LANES).
    pub fn with_lanes(&self, others: &[Queue]) -> Result<Self> {
        let count = 1 + others.len();
        require!(count <= Self::MAX_LANES, "there are {count} lanes, but there must be at most {}", Self::MAX_LANES);
        let queue = Self { others: others.into(), ..self.clone() };
        for (lane, other) in iproduct!(queue.lanes(), queue.lanes()) {
            let is_alike = lane.device.gpu().is_some() == other.device.gpu().is_some();
            require!(is_alike, "the lanes must all be on GPUs, or all on the host");
            lane.device.reaches(&other.device)?;
        }
        Ok(queue)
    }

    /// The most lanes of a queue.
    pub const MAX_LANES: usize = 64;

    /// The queue itself, and then its other [lanes](Self::with_lanes).
    pub fn lanes(&self) -> impl Iterator<Item = &Queue> + Clone {
        once(self).chain(&*self.others)
    }

    pub(crate) fn lane(&self, lane: usize) -> &Queue {
        lane.checked_sub(1).map_or(self, |other| &self.others[other])
    }

    /// The same queue, but each call of [`host`](crate::host) takes at most `bytes` of each device's memory, in place of
    /// what is free.
    pub fn with_memory(&self, bytes: usize) -> Self {
        Self { memory: Some(bytes), ..self.clone() }
    }

    /// The same queue, but the calls of [`host`](crate::host) tell `report` what share of their work is done, on the
    /// calling thread. The shares rise, and the last is 1.
    pub fn with_progress(&self, report: impl Fn(f64) + Send + Sync + 'static) -> Self {
        Self { progress: Some(Arc::new(report)), ..self.clone() }
    }

    /// The same queue, but its calls are recorded in `trace`.
    pub fn with_trace(&self, trace: &Trace) -> Self {
        Self { trace: Some(trace.clone()), ..self.clone() }
    }

    /// What tells which plan a call would run with, and where that comes from.
    pub fn planner(&self) -> &Planner {
        &self.planner
    }

    /// Compiles and loads what `problem` needs in place, in column-major order and without padding, so that such a
    /// call starts at once.
    pub fn prepare(&self, problem: &Problem) -> Result<()> {
        self.backend.prepare(problem.precision, &Program::rehearse(&self.planner, problem)?.ops)
    }

    pub(crate) fn owner(&self) -> Owner {
        self.backend.owner()
    }

    /// Memory is used on one queue alone, which is what rules out races between streams.
    pub(crate) fn check_owns(&self, name: &str, owner: Owner) -> Result<()> {
        require!(
            owner == self.owner(),
            "`{name}` belongs to another queue or device: make it on this queue, or pass it with `hand_over`"
        );
        Ok(())
    }
}

impl std::fmt::Debug for Queue {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Queue").field(&self.device.name()).finish()
    }
}
