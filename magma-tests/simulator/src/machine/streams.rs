//! Streams and events. Each is only a list of the nodes that whatever comes next must follow.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use cudarc::driver::sys::CUresult;

use super::graph::{Node, NodeId, Task};
use super::{Handle, Machine};
use crate::error::{Result, ensure, error};

pub struct Stream {
    pub device: usize,
    pub(super) frontier: Vec<NodeId>,
    pub(super) capture: Option<Handle>,
}

impl Stream {
    pub(super) fn new(device: usize) -> Self {
        Self { device, frontier: Vec::new(), capture: None }
    }
}

pub struct Event {
    device: usize,
    is_timed: bool,
    record: Option<Record>,
}

#[derive(Clone)]
struct Record {
    node: NodeId,
    capture: Option<Handle>,
    time: Arc<OnceLock<Instant>>,
}

/// Null and `CU_STREAM_LEGACY` both name the default stream of the current context.
pub(super) fn is_default(stream: Handle) -> bool {
    stream <= 1
}

impl Machine {
    pub fn create_stream(&mut self) -> Result<Handle> {
        let device = self.current_device()?;
        Ok(self.streams.insert(Stream::new(device)))
    }

    pub fn destroy_stream(&mut self, stream: Handle) -> Result {
        // Nobody can wait for it any more, and its frees must still happen.
        let stream = self.streams.remove(stream)?;
        self.complete(&stream.frontier);
        Ok(())
    }

    pub fn stream(&mut self, mut stream: Handle) -> Result<&mut Stream> {
        if is_default(stream) {
            let device = self.current_device()?;
            stream = self.devices[device].default_stream;
        }
        let device = self.streams.get(stream)?.device;
        self.check_health(device)?;
        self.streams.get(stream)
    }

    pub fn enqueue(&mut self, stream: Handle, task: impl Task) -> Result {
        let capture = self.live_capture(stream)?;
        let Stream { device, frontier, .. } = self.stream(stream)?;
        let node = Node { device: *device, stream, after: std::mem::take(frontier), task: Arc::new(task) };
        let id = match capture {
            Some(capture) => self.captures.get(capture)?.graph.add(node),
            None => self.pending.add(node),
        };
        self.stream(stream)?.frontier.push(id);
        Ok(())
    }

    pub fn synchronize_stream(&mut self, stream: Handle) -> Result {
        let Stream { device, frontier, capture } = self.stream(stream)?;
        let (device, frontier, capture) = (*device, frontier.clone(), *capture);
        self.forbid_under_capture("waiting for a stream", |other| Some(other) == capture)?;
        self.wait_for(device, &frontier)
    }

    pub fn synchronize_context(&mut self) -> Result {
        let device = self.current_device()?;
        let on_device = self.streams.0.values().filter(|stream| stream.device == device);
        let captures: Vec<_> = on_device.filter_map(|stream| stream.capture).collect();
        self.forbid_under_capture("waiting for a context", |capture| captures.contains(&capture))?;
        self.wait_for_device(device)
    }

    pub(super) fn wait_for_device(&mut self, device: usize) -> Result {
        self.wait_for(device, &self.pending.on_device(device))
    }

    fn wait_for(&mut self, device: usize, nodes: &[NodeId]) -> Result {
        self.threads.caller().usage.synchronizations += 1;
        self.complete(nodes);
        self.check_health(device)
    }

    pub fn create_event(&mut self, is_timed: bool) -> Result<Handle> {
        let device = self.current_device()?;
        Ok(self.events.insert(Event { device, is_timed, record: None }))
    }

    pub fn destroy_event(&mut self, event: Handle) -> Result {
        self.events.remove(event).map(drop)
    }

    pub fn record_event(&mut self, event: Handle, stream: Handle) -> Result {
        let device = self.events.get(event)?.device;
        let same_device = self.stream(stream)?.device == device;
        ensure!(same_device, CUDA_ERROR_INVALID_HANDLE, "an event of device {device} is recorded on the wrong device");
        let time = Arc::new(OnceLock::new());
        let stamp = Arc::clone(&time);
        self.enqueue(stream, move |_, _| {
            stamp.get_or_init(Instant::now);
            Ok(())
        })?;
        let stream = self.stream(stream)?;
        let record = Record { node: stream.frontier[0], capture: stream.capture, time };
        self.events.get(event)?.record = Some(record);
        Ok(())
    }

    pub fn make_stream_wait(&mut self, stream: Handle, event: Handle) -> Result {
        let Some(record) = self.events.get(event)?.record.clone() else { return Ok(()) };
        match (self.live_capture(stream)?, record.capture) {
            (ours, theirs) if ours == theirs => self.stream(stream)?.frontier.push(record.node),
            (None, Some(capture)) => self.join_capture(stream, capture, vec![record.node])?,
            (ours, theirs) => {
                self.invalidate(ours);
                return Err(match theirs {
                    Some(_) => error!(CUDA_ERROR_STREAM_CAPTURE_MERGE, "a capture waits for an event of another"),
                    None => error!(CUDA_ERROR_STREAM_CAPTURE_ISOLATION, "a capture waits for an event from outside"),
                });
            }
        }
        Ok(())
    }

    pub fn synchronize_event(&mut self, event: Handle) -> Result {
        let Event { device, record, .. } = self.events.get(event)?;
        let (device, Some(record)) = (*device, record.clone()) else { return Ok(()) };
        self.invalidate(record.capture);
        ensure!(record.capture.is_none(), CUDA_ERROR_CAPTURED_EVENT, "the host waits for a captured event");
        self.forbid_under_capture("waiting for an event", |_| false)?;
        self.wait_for(device, &[record.node])
    }

    pub fn time_between(&mut self, start: Handle, end: Handle) -> Result<Duration> {
        let mut time_of = |event| {
            let event = self.events.get(event)?;
            let record = event.record.as_ref().filter(|_| event.is_timed);
            let record =
                record.ok_or_else(|| error!(CUDA_ERROR_INVALID_HANDLE, "an event is untimed or unrecorded"))?;
            Result::Ok(*record.time.get().ok_or(CUresult::CUDA_ERROR_NOT_READY)?)
        };
        Ok(time_of(end)?.duration_since(time_of(start)?).max(Duration::from_nanos(1)))
    }
}
