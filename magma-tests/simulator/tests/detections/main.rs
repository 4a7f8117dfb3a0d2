//! Shows that the simulator computes what a GPU would, and that each of its detections fires.

mod cublas;
mod gpu;
mod kernels;
mod memory;
mod process;
mod streams;
