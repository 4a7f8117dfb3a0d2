//! Solves one positive definite system that may be larger than the GPU: `out_of_core [ORDER]`.

use std::{env, error::Error, time::Instant};

use magma_core::{Device, Info, Layout, Uplo, host};
use rayon::prelude::*;

/// A formula, so that the solution can be checked without a second copy of the matrix.
fn entry(i: usize, j: usize, n: usize) -> f32 {
    let mixed = (i.max(j) as u64 * 0x9e37_79b9 + i.min(j) as u64).wrapping_mul(0x2545_f491_4f6c_dd1d);
    let mixed = (mixed ^ mixed >> 32).wrapping_mul(0x2545_f491_4f6c_dd1d);
    // The eigenvalues of the rest are within 1.16 √n of zero.
    if i == j { 2.0 * (n as f32).sqrt() } else { (mixed >> 40) as f32 / (1 << 23) as f32 - 1.0 }
}

fn main() -> Result<(), Box<dyn Error>> {
    let n = env::args().nth(1).map_or(Ok(2000), |order| order.parse::<u32>())? as usize;
    let queue = Device::best()?.queue()?.with_progress(|done| eprint!("\r{:3.0}%", 100.0 * done));
    // Only the lower triangle is ever read.
    let mut a = vec![0.0; n * n];
    a.par_chunks_mut(n.max(1)).enumerate().for_each(|(j, column)| (j..n).for_each(|i| column[i] = entry(i, j, n)));
    let (mut x, mut info) = (vec![1.0_f32; n], Info::new(&queue, 1)?);

    let (start, square, column) = (Instant::now(), Layout::column_major(n, n, 1), Layout::column_major(n, 1, 1));
    host::posv(&queue, Uplo::Lower, (&mut a, square), (&mut x, column), &mut info)?;
    info.check(&queue)?;
    let seconds = start.elapsed().as_secs_f64();

    let error = |i| 1.0 - x.iter().enumerate().map(|(j, &x)| f64::from(entry(i, j, n)) * f64::from(x)).sum::<f64>();
    let residual = ((0..n).into_par_iter().map(|i| error(i).powi(2)).sum::<f64>() / n as f64).sqrt();
    println!("\r{n} × {n} on {}: {seconds:.1} s, ‖b - A x‖ / ‖b‖ = {residual:.1e}", queue.device().name());
    Ok(())
}
