//! What a queue makes when a call first needs it, and keeps from call to call.

use std::sync::Arc;

use cudarc::driver::{CudaEvent, CudaStream, result};

use super::{CudaDevice, blas::Blas, is_capturing, lower::Step, staging::Staging};
use crate::{
    Result,
    backend::{Ordering, Track},
    error::require,
};

/// Destroying some of it would wait for the whole device, so a queue that has finished leaves its tools to the next.
#[derive(Default)]
pub(super) struct Tools {
    pub blas: Option<Blas>,
    /// For each track after the first.
    pub streams: Vec<Arc<CudaStream>>,
    /// For a lane's signals, in their order.
    pub events: Vec<CudaEvent>,
    pub staging: Option<Staging>,
}

impl Tools {
    pub fn are_needed(steps: &[Step]) -> bool {
        !steps.iter().all(|step| matches!(step, Step::Kernel(_) | Step::Team(_)))
    }

    /// Adds what `steps` need on the queue of `stream`.
    pub fn equip(&mut self, steps: &[Step], device: &CudaDevice, stream: &CudaStream) -> Result<()> {
        if self.blas.is_none() && steps.iter().any(|step| matches!(step, Step::Gemm(_))) {
            require!(
                !is_capturing(stream)?,
                "cuBLAS cannot start during a capture: make the call, or `prepare` it, once on this queue before"
            );
            self.blas = Some(Blas::new(device)?);
        }
        if steps.iter().any(|step| matches!(step, Step::Transfer { .. } | Step::OnHost)) {
            require!(!is_capturing(stream)?, "a call on host memory waits for the GPU, so it cannot be captured");
            if self.staging.is_none() {
                self.staging = Some(Staging::new(&device.context)?);
            }
        }
        if steps.iter().any(|step| matches!(step, Step::Order(_))) {
            for &track in &Track::ALL[1 + self.streams.len()..] {
                let (usual, highest) = result::stream::get_priority_range()?;
                let priority = if track == Track::Urgent { highest } else { usual };
                self.streams.push(device.context.new_stream_with_priority(priority)?);
            }
        }
        let signals = steps.iter().filter(|step| matches!(step, Step::Order(Ordering::Signal(_)))).count();
        while self.events.len() < signals {
            self.events.push(device.context.new_event(None)?);
        }
        Ok(())
    }
}
