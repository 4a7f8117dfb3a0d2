//! The determinants of a user's matrices.

use std::io::{Write, stdout};

use anyhow::Result;
use magma_core::{Batch, Layout, Queue, c64};
use magma_macros::precisions;
use magma_tests::{
    dense::{narrow, widen},
    file::MatrixFile,
};

const MOST_SHOWN: usize = 10;

/// Prints those of the first few matrices, which must be square, as the device computes them.
#[precisions(dispatch)]
pub fn print<T>(queue: &Queue, file: &MatrixFile) -> Result<()> {
    let Layout { rows: n, count, .. } = file.layout;
    let shown = count.min(MOST_SHOWN);
    let entries: Vec<T> = file.entries[..n * n * shown].iter().map(|&entry| narrow(entry)).collect();
    let determinants = Batch::from_slice(queue, &entries, n, n, shown)?.lu(queue)?.logdet(queue)?;
    let (signs, logarithms) = (determinants.signs.to_vec(queue)?, determinants.logarithms.to_vec(queue)?);
    for (matrix, (sign, logarithm)) in signs.into_iter().zip(logarithms).enumerate() {
        let (sign, decimals): (c64, _) = (widen(sign), if precision.is_double() { 9 } else { 4 });
        let sign = if precision.is_complex() { format!("{sign:.decimals$}") } else { sign.re.to_string() };
        writeln!(
            stdout(),
            "matrix {matrix} of {count} in {precision}: log|det| = {logarithm:.decimals$}, sign = {sign}"
        )?;
    }
    Ok(())
}
