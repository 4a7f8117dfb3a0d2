//! Judges the results for one matrix. A fault that has no ratio is an error.

mod blas;
mod cholesky;
mod lu;
mod qr;

use anyhow::{Result, ensure};
use magma_core::{Precision, Scalar, Uplo, c64, plan::Routine::*};
use rayon::prelude::*;

use super::{Author, Pool, Residual, scalars};
use crate::{
    case::{Case, Operands},
    dense::{Dense, widen},
};

/// Up to this order residuals are exact, and past it they are estimated.
const EXACT_ORDER: usize = 128;

/// What went into a call for one matrix, and what came out. What the routine lacks is empty.
pub(super) struct Evidence {
    pub case: Case,
    pub author: Author,
    pub matrix: usize,
    pub exact: bool,
    /// α and β.
    pub scalars: [c64; 2],
    pub inputs: Operands<Dense>,
    pub factors: Dense,
    pub pivots: Vec<i32>,
    pub tau: Vec<c64>,
    pub x: Dense,
    pub sign: Option<c64>,
    pub logarithm: Option<f64>,
}

/// The largest ratio, or the first fault.
pub(super) fn worst(all: impl ParallelIterator<Item = Evidence>) -> Result<Residual> {
    let judge = |evidence: Evidence| Ok(Residual { ratio: evidence.ratio()?, matrix: evidence.matrix });
    let residuals: Vec<_> = all.map(judge).collect::<Result<_>>()?;
    Ok(residuals.into_iter().max_by(|a, b| a.ratio.total_cmp(&b.ratio)).unwrap_or_default())
}

impl Evidence {
    /// Without any result yet.
    pub fn new<T: Scalar>(case: &Case, pool: &Pool, author: Author, matrix: usize, inputs: Operands<Dense>) -> Self {
        Self {
            case: *case,
            author,
            matrix,
            exact: pool.is_given() || case.problem.m.min(case.problem.n) <= EXACT_ORDER,
            scalars: scalars::<T>().map(widen),
            inputs,
            factors: Dense::zeros(0, 0),
            pivots: Vec::new(),
            tau: Vec::new(),
            x: Dense::zeros(0, 0),
            sign: None,
            logarithm: None,
        }
    }

    fn ratio(&self) -> Result<f64> {
        let (matrix, precision) = (self.matrix, self.precision());
        ensure!(
            self.inputs.a.is_finite(),
            "matrix {matrix} has an entry that is NaN or infinite in precision {precision}"
        );
        match self.case.problem.routine {
            Getrf | Getrs | Getri | Gesv | Inverse => lu::ratio(self),
            Potrf | Potrs | Posv | Potri => cholesky::ratio(self),
            Geqrf | Ungqr | Unmqr | Gels => Ok(qr::ratio(self)),
            Gemm | Gemv | Trsm | Herk | Laswp | Lacpy | Laset | Geadd => blas::ratio(self),
        }
    }

    fn precision(&self) -> Precision {
        self.case.problem.precision
    }

    /// The factors, in which the peer may leave rounding errors where the library leaves a real diagonal.
    fn factors_with_real_diagonal(&self) -> Dense {
        let mut factors = self.factors.clone();
        if self.author == Author::Peer {
            (0..factors.rows().min(factors.columns())).for_each(|j| factors[(j, j)].im = 0.0);
        }
        factors
    }

    /// Whether entry (i, j) lies in the call's triangle, if it has one.
    fn covers(&self, i: usize, j: usize) -> bool {
        self.case.uplo.is_none_or(|uplo| if uplo == Uplo::Lower { i >= j } else { i <= j })
    }

    /// An error unless the library has left every entry of `result` outside the triangle `as_expected`.
    fn require_outside(&self, result: &Dense, as_expected: impl Fn(c64) -> bool) -> Result<()> {
        let mut places = itertools::iproduct!(0..result.columns(), 0..result.rows());
        let intact =
            self.author == Author::Peer || places.all(|(j, i)| self.covers(i, j) || as_expected(result[(i, j)]));
        ensure!(intact, "the other triangle of matrix {} is not as it should be", self.matrix);
        Ok(())
    }
}
