//! What a user wants to know of their own matrices: determinants, and least-squares solutions beside LAPACK's.

use std::io::{Write, stdout};

use anyhow::{Context, Result};
use itertools::Itertools;
use magma_core::{Batch, Layout, Queue, Scalar, Uplo, c64, plan::Routine};
use magma_macros::precisions;
use magma_tests::{
    case::Case,
    dense::{Dense, narrow, widen},
    file::MatrixFile,
    residual::{self, lapack_least_squares},
};

const MOST_SHOWN: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Question {
    Determinant,
    CholeskyDeterminant(Uplo),
    LeastSquares,
}

impl Question {
    fn of(case: &Case) -> Option<Self> {
        match case.factorization().or(case.preparation())? {
            _ if case.problem.routine == Routine::Gels => Some(Self::LeastSquares),
            Routine::Getrf if case.problem.m == case.problem.n => Some(Self::Determinant),
            Routine::Potrf => Some(Self::CholeskyDeterminant(case.triangle())),
            _ => None,
        }
    }
}

/// Prints the device's answers for the first few matrices, to the questions that go with the routines of `cases`.
pub fn print(queue: &Queue, file: &MatrixFile, cases: &[Case]) -> Result<()> {
    let questions = cases.iter().filter_map(|case| Some((case.problem.precision, Question::of(case)?)));
    for (precision, question) in questions.unique() {
        for (matrix, answer) in answers(precision, queue, file, question)?.iter().enumerate() {
            writeln!(stdout(), "matrix {matrix} of {} in {precision}: {answer}", file.layout.count)?;
        }
    }
    Ok(())
}

#[precisions(dispatch)]
fn answers<T>(queue: &Queue, file: &MatrixFile, question: Question) -> Result<Vec<String>> {
    let Layout { rows, columns, count, .. } = file.layout;
    let shown = count.min(MOST_SHOWN);
    let entries: Vec<T> = file.entries[..rows * columns * shown].iter().map(|&entry| narrow(entry)).collect();
    let a = Batch::from_slice(queue, &entries, rows, columns, shown)?;
    let decimals = if precision.is_double() { 9 } else { 4 };
    Ok(match question {
        Question::Determinant => {
            let determinants = a.lu(queue)?.logdet(queue)?;
            let answer = |(sign, logarithm)| {
                let sign = widen::<T>(sign);
                let sign = if precision.is_complex() { format!("{sign:.decimals$}") } else { sign.re.to_string() };
                format!("log|det| = {logarithm:.decimals$}, sign = {sign}")
            };
            determinants
                .signs
                .to_vec(queue)?
                .into_iter()
                .zip(determinants.logarithms.to_vec(queue)?)
                .map(answer)
                .collect()
        }
        Question::CholeskyDeterminant(uplo) => {
            let cholesky = a.cholesky(queue, uplo)?;
            let answer = |(logarithm, info)| match info {
                0 => format!("log det = {logarithm:.decimals$}, by Cholesky"),
                _ => format!("the leading minor of order {info} is not positive definite"),
            };
            cholesky.logdet(queue)?.to_vec(queue)?.into_iter().zip(cholesky.info().to_vec(queue)?).map(answer).collect()
        }
        Question::LeastSquares => least_squares(queue, &a, &entries, decimals)?,
    })
}

/// Solves A x = (1, …, 1) on the device, and by LAPACK in double precision.
fn least_squares<T: Scalar>(queue: &Queue, a: &Batch<T>, entries: &[T], decimals: usize) -> Result<Vec<String>> {
    let Layout { rows, count, .. } = a.layout();
    let (b, ones) = (
        Batch::from_slice(queue, &vec![T::one(); rows * count], rows, 1, count)?,
        Dense::from_fn(rows, 1, |_, _| c64::ONE),
    );
    let solutions = a.least_squares(queue, b.as_ref())?.matrices;
    let all = solutions.to_vec(queue)?;
    let length = |vector: &Dense| residual::length(vector.entries());
    let answer = |matrix| {
        let (a, x) =
            (Dense::from_layout(entries, a.layout(), matrix), Dense::from_layout(&all, solutions.layout(), matrix));
        let reference = lapack_least_squares(&a, &ones).with_context(|| format!("matrix {matrix} lacks full rank"))?;
        let (size, residual) = (length(&x), length(&ones.minus(&a.times(&x))));
        let difference = length(&x.minus(&reference)) / length(&reference);
        Ok(format!(
            "for b of ones, ‖x‖ = {size:.decimals$}, ‖b - A x‖ = {residual:.decimals$}, and x differs from LAPACK's by \
             {difference:.1e} of its length"
        ))
    };
    (0..count).map(answer).collect()
}
