//! Products and their checks.

use cudarc::cublas::sys::cublasOperation_t::{CUBLAS_OP_C as C, CUBLAS_OP_N as N, CUBLAS_OP_T as T};
use cudarc::cublas::sys::cublasStatus_t::*;
use magma_simulator::api::cublas::*;
use num_complex::{Complex64, c64};

use crate::gpu::*;

fn handle(gpu: &Gpu) -> Box<Blas> {
    let mut handle = None;
    assert_eq!(cublasCreate_v2((&mut handle).into()), CUBLAS_STATUS_SUCCESS);
    let mut handle = handle.unwrap();
    cublasSetStream_v2(&mut handle, gpu.stream);
    handle
}

#[test]
fn gemm_conjugates_and_does_not_read_what_beta_discards() {
    let mut gpu = Gpu::new();
    let a = gpu.upload(&[c64(1, 2), c64(3, 4), c64(f64::NAN, 0.0), c64(0, 1), c64(5, 0)]);
    let (b, c) = (gpu.upload(&[c64(1, 0), c64(0, 1)]), gpu.allocate(32));
    cublasZgemm_v2(&handle(&gpu), C, T, 2, 1, 2, &c64(2, 0), a, 3, b, 1, &c64(0, 0), c, 2);
    assert_eq!(gpu.download::<Complex64>(c, 2), [c64(10, 2), c64(0, 8)]);
}

#[test]
fn batches_come_by_stride_or_by_pointer() {
    let mut gpu = Gpu::new();
    let blas = handle(&gpu);
    let [a, b, c] = [[2.0_f32, 3.0], [5.0, 7.0], [1.0, 1.0]].map(|entries| gpu.upload(&entries));
    cublasSgemmStridedBatched(&blas, N, N, 1, 1, 1, &1.0, a, 1, 1, b, 1, 0, &-1.0, c, 1, 1, 2);
    assert_eq!(gpu.download::<f32>(c, 2), [9.0, 14.0]);
    let [list_a, list_b, list_c] = [[a + 4, a], [b, b + 4], [c, c + 4]].map(|list| gpu.upload(&list));
    cublasSgemmBatched(&blas, N, N, 1, 1, 1, &1.0, list_a, 1, list_b, 1, &1.0, list_c, 1, 2);
    assert_eq!(gpu.download::<f32>(c, 2), [24.0, 28.0]);
    assert_eq!(text(magma_simulator_launches), "cublasSgemmStridedBatched\ncublasSgemmBatched");
}

#[test]
fn gemm_checks_its_arguments_and_its_memory() {
    let mut gpu = Gpu::new();
    let (blas, one, data) = (handle(&gpu), c64(1, 0), gpu.allocate(64));
    let gemm = |m, lda, a| cublasZgemm_v2(&blas, N, N, m, 1, 2, &one, a, lda, data, 2, &one, data, 2);
    assert_eq!([gemm(2, 1, data), gemm(-1, 2, data)], [CUBLAS_STATUS_INVALID_VALUE; 2]);
    use_device(1);
    let foreign = gpu.allocate(64);
    assert_eq!(gemm(2, 2, data), CUBLAS_STATUS_EXECUTION_FAILED);
    use_device(0);
    for (lda, a, status, phrase) in [
        (3, data, CUDA_ERROR_ILLEGAL_ADDRESS, "out of bounds"),
        (2, data + 8, CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned"),
        (2, foreign, CUDA_ERROR_ILLEGAL_ADDRESS, "wrong device"),
    ] {
        assert_eq!(gemm(2, lda, a), CUBLAS_STATUS_SUCCESS);
        assert_fails(gpu.wait(), status, phrase);
    }
}
