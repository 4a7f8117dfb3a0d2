//! One queue's share of a call: its steps with their kernels loaded, its tools and its workspace.

use std::sync::Arc;

use cudarc::driver::{CudaStream, sys};

use super::{
    CudaQueue, lines,
    lower::{self, Step},
    tools::Tools,
};
use crate::{
    Precision, Result,
    backend::{Allocation, Op, Ordering, Track},
};

pub(super) struct Lane<'a> {
    pub queue: &'a CudaQueue,
    precision: Precision,
    steps: Vec<Step>,
    /// For each step that has a kernel.
    functions: std::vec::IntoIter<sys::CUfunction>,
    /// The queue gets them back when the lane is dropped.
    pub tools: Option<Tools>,
    workspace: Option<Allocation<'a, { Track::ALL.len() }>>,
    /// For the operations that the CPU runs.
    #[cfg_attr(not(feature = "host"), expect(dead_code))]
    host_memory: Option<Allocation<'a, 1>>,
    /// The steps and the signals so far.
    done: usize,
    signals: usize,
    /// The tracks that it has been on.
    used: [bool; Track::ALL.len()],
}

impl Drop for Lane<'_> {
    fn drop(&mut self) {
        self.tools.take().into_iter().for_each(|tools| self.queue.keep_tools(tools));
    }
}

impl<'a> Lane<'a> {
    /// Compiles, loads and makes what `ops` need, but for memory.
    pub fn load<'b>(queue: &'a CudaQueue, precision: Precision, ops: impl Iterator<Item = &'b Op>) -> Result<Self> {
        queue.bind()?;
        let steps: Vec<_> = ops.map(|op| lower::lower(&queue.device.gpu, precision, op)).collect();
        let functions = queue.device.functions(steps.iter().filter_map(Step::kernel))?.into_iter();
        let tools = Tools::are_needed(&steps).then(|| queue.take_tools());
        let (workspace, host_memory, done, signals, used) = Default::default();
        let mut lane = Self { queue, precision, steps, functions, tools, workspace, host_memory, done, signals, used };
        if let Some(tools) = &mut lane.tools {
            tools.equip(&lane.steps, &queue.device, &queue.stream)?;
        }
        Ok(lane)
    }

    /// Takes the most workspace that a step needs on each track. `ops` are those that it was loaded with.
    #[cfg_attr(not(feature = "host"), expect(unused_mut, unused_variables))]
    pub fn allocate<'b>(&mut self, ops: impl Iterator<Item = &'b Op>) -> Result<()> {
        let (mut most, mut track, mut on_host) = ([0; Track::ALL.len()], Track::Main, 0);
        for (step, op) in self.steps.iter().zip(ops) {
            match *step {
                Step::Order(Ordering::Switch(place)) => track = place.track,
                #[cfg(feature = "host")]
                Step::OnHost => on_host = super::hybrid::bytes(*op).max(on_host),
                _ => most[track as usize] = most[track as usize].max(step.workspace_bytes()),
            }
        }
        self.workspace = Some(Allocation::in_parts(self.queue, most)?);
        #[cfg(feature = "host")]
        self.host_memory.replace(Allocation::in_parts(&crate::backend::host::Host, [on_host])?);
        Ok(())
    }

    pub fn stream(&self, track: Track) -> &Arc<CudaStream> {
        match (track, &self.tools) {
            (Track::Main, _) | (_, None) => &self.queue.stream,
            (_, Some(tools)) => &tools.streams[track as usize - 1],
        }
    }

    /// The event of its next signal, recorded on `track`.
    pub fn signal(&mut self, track: Track) -> Result<sys::CUevent> {
        self.signals += 1;
        let event = &self.tools.as_ref().expect("it has been equipped").events[self.signals - 1];
        event.record(self.stream(track))?;
        Ok(event.cu_event())
    }

    /// Enqueues its next step, which is that of `op`. One that orders others is the caller's to follow.
    ///
    /// # Safety
    /// As for [`Backend::run`](crate::backend::Backend::run) on `queues`. It must have been
    /// [allocated](Self::allocate), and its context must be current.
    pub unsafe fn enqueue(&mut self, op: &Op, track: Track, queues: &[&CudaQueue]) -> Result<()> {
        (self.done, self.used[track as usize]) = (self.done + 1, true);
        let (step, stream) = (&self.steps[self.done - 1], &self.stream(track).clone());
        let workspace = self.workspace.as_ref().map_or(0, |workspace| workspace.starts[track as usize]);
        let function = step.kernel().and_then(|_| self.functions.next());
        let (blas, staging) =
            self.tools.as_mut().map_or((None, None), |tools| (tools.blas.as_ref(), tools.staging.as_mut()));
        // SAFETY: the caller's promise covers the views, and the workspace is freed after the last step.
        unsafe {
            match (step, function, blas, staging) {
                (Step::Order(_), ..) => Ok(()),
                (Step::Kernel(launch), Some(function), ..) => launch.enqueue(function, stream),
                (Step::Team(launch), Some(function), ..) => launch.enqueue(function, stream, workspace),
                (Step::Gemm(gemm), addresses, Some(blas), _) => {
                    if let Some(function) = addresses {
                        for (view, array) in gemm.operands().into_iter().zip(gemm.arrays(workspace)) {
                            lower::addresses(view, array).enqueue(function, stream)?;
                        }
                    }
                    blas.run(gemm, stream, workspace)
                }
                (&Step::Transfer { host, device, direction }, .., Some(staging)) => {
                    staging.copy(host, device, direction, stream)
                }
                (&Step::Send { from, lane, to }, ..) => lines::send(from, &queues[lane].device.context, to, stream),
                #[cfg(feature = "host")]
                (Step::OnHost, .., Some(staging)) => {
                    let memory = self.host_memory.as_ref().map_or(0, |memory| memory.starts[0]);
                    super::hybrid::run(self.precision, *op, memory, staging, stream)
                }
                _ => unreachable!("{} has been given what it needs", op.describe(self.precision)),
            }
        }
    }

    /// For a call that has failed halfway, so that none of its work outlasts the queue's order. Any further error has
    /// the same cause.
    pub fn join_tracks(&self) {
        for track in Track::ALL.into_iter().filter(|&track| track != Track::Main && self.used[track as usize]) {
            let _ = self.queue.stream.join(self.stream(track));
        }
    }
}
