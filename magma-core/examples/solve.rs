//! Solves a large batch of small systems, on the GPU if there is one, and checks the answers.

use std::time::Instant;

use magma_core::{Batch, Device};

const N: usize = 22;
const COUNT: usize = 100_000;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = Device::best()?;
    let queue = device.queue()?;

    // Each matrix is a cyclic shift, so that it needs pivoting, plus a small dense part. Its right-hand side is the
    // sum of its columns, so the solution is all ones.
    let entry = |k: usize, i: usize, j: usize| f64::from(i == (j + k) % N) + ((k + i * j) as f64).sin() / 50.0;
    let entries: Vec<f64> = (0..COUNT * N * N).map(|at| entry(at / (N * N), at % N, at / N % N)).collect();
    let sums: Vec<f64> = (0..COUNT * N).map(|at| (0..N).map(|j| entry(at / N, at % N, j)).sum()).collect();
    let a = Batch::from_slice(&queue, &entries, N, N, COUNT)?;

    // The first call compiles the kernels or loads them from the cache.
    for call in ["first", "second"] {
        let mut b = Batch::from_slice(&queue, &sums, N, 1, COUNT)?;
        let start = Instant::now();
        let lu = a.lu(&queue)?;
        lu.solve(&queue, b.as_mut())?;
        lu.check(&queue)?;
        let elapsed = start.elapsed();

        if !b.to_vec(&queue)?.iter().all(|x| (x - 1.0).abs() < 1e-12) {
            return Err("a solution is wrong".into());
        }
        println!("{call} call: solved {COUNT} systems of order {N} on {} in {elapsed:.2?}", device.name());
    }
    Ok(())
}
