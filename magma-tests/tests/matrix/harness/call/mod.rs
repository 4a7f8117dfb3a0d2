//! Makes the call that a trial describes, and checks all that comes back.

mod mixed;
mod uniform;

use anyhow::Result;
use magma_core::{
    Queue, Scalar,
    plan::Routine::{self, *},
};
use mixed::Mixed;
pub use uniform::Uniform;

use super::{outcome::Outcome, trial::Trial};

/// The arguments of a trial's call, on the device.
pub trait Call {
    /// The call itself, and nothing else.
    fn enqueue(&mut self) -> magma_core::Result<()>;

    /// Puts the matrices back, for another call.
    fn restore(&mut self) -> Result<()>;

    fn check_unchanged(&self) -> Result<()>;

    /// The results, once all that the call does not own is known to be as it was.
    fn outcome(&self) -> Result<Outcome>;

    /// The results, once they are known to be right.
    fn check(&self) -> Result<Outcome>;
}

pub fn new<T: Scalar>(queue: &Queue, trial: &Trial) -> Result<Box<dyn Call>> {
    Ok(if trial.mixed_sizes.is_empty() {
        Box::new(Uniform::<T>::new(queue, trial, trial.specimens())?)
    } else {
        Box::new(Mixed::<T>::new(queue, trial)?)
    })
}

pub fn and_check<T: Scalar>(queue: &Queue, trial: &Trial) -> Result<()> {
    let mut call = new::<T>(queue, trial)?;
    call.enqueue()?;
    call.check().map(drop)
}

/// Whether one A may serve the whole batch.
pub fn broadcasts(routine: Routine) -> bool {
    matches!(routine, Getrs | Potrs | Unmqr | Gemm | Gemv | Trsm | Herk | Laswp | Lacpy | Geadd)
}
