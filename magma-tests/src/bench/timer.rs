//! Times calls between events on their stream, or by the clock on the host.

use std::time::Instant;

use anyhow::Result;
use cudarc::driver::{CudaEvent, sys::CUevent_flags};
use magma_core::Queue;

use super::Bench;

/// How long a call took.
#[derive(Clone, Copy, Debug)]
pub struct Time {
    /// Milliseconds until its work had finished.
    pub ms: f64,
    /// Microseconds until it returned.
    pub host_us: f64,
}

/// A stopwatch for the queues of one device.
pub struct Timer {
    events: Option<[CudaEvent; 2]>,
}

impl Timer {
    /// For the device of `queue`.
    pub fn new(queue: &Queue) -> Result<Self> {
        let Some(stream) = queue.cuda_stream() else { return Ok(Self { events: None }) };
        let event = || stream.context().new_event(Some(CUevent_flags::CU_EVENT_DEFAULT));
        Ok(Self { events: Some([event()?, event()?]) })
    }

    /// Restores the inputs, times one call and waits for it.
    pub fn once(&self, queue: &Queue, bench: &mut dyn Bench) -> Result<Time> {
        bench.restore(queue)?;
        let mut call = || {
            let start = Instant::now();
            bench.call(queue).map(|()| start.elapsed().as_secs_f64() * 1e6)
        };
        let Some(([start, end], stream)) = self.events.as_ref().zip(queue.cuda_stream()) else {
            return call().map(|host_us| Time { ms: host_us / 1e3, host_us });
        };
        start.record(stream)?;
        let host_us = call()?;
        end.record(stream)?;
        Ok(Time { ms: start.elapsed_ms(end)?.into(), host_us })
    }

    /// The median of 5 calls after a warm-up: of more if they are short and so noisy, and of fewer if 5 would take
    /// over `budget_ms`.
    pub fn median(&self, queue: &Queue, bench: &mut dyn Bench, budget_ms: f64) -> Result<Time> {
        self.once(queue, bench)?;
        let mut times = vec![self.once(queue, bench)?];
        let first = times[0].ms;
        let affordable = [5, 3].into_iter().find(|&calls| calls as f64 * first <= budget_ms).unwrap_or(1);
        for _ in 1..if first < 0.05 { 25 } else { affordable } {
            times.push(self.once(queue, bench)?);
        }
        let mut median = |part: fn(&Time) -> f64| {
            times.sort_by(|a, b| part(a).total_cmp(&part(b)));
            part(&times[times.len() / 2])
        };
        Ok(Time { ms: median(|time| time.ms), host_us: median(|time| time.host_us) })
    }
}
