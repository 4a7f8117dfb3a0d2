//! The stand-in for `libcuda`.

mod copy;
mod device;
mod launch;
mod memory;
mod stream;

use cudarc::driver::sys::CUresult;

pub use self::{copy::*, device::*, launch::*, memory::*, stream::*};
use super::Out;
use crate::error::Result;
use crate::machine::Machine;

/// Acts on the machine, and turns an error into its message and its status.
pub(super) fn call(action: impl FnOnce(&mut Machine) -> Result) -> CUresult {
    let mut machine = Machine::lock();
    action(&mut machine).map_or_else(|error| machine.report(error), |()| CUresult::CUDA_SUCCESS)
}

/// A [`call`] that returns a value.
fn answer<T>(out: Out<T>, action: impl FnOnce(&mut Machine) -> Result<T>) -> CUresult {
    call(|machine| action(machine).map(|value| out.set(value)))
}
