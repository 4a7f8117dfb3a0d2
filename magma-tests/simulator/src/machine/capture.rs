//! Stream capture, and the replay of what it recorded.

use cudarc::driver::sys::{CUstreamCaptureMode, CUstreamCaptureStatus};

use super::graph::{Graph, NodeId};
use super::host_thread::ThreadId;
use super::streams::is_default;
use super::{Handle, Machine};
use crate::error::{Result, ensure};

pub struct Capture {
    pub graph: Graph,
    origin: Handle,
    thread: ThreadId,
    mode: CUstreamCaptureMode,
    is_valid: bool,
    /// Each captured stream, with the frontier that it gets back at the end.
    members: Vec<(Handle, Vec<NodeId>)>,
}

impl Capture {
    fn restrains_caller(&self) -> bool {
        match self.mode {
            CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL => true,
            CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL => self.thread == ThreadId::caller(),
            CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED => false,
        }
    }
}

/// A graph, instantiated or not.
#[derive(Clone)]
pub struct Recording {
    graph: Graph,
    /// Launches of one executable graph never overlap.
    last_launch: Vec<NodeId>,
}

impl Machine {
    pub fn begin_capture(&mut self, origin: Handle, mode: CUstreamCaptureMode) -> Result {
        ensure!(self.stream(origin)?.capture.is_none(), CUDA_ERROR_ILLEGAL_STATE, "the stream is already captured");
        ensure!(!is_default(origin), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the default stream cannot be captured");
        let (graph, thread) = (Graph::default(), ThreadId::caller());
        let capture =
            self.captures.insert(Capture { graph, origin, thread, mode, is_valid: true, members: Vec::new() });
        self.join_capture(origin, capture, Vec::new())
    }

    pub(super) fn join_capture(&mut self, handle: Handle, capture: Handle, frontier: Vec<NodeId>) -> Result {
        ensure!(self.captures.get(capture).is_ok(), CUDA_ERROR_INVALID_VALUE, "the event's capture has ended");
        ensure!(!is_default(handle), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "the default stream cannot join a capture");
        let stream = self.stream(handle)?;
        stream.capture = Some(capture);
        let outside = std::mem::replace(&mut stream.frontier, frontier);
        self.captures.get(capture)?.members.push((handle, outside));
        // An empty node, so that even a stream that gets no work has to join the origin.
        self.enqueue(handle, |_, _| Ok(()))
    }

    pub fn end_capture(&mut self, origin: Handle) -> Result<Handle> {
        let stream = self.stream(origin)?;
        ensure!(stream.capture.is_some(), CUDA_ERROR_ILLEGAL_STATE, "the stream is not being captured");
        let (handle, frontier) = (stream.capture.unwrap_or_default(), stream.frontier.clone());
        let capture = self.captures.get(handle)?;
        ensure!(capture.origin == origin, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, "the capture began on another stream");
        ensure!(
            capture.thread == ThreadId::caller() || capture.mode == CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED,
            CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD,
            "the capture began on another thread"
        );
        let Capture { graph, is_valid, members, .. } = self.captures.remove(handle)?;
        for (member, outside) in members {
            match self.streams.get(member) {
                Ok(stream) => (stream.capture, stream.frontier) = (None, outside),
                Err(_destroyed) => self.complete(&outside),
            }
        }
        ensure!(is_valid, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "an earlier error invalidated the capture");
        ensure!(graph.all_lead_to(&frontier), CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "a forked stream was not joined");
        Ok(self.graphs.insert(Recording { graph, last_launch: Vec::new() }))
    }

    pub fn capture_status(&mut self, stream: Handle) -> Result<CUstreamCaptureStatus> {
        let capture = self.stream(stream)?.capture;
        Ok(match capture {
            None => CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE,
            Some(capture) if self.captures.get(capture)?.is_valid => {
                CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_ACTIVE
            }
            Some(_) => CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_INVALIDATED,
        })
    }

    /// The capture that the stream is part of. An invalidated one is an error.
    pub fn live_capture(&mut self, stream: Handle) -> Result<Option<Handle>> {
        let Some(capture) = self.stream(stream)?.capture else { return Ok(None) };
        let is_valid = self.captures.get(capture)?.is_valid;
        ensure!(is_valid, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "an earlier error invalidated the capture");
        Ok(Some(capture))
    }

    pub(super) fn invalidate(&mut self, capture: Option<Handle>) {
        if let Some(capture) = capture.and_then(|capture| self.captures.get(capture).ok()) {
            capture.is_valid = false;
        }
    }

    /// Fails, and invalidates them, if there are captures that the action `touches` or whose mode forbids it.
    pub(super) fn forbid_under_capture(&mut self, action: &str, touches: impl Fn(Handle) -> bool) -> Result {
        let mut is_allowed = true;
        for (handle, capture) in &mut self.captures.0 {
            if touches(*handle) || capture.restrains_caller() {
                (capture.is_valid, is_allowed) = (false, false);
            }
        }
        ensure!(is_allowed, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "{action} is not allowed during a capture");
        Ok(())
    }

    pub fn instantiate_graph(&mut self, graph: Handle) -> Result<Handle> {
        let copy = self.graphs.get(graph)?.clone();
        Ok(self.graphs.insert(copy))
    }

    pub fn destroy_graph(&mut self, graph: Handle) -> Result {
        self.graphs.remove(graph).map(drop)
    }

    pub fn launch_graph(&mut self, graph: Handle, stream: Handle) -> Result {
        let is_captured = self.live_capture(stream)?.is_some();
        ensure!(!is_captured, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a graph is launched during a capture");
        let mut after = self.stream(stream)?.frontier.clone();
        let recording = self.graphs.get(graph)?;
        after.extend(recording.last_launch.iter().filter(|id| self.pending.contains(**id)));
        self.stream(stream)?.frontier = self.pending.add_copy(&recording.graph, &after);
        // An empty node stands for the whole launch.
        self.enqueue(stream, |_, _| Ok(()))?;
        self.graphs.get(graph)?.last_launch = self.stream(stream)?.frontier.clone();
        Ok(())
    }
}
