//! What a call left behind, on the host.

use anyhow::Result;
use magma_core::{Determinants, Queue, Scalar, c64};
use magma_tests::dense::{Dense, widen};
use num_traits::ToPrimitive;

/// What a routine makes of one A in place. What it does not write is empty.
#[derive(Clone, Default)]
pub struct Factored {
    pub factors: Dense,
    pub pivots: Vec<i32>,
    pub tau: Vec<c64>,
    pub info: i32,
}

/// det A = `sign` × exp(`logarithm`).
#[derive(Clone, Copy, Debug)]
pub struct Determinant {
    pub sign: c64,
    pub logarithm: f64,
}

/// What the routine does not write is empty.
#[derive(Default)]
pub struct Outcome {
    pub factored: Vec<Factored>,
    pub x: Vec<Dense>,
    pub info: Vec<i32>,
    pub determinants: Vec<Determinant>,
}

impl Outcome {
    /// Every number in it, as bits.
    pub fn bits(&self) -> Vec<u64> {
        let matrices = self.factored.iter().map(|one| &one.factors).chain(&self.x);
        let determinants = self.determinants.iter().flat_map(|found| [found.sign, found.logarithm.into()]);
        let numbers = matrices.flat_map(Dense::entries).chain(self.factored.iter().flat_map(|one| &one.tau));
        let integers = self.factored.iter().flat_map(|one| &one.pivots).chain(&self.info).map(|&value| value as u64);
        let parts = numbers.copied().chain(determinants).flat_map(|number| [number.re, number.im]);
        parts.map(f64::to_bits).chain(integers).collect()
    }
}

/// Each matrix with its own share of the pivots, `tau` and `info`.
pub fn gather(factors: Vec<Dense>, pivots: &[i32], tau: &[c64], info: &[i32]) -> Vec<Factored> {
    let count = factors.len();
    let share = |len: usize, index: usize| index * len / count..(index + 1) * len / count;
    let one = |(index, factors)| {
        let (pivots, tau) = (pivots[share(pivots.len(), index)].into(), tau[share(tau.len(), index)].into());
        Factored { factors, pivots, tau, info: info[index] }
    };
    factors.into_iter().enumerate().map(one).collect()
}

pub fn read_determinants<T: Scalar>(queue: &Queue, determinants: &Determinants<T>) -> Result<Vec<Determinant>> {
    let pairs = determinants.signs.to_vec(queue)?.into_iter().zip(determinants.logarithms.to_vec(queue)?);
    Ok(pairs.map(|(sign, log)| Determinant { sign: widen(sign), logarithm: log.to_f64().unwrap() }).collect())
}
