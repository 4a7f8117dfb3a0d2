//! The exported C functions. Each has the name, the layout and the contract of NVIDIA's, and does only what the
//! library asks of it. Handles and device addresses are plain integers here.
#![allow(non_snake_case)]

pub mod control;
pub mod cublas;
pub mod driver;
pub mod nvrtc;

use std::ffi::c_char;
use std::mem::MaybeUninit;

pub use crate::machine::Handle;

/// A pointer through which a C function returns a value.
#[repr(transparent)]
pub struct Out<'a, T>(&'a mut MaybeUninit<T>);

impl<T> Out<'_, T> {
    fn set(self, value: T) {
        self.0.write(value);
    }
}

impl<'a, T> From<&'a mut T> for Out<'a, T> {
    fn from(place: &'a mut T) -> Self {
        // SAFETY: the layouts agree, and `set` stores only initialised values.
        Self(unsafe { &mut *std::ptr::from_mut(place).cast() })
    }
}

/// Writes as much of `text` as fits, and a zero byte.
///
/// # Safety
/// `buffer` has room for `capacity` bytes.
unsafe fn write_text(text: &str, buffer: *mut c_char, capacity: usize) {
    if let Some(room) = capacity.checked_sub(1) {
        let length = text.len().min(room);
        // SAFETY: `length` is less than `capacity`.
        unsafe {
            buffer.copy_from(text.as_ptr().cast(), length);
            buffer.add(length).write(0);
        }
    }
}
