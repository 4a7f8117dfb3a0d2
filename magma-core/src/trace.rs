//! A timeline of what the CPU and each stream did.

use std::{
    collections::{HashMap, hash_map::Entry},
    io::{self, Write},
    sync::Arc,
    time::Instant,
};

use cudarc::driver::{CudaEvent, CudaStream, sys::CUevent_flags};
use itertools::Itertools;
use parking_lot::Mutex;
use serde_json::json;

use crate::{Result, backend::Place};

/// Records the operations of the queues from [`Queue::with_trace`](crate::Queue::with_trace). Clones are the same trace.
///
/// The first operation on each GPU waits for its stream, to set the clocks. Each costs a few microseconds more, and
/// calls that are being captured are left out.
///
/// ```
/// use magma_core::{Batch, Device, Trace};
///
/// let trace = Trace::new();
/// let queue = Device::best()?.queue()?.with_trace(&trace);
/// Batch::from_slice(&queue, &[1.0, 2.0, 3.0, 4.0], 2, 2, 1)?.lu(&queue)?;
/// let timeline = trace.timeline()?;
/// assert_eq!(timeline.spans[0].name, "dgetrf 2 × 2");
/// timeline.write_json(std::io::sink())?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Trace {
    start: Instant,
    records: Arc<Mutex<Records>>,
}

#[derive(Default)]
struct Records {
    on_cpu: Vec<Span>,
    on_gpus: Vec<(String, Place, [CudaEvent; 2])>,
    /// By ordinal, an event and its time.
    clocks: HashMap<usize, (CudaEvent, f64)>,
}

/// One operation in one place. For work on a GPU, the CPU's span is the time that it took to enqueue.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    /// The operation, and the shape that it writes.
    pub name: String,
    /// `CPU`, or a stream such as `GPU 0 Main` or `GPU 3 lane 1 Urgent`.
    pub place: String,
    /// In microseconds since the trace was made.
    pub start: f64,
    /// In microseconds.
    pub duration: f64,
}

/// What a [`Trace`] has recorded.
#[derive(Clone, Debug, PartialEq)]
pub struct Timeline {
    /// In the order of their starts.
    pub spans: Vec<Span>,
}

impl Default for Trace {
    fn default() -> Self {
        Self::new()
    }
}

impl Trace {
    /// An empty one, whose time starts now.
    pub fn new() -> Self {
        Self { start: Instant::now(), records: Arc::default() }
    }

    /// Waits for the operations so far.
    pub fn timeline(&self) -> Result<Timeline> {
        let records = self.records.lock();
        let mut spans = records.on_cpu.clone();
        for (name, Place { lane, track }, [begin, end]) in &records.on_gpus {
            let ordinal = begin.context().ordinal();
            let lane = if *lane > 0 { format!(" lane {lane}") } else { String::new() };
            let ((clock, time), place) = (&records.clocks[&ordinal], format!("GPU {ordinal}{lane} {track:?}"));
            let between = |from: &CudaEvent, to| from.elapsed_ms(to).map(|ms| 1e3 * f64::from(ms));
            let (start, duration) = (time + between(clock, begin)?, between(begin, end)?);
            spans.push(Span { name: name.clone(), place, start, duration });
        }
        spans.sort_by(|a, b| a.start.total_cmp(&b.start));
        Ok(Timeline { spans })
    }

    fn now(&self) -> f64 {
        self.start.elapsed().as_secs_f64() * 1e6
    }

    /// Does `work`, which may enqueue on a track's stream.
    pub(crate) fn record(
        &self,
        name: String,
        on: Option<(&CudaStream, Place)>,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let mark = |stream: &CudaStream| stream.record_event(Some(CUevent_flags::CU_EVENT_DEFAULT));
        if let Some((stream, _)) = on
            && let Entry::Vacant(clock) = self.records.lock().clocks.entry(stream.context().ordinal())
        {
            let event = mark(stream)?;
            event.synchronize()?;
            clock.insert((event, self.now()));
        }
        let (start, begin) = (self.now(), on.map(|(stream, _)| mark(stream)).transpose()?);
        work()?;
        let mut records = self.records.lock();
        if let Some(((stream, place), begin)) = on.zip(begin) {
            records.on_gpus.push((name.clone(), place, [begin, mark(stream)?]));
        }
        records.on_cpu.push(Span { name, place: "CPU".into(), start, duration: self.now() - start });
        Ok(())
    }
}

impl Timeline {
    /// In the Trace Event Format, which Perfetto opens, with a thread for each place.
    pub fn write_json(&self, to: impl Write) -> io::Result<()> {
        let places = self.spans.iter().map(|span| &span.place).unique().sorted().collect_vec();
        let thread = |place| places.partition_point(|&other| other <= place);
        let names = places.iter().map(|&place| {
            json!({ "ph": "M", "name": "thread_name", "pid": 1, "tid": thread(place), "args": { "name": place } })
        });
        let spans = self.spans.iter().map(|Span { name, place, start, duration }| {
            json!({ "ph": "X", "name": name, "pid": 1, "tid": thread(place), "ts": start, "dur": duration })
        });
        Ok(serde_json::to_writer(to, &json!({ "traceEvents": names.chain(spans).collect_vec() }))?)
    }
}
