//! The versions that a table records.

use std::collections::BTreeMap;

use anyhow::Result;
use magma_core::{
    Gpu,
    cudarc::{cublas::sys as cublas, driver::sys as driver},
};
use magma_kernels::Compiler;

pub type Versions = BTreeMap<&'static str, String>;

pub fn of(gpu: &Gpu) -> Result<Versions> {
    let (major, minor) = Compiler::new(gpu.capability)?.version();
    let mut cuda = 0;
    // SAFETY: there is a GPU, so there is a driver, and it writes one integer.
    unsafe { driver::cuDriverGetVersion(&mut cuda) }.result()?;
    let mut versions = Versions::from([
        ("magma", env!("CARGO_PKG_VERSION").into()),
        ("driver", format!("CUDA {}.{}", cuda / 1000, cuda % 1000 / 10)),
        ("nvrtc", format!("{major}.{minor}")),
    ]);
    // SAFETY: the first call only tries to load the library, and the others write one integer each.
    unsafe {
        if cublas::is_culib_present() {
            let (mut major, mut minor) = (0, 0);
            cublas::cublasGetProperty(cublas::libraryPropertyType::MAJOR_VERSION, &mut major).result()?;
            cublas::cublasGetProperty(cublas::libraryPropertyType::MINOR_VERSION, &mut minor).result()?;
            versions.insert("cublas", format!("{major}.{minor}"));
        }
    }
    Ok(versions)
}
