//! Enqueues a call on its lanes. All that can fail short of a device fault comes before the first launch.

use std::panic::{self, AssertUnwindSafe};

use cudarc::driver::{result, sys};
use rustc_hash::FxHashMap;

use super::{CudaQueue, is_capturing, lane::Lane, staging::Staging};
use crate::{
    Precision, Result,
    backend::{Direction, Op, Ordering, Place, Setting},
    error::require,
};

/// Each operation, with the place that it is in.
fn placed(ops: &[Op]) -> impl Iterator<Item = (Place, &Op)> {
    ops.iter().scan(Place::FIRST, |place, op| {
        if let Op::Order(Ordering::Switch(next)) = *op {
            *place = next;
        }
        Some((*place, op))
    })
}

/// # Safety
/// As for [`Backend::run`](crate::backend::Backend::run), with a queue for each lane.
pub(super) unsafe fn run(queues: &[&CudaQueue], precision: Precision, ops: &[Op], setting: Setting) -> Result<()> {
    let mut lanes = Vec::with_capacity(queues.len());
    for (number, queue) in queues.iter().enumerate() {
        require!(queues.len() == 1 || !is_capturing(&queue.stream)?, "a call on several lanes cannot be captured");
        let own = || placed(ops).filter(|(place, _)| place.lane == number).map(|(_, op)| op);
        lanes.push(Lane::load(queue, precision, own())?);
        lanes[number].allocate(own())?;
    }
    // Events in a graph cannot be timed.
    let trace = if setting.trace.is_some() && is_capturing(&queues[0].stream)? { None } else { setting.trace };
    let (mut events, mut bound) = (FxHashMap::default(), Some(queues.len() - 1));

    // SAFETY: the caller's promise. The events stay with the lanes' tools.
    let enqueue = |(place @ Place { lane, track }, op): (Place, &Op)| unsafe {
        if let Op::Transfer { host, direction: Direction::Upload, .. } = *op {
            stagings(&mut lanes).try_for_each(|staging| staging.settle(host))?;
            bound = None;
        }
        if bound.replace(lane) != Some(lane) {
            queues[lane].bind()?;
        }
        let lane = &mut lanes[lane];
        match (*op, trace) {
            (Op::Order(Ordering::Signal(signal)), _) => drop(events.insert(signal, lane.signal(track)?)),
            (Op::Order(Ordering::Await(signal)), _) => {
                let flags = sys::CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT;
                result::stream::wait_event(lane.stream(track).cu_stream(), events[&signal], flags)?;
            }
            (Op::Order(Ordering::Report { signal, done }), _) => {
                result::event::synchronize(events[&signal])?;
                setting.progress.into_iter().for_each(|progress| progress(done));
                bound = None;
            }
            (Op::Order(Ordering::Switch(_)), _) | (_, None) => {}
            (_, Some(trace)) => {
                let stream = lane.stream(track).clone();
                return trace
                    .record(op.describe(precision), Some((&stream, place)), || lane.enqueue(op, track, queues));
            }
        }
        lane.enqueue(op, track, queues)
    };
    // The caller's `progress` may panic, while copies to its memory are under way.
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| placed(ops).try_for_each(enqueue)));
    if !matches!(outcome, Ok(Ok(()))) {
        lanes.iter().for_each(Lane::join_tracks);
        // Lanes read one another's memory and the host's, which may be about to be freed.
        let must_wait = queues.len() > 1 || ops.iter().any(|op| matches!(op, Op::Transfer { .. }));
        queues.iter().filter(|_| must_wait).for_each(|queue| _ = queue.stream.synchronize());
    }
    // SAFETY: the caller's promise.
    let finished = stagings(&mut lanes).map(|staging| unsafe { staging.finish() }).fold(Ok(()), Result::and);
    outcome.unwrap_or_else(|cause| panic::resume_unwind(cause)).and(finished)
}

fn stagings<'a>(lanes: &'a mut [Lane]) -> impl Iterator<Item = &'a mut Staging> {
    lanes.iter_mut().filter_map(|lane| lane.tools.as_mut()?.staging.as_mut())
}
