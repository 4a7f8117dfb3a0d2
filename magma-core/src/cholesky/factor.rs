//! A = L Lᴴ.

use std::ops::Range;

use magma_kernels::{Diagonal, Sweeps};
use magma_macros::precisions;

use crate::{
    BatchMut, Info, Queue, Result, Scalar, Uplo,
    backend::{Op, Part},
    blas::{self, Update},
    c64,
    matrix::{Failure, View},
    plan::{Plan, Routine},
    program::Program,
    schedule::{self, Steps},
};

/// Factors each Hermitian positive definite matrix as A = L Lᴴ or A = Uᴴ U: LAPACK's `potrf`.
///
/// The triangle `uplo` of `a` is overwritten by the factor. The other triangle is never written and has no effect, nor
/// have the imaginary parts of the diagonal. `info` becomes the order of the first leading minor that is not positive
/// definite, or 0; one with a NaN is not. The factor of the minor before it is then complete, and the rest of the
/// triangle is unspecified.
///
/// # Errors
/// `a` is not square, `info` is for another count, or an argument belongs to another queue.
///
/// ```
/// use magma_core::{Batch, Device, Info, Uplo, potrf};
///
/// let queue = Device::best()?.queue()?;
/// let mut a = Batch::from_slice(&queue, &[4.0, 2.0, 2.0, 17.0], 2, 2, 1)?;
/// let mut info = Info::new(&queue, 1)?;
/// potrf(&queue, Uplo::Lower, a.as_mut(), &mut info)?;
/// info.check(&queue)?;
/// assert_eq!(a.to_vec(&queue)?, [2.0, 1.0, 2.0, 4.0]);
/// # Ok::<(), magma_core::Error>(())
/// ```
#[precisions]
pub fn potrf<T: Scalar>(queue: &Queue, uplo: Uplo, a: BatchMut<'_, T>, info: &mut Info) -> Result<()> {
    let a = uplo.as_lower(a.as_ref().square_on(queue, "a")?);
    let info = info.output(queue, a.count, Failure::NotPositiveDefinite)?;
    // SAFETY: the shapes agree, the queue owns both, and each is borrowed mutably.
    unsafe { Program::run(queue, T::PRECISION, |program| write_potrf(program, a, a, info)) }
}

/// Factors the lower triangle of `source` into that of `factors`, which may be the same view.
pub(crate) fn write_potrf(program: &mut Program, source: View, factors: View, info: View) {
    if factors.is_empty() {
        return program.find_zero_on_diagonal(factors, info);
    }
    match program.plan(Routine::Potrf, factors, 0) {
        Plan::Blocked { block, leaf, streams_from } => {
            if source != factors {
                let (alpha, beta) = (c64::ONE, c64::ZERO);
                program.push(Op::Combine { alpha, from: source, beta, to: factors, part: Part::Lower });
            }
            let steps = BlockedCholesky { a: factors, info, leaf, streams_from };
            schedule::right_looking(program, &steps, factors.rows, factors.rows, block);
        }
        plan => program.push(Op::Cholesky { source, factors, info, first: 0, x: None, x_conjugate: false, plan }),
    }
}

struct BlockedCholesky {
    a: View,
    info: View,
    leaf: usize,
    streams_from: usize,
}

impl Steps for BlockedCholesky {
    fn first_width(&self, rank: usize, block: usize) -> usize {
        schedule::odd_columns(rank, block)
    }

    /// A large diagonal block is the same steps on the two halves of the minor that it ends.
    fn factor_panel(&self, program: &mut Program, panel: Range<usize>) {
        let l11 = self.a.block(panel.clone(), panel.clone());
        if panel.len() <= self.leaf {
            let (info, first, plan) = (self.info, panel.start, program.leaf_plan(Routine::Potrf, l11, 0));
            program.push(Op::Cholesky { source: l11, factors: l11, info, first, x: None, x_conjugate: false, plan });
        } else {
            let minor = Self { a: self.a.block(0..panel.end, 0..panel.end), ..*self };
            let (left, right) = schedule::halves(panel.clone(), self.leaf);
            minor.factor_panel(program, left.clone());
            minor.apply_panel(program, left, right.clone());
            minor.factor_panel(program, right);
        }
        // L₂₁ L₁₁ᴴ = A₂₁, transposed.
        let l21 = self.a.block(panel.end..self.a.rows, panel);
        blas::solve_triangle(program, l11.conjugated(), l21.transpose(), Sweeps::lower(Diagonal::Stored));
    }

    fn apply_panel(&self, program: &mut Program, panel: Range<usize>, columns: Range<usize>) {
        let (update, below) = (Update::subtraction(self.streams_from), columns.end..self.a.rows);
        let (l21, l31) = (self.a.block(columns.clone(), panel.clone()), self.a.block(below.clone(), panel));
        let (a22, a32) = (self.a.block(columns.clone(), columns.clone()), self.a.block(below, columns));
        blas::write_triangle(program, update, l21, l21.adjoint(), a22, Part::HermitianLower);
        update.write(program, l31, l21.adjoint(), a32, Part::All);
    }
}
