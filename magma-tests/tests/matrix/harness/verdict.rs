//! What the verdicts on every routine share. Every comparison is written so that NaN fails it.

use anyhow::{Result, ensure};
use magma_core::c64;
use magma_tests::{
    dense::{Dense, largest},
    residual::THRESHOLD,
};

pub fn below_threshold(what: &str, ratio: f64) -> Result<()> {
    ensure!(ratio < THRESHOLD, "the ratio of {what} is {ratio:.3e}");
    Ok(())
}

pub fn has_nan(entries: &[c64]) -> bool {
    entries.iter().any(|entry| entry.is_nan())
}

pub fn all_nan(x: &Dense) -> Result<()> {
    ensure!(x.entries().iter().all(|entry| entry.is_nan()), "a result from a matrix that failed is not NaN throughout");
    Ok(())
}

/// `info` for the first zero on the diagonal of a triangular factor.
pub fn first_zero(factor: &Dense) -> i32 {
    (0..factor.rows().min(factor.columns())).position(|j| factor[(j, j)] == c64::ZERO).map_or(0, |j| j as i32 + 1)
}

/// The largest real or imaginary part, which cannot overflow as a modulus can.
pub fn largest_part(entries: &[c64]) -> f64 {
    largest(entries.iter().flat_map(|entry| [entry.re.abs(), entry.im.abs()]))
}

/// A power of two near 1 / `size`, or 1 for a size of 0.
pub fn reciprocal_power(size: f64) -> f64 {
    if size == 0.0 { 1.0 } else { 2_f64.powi((-size.log2().round() as i32).clamp(-1022, 1023)) }
}

/// For a result without rounding. NaN must be where it is wanted, and nowhere else.
pub fn same_entries(found: &Dense, wanted: &Dense) -> Result<()> {
    for (index, (found_entry, entry)) in found.entries().iter().zip(wanted.entries()).enumerate() {
        let (i, j) = (index % found.rows(), index / found.rows());
        ensure!(
            found_entry == entry || found_entry.is_nan() && entry.is_nan(),
            "({i}, {j}) is {found_entry}, not {entry}"
        );
    }
    Ok(())
}

/// Asserts that `result` is an error whose message has each of `parts`.
#[track_caller]
pub fn assert_error<T>(result: magma_core::Result<T>, parts: &[&str]) {
    let message = result.err().unwrap_or_else(|| panic!("no error about {parts:?}")).to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "`{message}` lacks one of {parts:?}");
}
