//! What holds for a whole process: the settings, and the report at exit.

use std::env;
use std::process::Command;

use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN as MOST_SHARED;

use crate::gpu::*;

/// Runs `child` in a process of its own, as the test `name`. The parent gets its standard error.
fn in_child(name: &str, settings: &[(&str, &str)], child: impl FnOnce()) -> Option<String> {
    if env::var_os("IS_CHILD").is_some() {
        child();
        return None;
    }
    let mut command = Command::new(env::current_exe().unwrap());
    let output = command.args([name, "--nocapture"]).env("IS_CHILD", "1").envs(settings.to_vec()).output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "{errors}");
    Some(errors)
}

#[test]
fn leaks_are_reported_at_exit() {
    let leak = || {
        use_device(0);
        get(|address| cuMemAlloc_v2(address, 123));
    };
    let Some(errors) = in_child("leaks_are_reported_at_exit", &[], leak) else { return };
    assert!(errors.contains("leaked 123 bytes in 1 allocations"), "{errors}");
}

#[test]
fn the_environment_chooses_an_older_gpu() {
    let settings = [("MAGMA_SIMULATOR_CAPABILITY", "7.5"), ("MAGMA_SIMULATOR_DEVICES", "1")];
    let inspect = || {
        let gpu = Gpu::new();
        assert_eq!(get(|count| cuDeviceGetCount(count)), 1);
        assert_eq!(get(|bytes| cuDeviceGetAttribute(bytes, MOST_SHARED, 0)), 64 << 10);
        gpu.run(kernel(""), Grid { blocks: 2, cluster: 2, ..TWO_WARPS }, 0, 0);
    };
    let Some(errors) = in_child("the_environment_chooses_an_older_gpu", &settings, inspect) else { return };
    assert!(errors.contains("CUDA_ERROR_INVALID_CLUSTER_SIZE"), "{errors}");
}
