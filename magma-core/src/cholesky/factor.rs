//! A = L Lᴴ.

use std::ops::Range;

use magma_kernels::{Diagonal, Sweeps};
use magma_macros::precisions;

use crate::{
    BatchMut, Info, Queue, Result, Scalar, Uplo,
    backend::{Op, Part},
    blas::{self, Update},
    matrix::{Failure, View},
    plan::{Plan, Routine},
    program::{Program, Scratch},
    schedule::{self, LargeSteps, Operands, Steps},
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
    let plan = program.plan(Routine::Potrf, factors, 0);
    if plan.is_leaf() {
        return program.push(Op::Cholesky { source, factors, info, first: 0, x: None, x_conjugate: false, plan });
    }
    if source != factors {
        program.push(Op::copy_part(source, factors, Part::Lower));
    }
    let (operands, n) = (Operands::new(factors, None, Some(info)), factors.rows);
    match plan {
        Plan::Blocked { block, leaf, streams_from } => {
            let steps = BlockedCholesky { leaf, streams_from: Some(streams_from), ..BlockedCholesky::on(operands) };
            schedule::right_looking(program, &steps, n, n, block);
        }
        _ => schedule::factor::<BlockedCholesky>(program, operands, 0..n, plan),
    }
}

/// For a lower trapezoid.
pub(crate) struct BlockedCholesky {
    a: View,
    panels: View,
    info: View,
    offset: usize,
    leaf: usize,
    streams_from: Option<usize>,
}

impl BlockedCholesky {
    fn solve_below(&self, program: &mut Program, panel: Range<usize>) {
        solve_below(program, Self::shape(self.a, panel.clone()), self.a.block(panel.end..self.a.rows, panel));
    }
}

/// L₂₁ L₁₁ᴴ = A₂₁, transposed.
pub(super) fn solve_below(program: &mut Program, l11: View, l21: View) {
    blas::solve_triangle(program, l11.conjugated(), l21.transpose(), Sweeps::lower(Diagonal::Stored));
}

impl LargeSteps for BlockedCholesky {
    const ROUTINE: Routine = Routine::Potrf;
    const NEEDS_PLACES: bool = true;

    fn on(Operands { a, panels, info, offset, .. }: Operands) -> Self {
        Self { a, panels, info, offset, leaf: usize::MAX, streams_from: None }
    }

    fn shape(a: View, columns: Range<usize>) -> View {
        a.block(columns.clone(), columns)
    }

    fn factor_leaf(&self, program: &mut Program, panel: Range<usize>, plan: Plan) {
        let (l11, info, first) = (Self::shape(self.a, panel.clone()), self.info, self.offset + panel.start);
        let factor = |a| Op::Cholesky { source: a, factors: a, info, first, x: None, x_conjugate: false, plan };
        if plan == Plan::Lapack && program.is_on_gpu() {
            // Whole squares come back from the CPU, but the other triangle must not be written.
            let copy = Scratch::default().take(program, l11, l11.rows, l11.rows);
            let ops = [Op::copy_part(l11, copy, Part::Lower), factor(copy), Op::copy_part(copy, l11, Part::Lower)];
            ops.into_iter().for_each(|op| program.push(op));
        } else {
            program.push(factor(l11));
        }
        self.solve_below(program, panel);
    }

    fn rows(m: usize, columns: Range<usize>) -> (Range<usize>, usize) {
        (columns.start..m, m)
    }

    fn panel_rows(m: usize, _: Range<usize>, first: usize) -> Range<usize> {
        first..m
    }
}

impl Steps for BlockedCholesky {
    fn first_width(&self, rank: usize, block: usize) -> usize {
        schedule::odd_columns(rank, block)
    }

    /// A large diagonal block is the same steps on the two halves of the minor that it ends.
    fn factor_panel(&self, program: &mut Program, panel: Range<usize>) {
        if panel.len() <= self.leaf {
            return self.factor_leaf(
                program,
                panel.clone(),
                program.leaf_plan(Routine::Potrf, Self::shape(self.a, panel), 0),
            );
        }
        let a = self.a.block(0..panel.end, 0..panel.end);
        let minor = Self { a, panels: a, ..*self };
        let (left, right) = schedule::halves(panel.clone(), self.leaf);
        minor.factor_panel(program, left.clone());
        minor.apply_panel(program, left, right.clone());
        minor.factor_panel(program, right);
        self.solve_below(program, panel);
    }

    fn apply_panel(&self, program: &mut Program, panel: Range<usize>, columns: Range<usize>) {
        let (update, below) = (Update::subtraction(self.streams_from), columns.end..self.a.rows);
        let (l21, l31) = (self.panels.block(columns.clone(), panel.clone()), self.panels.block(below.clone(), panel));
        let (a22, a32) = (self.a.block(columns.clone(), columns.clone()), self.a.block(below, columns));
        blas::write_triangle(program, update, l21, l21.adjoint(), a22, Part::HermitianLower);
        update.write(program, l31, l21.adjoint(), a32, Part::All);
    }
}
