//! What every call promises beside its numbers.

mod arguments;
mod libraries;
mod memory;
mod queues;
mod views;
mod warm;

/// Asserts that `result` is an error whose message has each of `parts`.
#[track_caller]
fn assert_error<T>(result: magma_core::Result<T>, parts: &[&str]) {
    let message = result.err().unwrap_or_else(|| panic!("no error about {parts:?}")).to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "`{message}` lacks one of {parts:?}");
}
