//! Where the tests run and how deep they go, from the environment.

use std::{env, ffi::c_int, io::Write, sync::LazyLock, thread};

use magma_core::{Device, Gpu, Precision, Queue};

use super::simulator::simulator;

unsafe extern "C" {
    fn openblas_set_num_threads(threads: c_int);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    Quick,
    Full,
}

pub fn depth() -> Depth {
    match env::var("MAGMA_TEST_DEPTH").as_deref() {
        Ok("quick") | Err(_) => Depth::Quick,
        Ok("full") => Depth::Full,
        Ok(other) => panic!("MAGMA_TEST_DEPTH is `{other}`, but it must be quick or full"),
    }
}

pub fn device() -> &'static Device {
    static DEVICE: LazyLock<Device> = LazyLock::new(|| {
        // SAFETY: every test opens the device before it calls LAPACK. The trials are parallel already.
        unsafe { openblas_set_num_threads(1) };
        let name = env::var("MAGMA_TEST_DEVICE").unwrap_or_else(|_| "host".into());
        let device = match name.strip_prefix("cuda:").map(str::parse) {
            None if name == "host" => Device::host(),
            Some(Ok(ordinal)) => Device::cuda(ordinal).unwrap_or_else(|error| panic!("{error}")),
            _ => panic!("MAGMA_TEST_DEVICE is `{name}`, but it must be host or cuda:N"),
        };
        let capability = device.gpu().map(|gpu| format!(" as {}.{}", gpu.capability.0, gpu.capability.1));
        announce(&format!("device: {}{}, depth: {:?}", device.name(), capability.unwrap_or_default(), depth()));
        device
    });
    &DEVICE
}

pub fn queue() -> Queue {
    device().queue().unwrap()
}

/// What a test may need that a run may lack.
#[derive(Clone, Copy, Debug)]
pub enum Need {
    Host,
    /// Real or simulated.
    Gpu,
    RealGpu,
    Simulator,
    /// The speed of the host or a real GPU.
    Hardware,
    /// Kernels of this precision. At the quick depth a GPU compiles only those of `d` and `c`.
    Kernels(Precision),
}

impl Need {
    pub fn is_met(self) -> bool {
        let is_gpu = device().gpu().is_some();
        match self {
            Self::Host => !is_gpu,
            Self::Gpu => is_gpu,
            Self::RealGpu => is_gpu && simulator().is_none(),
            Self::Simulator => simulator().is_some(),
            Self::Hardware => simulator().is_none(),
            Self::Kernels(Precision::D | Precision::C) => true,
            Self::Kernels(_) => !is_gpu || depth() == Depth::Full,
        }
    }
}

/// Whether the calling test must be skipped, which it then announces.
pub fn lacks(need: Need) -> bool {
    if need.is_met() {
        return false;
    }
    skip(match need {
        Need::Host => "it runs with the host as the device",
        Need::Gpu => "it needs a GPU, real or simulated",
        Need::RealGpu => "it needs a real GPU",
        Need::Simulator => "it needs the simulated GPU",
        Need::Hardware => "it is too large to simulate",
        Need::Kernels(_) => "it needs the full depth",
    });
    true
}

pub fn skip(reason: &str) {
    announce(&format!("skipped {}: {reason}", test_name()));
}

/// The test harness names each thread after its test.
pub fn test_name() -> String {
    thread::current().name().expect("called from a test's own thread").into()
}

/// Writes past the test harness, which captures only the printing macros.
pub fn announce(line: &str) {
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// The GPU that the forced plans are written for.
pub fn h100() -> Gpu {
    Gpu::described("NVIDIA H100 80GB HBM3", (9, 0))
}
