//! What tests may ask of the simulator. The real `libcuda.so` has none of these symbols.

use std::ffi::c_char;

use super::write_text;
use crate::machine::Machine;
pub use crate::machine::Usage;

/// Makes the calling thread's `k`-th next allocation fail, once. The very next is 1, and 0 cancels the request.
#[unsafe(no_mangle)]
pub extern "C" fn magma_simulator_fail_allocation(k: usize) {
    Machine::lock().threads.caller().allocations_until_failure = k;
}

/// What the calling thread has done.
#[unsafe(no_mangle)]
pub extern "C" fn magma_simulator_usage() -> Usage {
    Machine::lock().threads.caller().usage
}

/// Forgets the calling thread's counts, launches and message, and lowers its peak to the bytes that are live.
#[unsafe(no_mangle)]
pub extern "C" fn magma_simulator_reset() {
    let mut machine = Machine::lock();
    let thread = machine.threads.caller();
    thread.usage = Usage { allocations: 0, synchronizations: 0, peak_bytes: thread.usage.live_bytes, ..thread.usage };
    thread.launches.clear();
    thread.message.clear();
}

/// Writes the names of the kernels and cuBLAS routines that the calling thread launched, one a line.
///
/// Like `snprintf`, it writes what fits and a zero byte, and returns the length of the whole text.
///
/// # Safety
/// `buffer` has room for `capacity` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn magma_simulator_launches(buffer: *mut c_char, capacity: usize) -> usize {
    let text = Machine::lock().threads.caller().launches.join("\n");
    // SAFETY: the caller's promise.
    unsafe { write_text(&text, buffer, capacity) };
    text.len()
}

/// Writes the last error message that was printed for the calling thread, as [`magma_simulator_launches`] does.
///
/// # Safety
/// `buffer` has room for `capacity` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn magma_simulator_message(buffer: *mut c_char, capacity: usize) -> usize {
    let text = Machine::lock().threads.caller().message.clone();
    // SAFETY: the caller's promise.
    unsafe { write_text(&text, buffer, capacity) };
    text.len()
}

/// Makes devices that have faulted usable again. The work that they skipped meanwhile is lost.
#[unsafe(no_mangle)]
pub extern "C" fn magma_simulator_clear_faults() {
    Machine::lock().clear_faults();
}
