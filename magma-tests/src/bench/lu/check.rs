//! Judges a batch while reading little of it: every `info`, the residuals of a sample of the pool, and whether
//! stretches of the pool's repeats, up to the last matrix, have the same bits.

use std::{f64::consts::SQRT_2, ops::Range};

use anyhow::{Result, ensure};
use bytemuck::{Pod, cast_slice};
use magma_core::{
    Batch, Buffer, Determinants, Device, Info, Layout, Pivots, Precision, Queue, Scalar, c64,
    plan::{Plan, Problem},
};
use num_traits::ToPrimitive;
use rayon::prelude::*;

use crate::{
    bench::{Pool, Residual},
    case::Case,
    dense::{Dense, widen},
    residual,
};

/// Up to this order residuals are exact, and past it they are estimated.
const EXACT_ORDER: usize = 128;
/// The entries in the sample, and in each stretch of repeats.
const ENTRIES: usize = 1 << 18;
const MOST_SAMPLES: usize = 256;
const STRETCHES: usize = 3;

/// Whose results they are. Less is promised of the peer's.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Author {
    Library,
    Peer,
}

/// What a call has left on the device. Each buffer holds the same number of elements for every matrix.
pub(super) struct Outputs<'a, T: Scalar> {
    pub factors: Option<(&'a Buffer<T>, Layout, &'a Pivots)>,
    /// The solutions or the inverses.
    pub x: Option<(&'a Buffer<T>, Layout)>,
    pub determinants: Option<&'a Determinants<T>>,
    pub info: &'a Info,
}

/// The outputs of consecutive matrices, on the host.
struct Stretch<T: Scalar> {
    matrices: Range<usize>,
    factors: Vec<T>,
    pivots: Vec<i32>,
    x: Vec<T>,
    signs: Vec<T>,
    logarithms: Vec<T::Real>,
}

impl<T: Scalar> Stretch<T> {
    /// The part of one of the fields that belongs to `matrix`.
    fn part<'a, E>(&self, field: &'a [E], matrix: usize) -> &'a [E] {
        let len = field.len() / self.matrices.len();
        &field[(matrix - self.matrices.start) * len..][..len]
    }

    fn bits(&self, matrix: usize) -> [&[u8]; 5] {
        let Self { factors, pivots, x, signs, logarithms, .. } = self;
        [cast_slice(factors), cast_slice(pivots), cast_slice(x), cast_slice(signs), cast_slice(logarithms)]
            .map(|bytes| self.part(bytes, matrix))
    }
}

