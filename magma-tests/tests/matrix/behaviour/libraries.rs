//! What is missing or damaged on a user's machine: the driver, NVRTC, cuBLAS and the kernel cache.

use std::{
    env,
    fs::{self, File},
    os::unix::fs::symlink,
    path::Path,
};

use anyhow::Result;
use magma_core::{
    Batch, Device, Precision,
    cudarc::{cublas, driver, nvrtc},
    plan::{Plan, Problem, Routine, TileShape},
};

use crate::harness::{
    call,
    child::{self, is_child},
    family::samples,
    setting::{Need, lacks, queue, skip},
    trial::Trial,
    verdict::assert_error,
};

/// Runs the calling test in a process that finds only these of the simulator's libraries.
fn rerun_with_only(libraries: &[&str]) -> Result<()> {
    if lacks(Need::Simulator) {
        return Ok(());
    }
    let (folder, path) = (tempfile::tempdir()?, env::var_os("LD_LIBRARY_PATH").unwrap_or_default());
    for library in libraries {
        let found = env::split_paths(&path).map(|folder| folder.join(library)).find(|file| file.exists());
        symlink(found.unwrap().canonicalize()?, folder.path().join(library))?;
    }
    child::expect_pass(child::spawn(&[("LD_LIBRARY_PATH", folder.path().as_os_str())]));
    Ok(())
}

fn is_installed(probe: unsafe fn() -> bool) -> bool {
    // SAFETY: cudarc's probes only try to load a library.
    let is_installed = unsafe { probe() };
    if is_installed {
        skip("the library is installed");
    }
    is_installed
}

#[test]
fn without_a_driver_a_gpu_is_an_error_and_the_best_device_is_the_host() -> Result<()> {
    if !is_installed(driver::sys::is_culib_present) {
        assert_error(Device::cuda(0), &["NVIDIA driver", "install it"]);
        assert_eq!((Device::cuda_count()?, Device::best()?.name()), (0, "host"));
    }
    Ok(())
}

#[test]
fn a_gpu_that_is_not_there_is_an_error() -> Result<()> {
    if !lacks(Need::Gpu) {
        assert_error(Device::cuda(Device::cuda_count()?), &["there is no GPU", "nvidia-smi"]);
    }
    Ok(())
}

#[test]
fn without_nvrtc_a_gpu_is_an_error_and_not_a_reason_to_use_the_host() -> Result<()> {
    if !is_child() {
        return rerun_with_only(&["libcuda.so"]);
    }
    if !is_installed(nvrtc::sys::is_culib_present) {
        assert_error(Device::cuda(0), &["NVRTC", "LD_LIBRARY_PATH"]);
        assert_error(Device::best(), &["NVRTC", "LD_LIBRARY_PATH"]);
    }
    Ok(())
}

#[test]
fn without_cublas_a_blocked_call_is_an_error_with_its_inputs_intact() -> Result<()> {
    if !is_child() {
        return rerun_with_only(&["libcuda.so", "libnvrtc.so"]);
    }
    if !is_installed(cublas::sys::is_culib_present) {
        let trial = samples(Precision::D).into_iter().find(|trial| matches!(trial.plan, Some(Plan::Blocked { .. })));
        let trial = trial.unwrap();
        let queue = trial.planned(&queue())?;
        let mut call = call::new::<f64>(&queue, &trial)?;
        assert_error(call.enqueue(), &["cuBLAS", "LD_LIBRARY_PATH"]);
        call.check_unchanged()?;
        invert(&queue)?;
    }
    Ok(())
}

fn invert(queue: &magma_core::Queue) -> Result<()> {
    assert_eq!(Batch::from_slice(queue, &[4.0], 1, 1, 1)?.inverse(queue)?.matrices.to_vec(queue)?, [0.25]);
    Ok(())
}

#[test]
fn a_shared_damaged_or_unwritable_cache_costs_only_a_compile() -> Result<()> {
    if lacks(Need::Gpu) {
        return Ok(());
    }
    if is_child() {
        return invert(&queue());
    }
    let (folder, spawn) = (tempfile::tempdir()?, |cache: &Path| child::spawn(&[("MAGMA_CACHE", cache.as_os_str())]));
    for racer in [spawn(folder.path()), spawn(folder.path())] {
        child::expect_pass(racer);
    }
    let entry = fs::read_dir(folder.path())?.next().expect("the kernel is cached")?.path();
    let len = entry.metadata()?.len();
    File::options().write(true).open(&entry)?.set_len(len / 2)?;
    child::expect_pass(spawn(folder.path()));
    assert!(entry.metadata()?.len() > len / 2, "the damaged entry stays");
    // Not even root can write to a folder under a file.
    child::expect_pass(spawn(&entry.join("cache")));
    Ok(())
}

/// A GPU that is newer than NVRTC gets PTX, and this block takes every register of a multiprocessor.
#[test]
fn ptx_keeps_to_the_registers_of_its_plan() -> Result<()> {
    if lacks(Need::Gpu) {
        return Ok(());
    }
    if !is_child() {
        child::expect_pass(child::spawn(&[("MAGMA_ARCH", "compute_75".as_ref())]));
        return Ok(());
    }
    let plan = Plan::Tiled(TileShape { width: 8, rows: 1, tensor: false, registers: 128 });
    let problem = Problem { m: 512, ..Problem::square(Routine::Getrf, Precision::D, 24, 2) };
    let trial = Trial { plan: Some(plan), ..Trial::new(problem) };
    call::and_check::<f64>(&trial.planned(&queue())?, &trial)
}
