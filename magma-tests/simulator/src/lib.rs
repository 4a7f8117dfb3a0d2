//! Stand-ins for the CUDA driver, NVRTC and cuBLAS, for tests without a GPU.
