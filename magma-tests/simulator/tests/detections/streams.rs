//! Only events order streams, in a capture too.

use std::thread;

use cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL as THREAD_LOCAL;

use crate::gpu::*;

/// Writes 7 to the first byte, and has a helper stream copy it to the second.
fn fork_and_join(main: Handle, data: usize, forks: bool, joins: bool) {
    let helper = new_stream();
    ok(cuMemsetD8Async(data, 7, 1, main));
    if forks {
        order(main, helper);
    }
    ok(cuMemcpyDtoDAsync_v2(data + 1, data, 1, helper));
    if joins {
        order(helper, main);
    }
}

#[test]
fn a_dropped_event_wait_gives_wrong_data() {
    let mut gpu = Gpu::new();
    let mut correct_runs = |forks, joins| {
        let is_correct = |_: &i32| {
            let data = gpu.allocate(2);
            fork_and_join(gpu.stream, data, forks, joins);
            gpu.download::<u8>(data, 2) == [7, 7]
        };
        (0..40).filter(is_correct).count()
    };
    assert_eq!(correct_runs(true, true), 40);
    assert_eq!(correct_runs(true, false), 0);
    assert!(correct_runs(false, true) < 25);
}

#[test]
fn an_upload_is_staged_before_it_returns() {
    let mut gpu = Gpu::new();
    let mut values = vec![1_u8; 4];
    let data = gpu.upload(&values);
    values.fill(2);
    assert_eq!(magma_simulator_usage().synchronizations, 0);
    assert_eq!(gpu.download::<u8>(data, 4), [1; 4]);
}

#[test]
fn events_have_a_time_once_they_are_reached() {
    let gpu = Gpu::new();
    let [start, end] = [0, 0].map(|flags| get(|event| cuEventCreate(event, flags)));
    ok(cuEventRecord(start, gpu.stream));
    ok(cuEventRecord(end, gpu.stream));
    assert_eq!(cuEventElapsedTime((&mut 0.0).into(), start, end), CUDA_ERROR_NOT_READY);
    ok(cuEventSynchronize(end));
    assert!(get(|time| cuEventElapsedTime(time, start, end)) > 0.0);
}

#[test]
fn a_graph_replays_forks_and_allocations() {
    let mut gpu = Gpu::new();
    let (data, main) = (gpu.upload(&[0_u8]), gpu.stream);
    ok(cuStreamBeginCapture_v2(main, THREAD_LOCAL));
    let scratch = get(|address| cuMemAllocAsync(address, 2, main));
    fork_and_join(main, scratch, true, true);
    ok(cuMemcpyDtoDAsync_v2(data, scratch + 1, 1, main));
    ok(cuMemFreeAsync(scratch, main));
    let graph = get(|graph| cuStreamEndCapture(main, graph));
    let executable = get(|executable| cuGraphInstantiateWithFlags(executable, graph, 0));
    ok(cuGraphDestroy(graph));
    for _ in 0..8 {
        assert_eq!(gpu.download::<u8>(data, 1), [0]);
        ok(cuGraphLaunch(executable, main));
        assert_eq!(gpu.download::<u8>(data, 1), [7]);
        ok(cuMemsetD8Async(data, 0, 1, main));
    }
}

#[test]
fn a_capture_rejects_what_it_cannot_replay() {
    let mut gpu = Gpu::new();
    let (data, main) = (gpu.allocate(2), gpu.stream);
    let end = || cuStreamEndCapture(main, (&mut 0).into());

    ok(cuStreamBeginCapture_v2(main, THREAD_LOCAL));
    fork_and_join(main, data, true, false);
    assert_fails(end(), CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "not joined");

    ok(cuStreamBeginCapture_v2(main, THREAD_LOCAL));
    assert_fails(gpu.wait(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "waiting for a stream");
    assert_fails(end(), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "invalidated");

    let outside = get(|event| cuEventCreate(event, 0));
    ok(cuEventRecord(outside, main));
    ok(cuStreamBeginCapture_v2(main, THREAD_LOCAL));
    assert_fails(cuStreamWaitEvent(main, outside, 0), CUDA_ERROR_STREAM_CAPTURE_ISOLATION, "from outside");
    assert_fails(end(), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "invalidated");
    ok(gpu.wait());
}

#[test]
fn many_host_threads_share_the_machine() {
    let mut gpu = Gpu::new();
    let count = kernel("sync_block(); data[t] += 1;");
    let buffers = [(); 8].map(|()| gpu.upload(&[0.0; 64]));
    thread::scope(|scope| {
        for data in buffers {
            let gpu = &gpu;
            scope.spawn(move || (0..20).for_each(|_| ok(gpu.run(count, TWO_WARPS, data, 0))));
        }
    });
    for data in buffers {
        assert_eq!(gpu.download::<f64>(data, 64), [20.0; 64]);
    }
}
