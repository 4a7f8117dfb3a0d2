//! Where the tests run and how deep they go, from the environment.

use std::{env, io::Write, sync::LazyLock};

use magma_core::{Device, Gpu, Queue};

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

/// Writes past the test harness, which captures only the printing macros.
pub fn announce(line: &str) {
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// The GPU that the forced plans are written for.
pub fn h100() -> Gpu {
    Gpu { name: "NVIDIA H100 80GB HBM3".into(), capability: (9, 0), shared_bytes: 227 << 10 }
}
