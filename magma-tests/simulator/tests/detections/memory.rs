//! Guards, poison and accounts.

use std::thread;

use cudarc::driver::sys::CUmemPool_attribute::*;

use crate::gpu::*;

const ONE_THREAD: Grid = Grid { threads: 1, ..TWO_WARPS };

#[test]
fn fresh_memory_is_nan() {
    let mut gpu = Gpu::new();
    let data = gpu.allocate(24);
    let spy = kernel("data[block_index()] = shared[0]; shared[0] = 1;");
    ok(gpu.run(spy, Grid { blocks: 2, ..ONE_THREAD }, data, 0));
    assert!(gpu.download::<f64>(data, 3).iter().all(|x| x.is_nan()));
    assert!(gpu.download::<f32>(data, 6).iter().all(|x| x.is_nan()));
}

#[test]
fn one_entry_past_either_end_is_a_fault() {
    let mut gpu = Gpu::new();
    let data = gpu.allocate(3 * 8);
    for (body, count, phrase) in [
        ("data[0] = data[which] + 1;", 3, "a read of 8 bytes"),
        ("data[which] = 0;", 3, "is out of bounds"),
        ("shared[which] = 0;", 64, "512 bytes of shared memory"),
        ("double registers[5] = {1, 2, 3, 4, 5}; data[0] = registers[which];", 5, "outside its array"),
    ] {
        let touch = kernel(body);
        for (inside, outside) in [(0, -1), (count - 1, count)] {
            ok(gpu.run(touch, ONE_THREAD, data, inside));
            assert_fails(gpu.run(touch, ONE_THREAD, data, outside), CUDA_ERROR_ILLEGAL_ADDRESS, phrase);
        }
    }
}

#[test]
fn a_misaligned_access_is_a_fault_that_names_its_line() {
    let mut gpu = Gpu::new();
    let data = gpu.allocate(64);
    let store = kernel("struct alignas(16) Pair { double x, y; }; *reinterpret_cast<Pair*>(data + which) = {1, 2};");
    ok(gpu.run(store, ONE_THREAD, data, 2));
    assert_fails(gpu.run(store, ONE_THREAD, data, 1), CUDA_ERROR_MISALIGNED_ADDRESS, "at test/body.cuh:3");
}

#[test]
fn kernels_and_copies_reject_pointers_that_are_not_theirs() {
    let mut gpu = Gpu::new();
    let (store, good) = (kernel("data[0] = 1;"), gpu.allocate(8));
    let freed = get(|address| cuMemAllocAsync(address, 8, gpu.stream));
    ok(cuMemFreeAsync(freed, gpu.stream));
    let other_stream = new_stream();
    let unborn = get(|address| cuMemAllocAsync(address, 8, other_stream));
    use_device(1);
    let foreign = gpu.allocate(8);
    use_device(0);
    let on_host = Box::new(0.0);
    for (address, phrase) in [
        (freed, "use after free"),
        (unborn, "before the allocation"),
        (foreign, "wrong device"),
        (&raw const *on_host as usize, "not in device memory"),
        (0, "not in device memory"),
    ] {
        assert_fails(gpu.run(store, ONE_THREAD, address, 0), CUDA_ERROR_ILLEGAL_ADDRESS, phrase);
        ok(cuMemcpyDtoDAsync_v2(good, address, 8, gpu.stream));
        assert_fails(gpu.wait(), CUDA_ERROR_ILLEGAL_ADDRESS, phrase);
    }
    assert_fails(cuMemFreeAsync(freed, gpu.stream), CUDA_ERROR_INVALID_VALUE, "freed twice");
    ok(cuMemFreeAsync(unborn, other_stream));
}

#[test]
fn a_fault_sticks_to_its_device() {
    let mut gpu = Gpu::new();
    let data = gpu.allocate(8);
    ok(cuMemsetD8Async(data, 0, 9, gpu.stream));
    assert_eq!(gpu.wait(), CUDA_ERROR_ILLEGAL_ADDRESS);
    assert_eq!(cuMemsetD8Async(data, 0, 8, gpu.stream), CUDA_ERROR_ILLEGAL_ADDRESS);
    use_device(1);
    ok(cuCtxSynchronize());
}

#[test]
fn only_the_chosen_allocation_of_the_calling_thread_fails() {
    let mut gpu = Gpu::new();
    magma_simulator_fail_allocation(2);
    gpu.allocate(100);
    let neighbour = thread::spawn(|| {
        use_device(0);
        get(|address| cuMemAlloc_v2(address, 1000))
    });
    let theirs = neighbour.join().unwrap();
    assert_eq!(cuMemAlloc_v2((&mut 0).into(), 10), CUDA_ERROR_OUT_OF_MEMORY);
    assert_eq!(cuMemAlloc_v2((&mut 0).into(), usize::MAX), CUDA_ERROR_OUT_OF_MEMORY);
    ok(cuMemFreeAsync(get(|address| cuMemAllocAsync(address, 20, gpu.stream)), gpu.stream));
    ok(cuMemFreeAsync(theirs, gpu.stream));
    ok(gpu.wait());
    let expected = Usage { allocations: 4, live_allocations: 1, live_bytes: 100, peak_bytes: 120, synchronizations: 1 };
    assert_eq!(magma_simulator_usage(), expected);
}

#[test]
fn a_pool_counts_its_bytes() {
    let gpu = Gpu::new();
    let pool = get(|pool| cuMemPoolCreate(pool, &[1, 0, 1, 0]));
    let read = |attribute| get(|value| cuMemPoolGetAttribute(pool, attribute, value));
    let used = || [CU_MEMPOOL_ATTR_USED_MEM_CURRENT, CU_MEMPOOL_ATTR_USED_MEM_HIGH].map(read);
    let [small, large] =
        [10, 200].map(|bytes| get(|address| cuMemAllocFromPoolAsync(address, bytes, pool, gpu.stream)));
    ok(cuMemFreeAsync(large, gpu.stream));
    assert_eq!(used(), [10, 210]);
    ok(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH, &0));
    assert_eq!(used(), [10, 10]);
    ok(cuMemPoolDestroy(pool));
    ok(cuMemFreeAsync(small, gpu.stream));
}
