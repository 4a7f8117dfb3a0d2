//! The controls of the simulated GPU, which `docs/simulator.md` describes.

use std::{ffi::c_char, sync::LazyLock};

use libloading::Library;

use super::setting::device;

/// The controls act on the calling thread, so tests that run side by side do not see each other.
pub struct Simulator(Library);

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub allocations: usize,
    pub live_allocations: usize,
    pub live_bytes: usize,
    pub peak_bytes: usize,
    pub synchronizations: usize,
}

/// `None` if the device is the host or a real GPU.
pub fn simulator() -> Option<&'static Simulator> {
    static SIMULATOR: LazyLock<Option<Simulator>> = LazyLock::new(|| {
        device().gpu()?;
        // SAFETY: the driver is loaded already, and the symbol is only looked for.
        unsafe {
            let driver = Library::new("libcuda.so").ok()?;
            driver.get::<extern "C" fn()>("magma_simulator_reset").is_ok().then(|| Simulator(driver))
        }
    });
    SIMULATOR.as_ref()
}

impl Simulator {
    /// # Safety
    /// `F` must be the type of the function.
    unsafe fn control<F: Copy>(&self, name: &str) -> F {
        // SAFETY: the caller's promise, and the library is never unloaded.
        *unsafe { self.0.get::<F>(format!("magma_simulator_{name}").as_str()) }.unwrap()
    }

    /// Fails the `k`-th next allocation, counted from 1. 0 cancels the request.
    pub fn fail_allocation(&self, k: usize) {
        // SAFETY: this is its signature.
        unsafe { self.control::<extern "C" fn(usize)>("fail_allocation")(k) }
    }

    pub fn usage(&self) -> Usage {
        // SAFETY: this is its signature.
        unsafe { self.control::<extern "C" fn() -> Usage>("usage")() }
    }

    /// Forgets the counts and the launches, and lowers the peak to what is live.
    pub fn reset(&self) {
        // SAFETY: this is its signature.
        unsafe { self.control::<extern "C" fn()>("reset")() }
    }

    /// The names of the kernels and cuBLAS routines since the last reset.
    pub fn launches(&self) -> Vec<String> {
        // SAFETY: this is its signature, and the capacity is the buffer's.
        let text = unsafe {
            let write = self.control::<unsafe extern "C" fn(*mut c_char, usize) -> usize>("launches");
            let mut text = vec![0_u8; write([0].as_mut_ptr(), 1) + 1];
            let len = write(text.as_mut_ptr().cast(), text.len());
            text.truncate(len);
            text
        };
        String::from_utf8(text).unwrap().lines().map(String::from).collect()
    }
}