impl<T: Scalar> Outputs<'_, T> {
    pub fn check(&self, queue: &Queue, case: &Case, pool: &Pool, author: Author) -> Result<Residual> {
        let (Problem { m, n, rhs, batch, .. }, period) = (case.problem, pool.count());
        self.info.check(queue)?;
        if period == 0 {
            return Ok(Residual::default());
        }
        let affordable = (ENTRIES / (m * (n + rhs)).max(1)).max(1);
        let count = if pool.is_given() { period } else { affordable.min(MOST_SAMPLES).min(period) };
        let mut sample: Vec<_> = (0..count).map(|k| k * period / count).chain([(batch - 1) % period]).collect();
        sample.sort_unstable();
        sample.dedup();

        let originals = self.download(queue, batch, 0..period)?;
        let len = affordable.min(batch - period);
        let ends = (1..=STRETCHES).filter(|_| len > 0).map(|k| period + len + (batch - period - len) * k / STRETCHES);
        let repeats: Vec<_> = ends.map(|end| self.download(queue, batch, end - len..end)).collect::<Result<_>>()?;
        let mut judged: Vec<_> = sample.into_iter().map(|matrix| (&originals, matrix)).collect();
        for stretch in &repeats {
            let differs = |&matrix: &usize| stretch.bits(matrix) != originals.bits(matrix % period);
            for matrix in stretch.matrices.clone().filter(differs).take(MOST_SAMPLES) {
                // The rounding of a BLAS may depend on an operand's alignment, but that of our kernels may not.
                let plan = queue.plan(&case.problem).0;
                let repeatable = author == Author::Library && plan.is_leaf() && plan != Plan::Lapack;
                ensure!(!repeatable, "matrices {} and {matrix} are equal, but their results differ", matrix % period);
                judged.push((stretch, matrix));
            }
        }

        let judge =
            |(stretch, matrix)| Ok(Residual { ratio: self.ratio(case, pool, author, stretch, matrix)?, matrix });
        let residuals: Vec<_> = judged.into_par_iter().map(judge).collect::<Result<_>>()?;
        Ok(residuals.into_iter().max_by(|a, b| a.ratio.total_cmp(&b.ratio)).unwrap_or_default())
    }

    fn download(&self, queue: &Queue, batch: usize, matrices: Range<usize>) -> Result<Stretch<T>> {
        fn read<E: Pod>(queue: &Queue, from: Option<&Buffer<E>>, batch: usize, range: &Range<usize>) -> Result<Vec<E>> {
            let Some(buffer) = from else { return Ok(Vec::new()) };
            let stride = buffer.len() / batch;
            let mut elements = bytemuck::zeroed_vec(range.len() * stride);
            buffer.read(queue, range.start * stride, &mut elements)?;
            Ok(elements)
        }
        Ok(Stretch {
            factors: read(queue, self.factors.map(|(buffer, ..)| buffer), batch, &matrices)?,
            pivots: read(queue, self.factors.map(|(.., pivots)| pivots.buffer()), batch, &matrices)?,
            x: read(queue, self.x.map(|(buffer, _)| buffer), batch, &matrices)?,
            signs: read(queue, self.determinants.map(|all| &all.signs), batch, &matrices)?,
            logarithms: read(queue, self.determinants.map(|all| &all.logarithms), batch, &matrices)?,
            matrices,
        })
    }

    /// The worst of the ratios of one matrix's outputs.
    fn ratio(&self, case: &Case, pool: &Pool, author: Author, stretch: &Stretch<T>, matrix: usize) -> Result<f64> {
        let (a, precision) = (pool.a::<T>().dense(matrix), T::PRECISION);
        ensure!(a.is_finite(), "matrix {matrix} has an entry that is NaN or infinite in precision {precision}");
        let exact = pool.is_given() || a.rows().min(a.columns()) <= EXACT_ORDER;
        let dense = |field, layout| Dense::from_layout(stretch.part::<T>(field, matrix), layout, 0);
        let mut worst = 0.0_f64;
        if let Some((_, layout, _)) = self.factors {
            let factors = dense(&stretch.factors, layout);
            let lu = if exact { residual::lu } else { residual::lu_estimate };
            worst = lu(&a, &factors, stretch.part(&stretch.pivots, matrix), precision);
            let bound = if precision.is_complex() { SQRT_2 } else { 1.0 } + 16.0 * residual::epsilon(precision);
            let multiplier = residual::largest_multiplier(&factors);
            ensure!(multiplier <= bound, "L of matrix {matrix} holds {multiplier:.3e}, which pivoting rules out");
        }
        let Some((_, layout)) = self.x else { return Ok(worst) };
        let x = dense(&stretch.x, layout);
        if case.problem.routine.has_rhs() {
            return Ok(worst.max(residual::solve(&a, case.transpose, &x, &pool.b::<T>().dense(matrix), precision)));
        }
        if let ([sign], [logarithm]) = (stretch.part(&stretch.signs, matrix), stretch.part(&stretch.logarithms, matrix))
        {
            worst = determinant_ratio(&a, &x, widen(*sign), logarithm.to_f64().unwrap_or(f64::NAN), precision)?;
        }
        let inverse = if exact { residual::inverse } else { residual::inverse_estimate };
        Ok(worst.max(match author {
            Author::Library => inverse(&a, &x, precision),
            // Which of X A - I and A X - I is small depends on the method.
            Author::Peer => inverse(&a, &x, precision).min(inverse(&x, &a, precision)),
        }))
    }
}

/// The relative error of a determinant against the host's in `z`, over n (κ₁ + |ln |det A||) ε: what the condition of A
/// and the rounding of the logarithm allow.
fn determinant_ratio(a: &Dense, inverse: &Dense, sign: c64, logarithm: f64, precision: Precision) -> Result<f64> {
    let (host, n) = (Device::host().queue()?, a.rows());
    let reference = Batch::from_slice(&host, a.entries(), n, n, 1)?.lu(&host)?.logdet(&host)?;
    let (true_sign, true_logarithm) = (reference.signs.to_vec(&host)?[0], reference.logarithms.to_vec(&host)?[0]);
    let error = (sign - true_sign).norm() + (logarithm - true_logarithm).abs();
    Ok(residual::ratio(error, n as f64 * (a.norm_1() * inverse.norm_1() + true_logarithm.abs()), precision))
}
