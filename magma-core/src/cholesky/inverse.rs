//! A⁻¹.

use magma_kernels::Sweeps;
use magma_macros::precisions;

use crate::{
    Batch, BatchMut, Info, Layout, Queue, Result, Scalar, Uplo,
    backend::{Filling, Op, Part},
    blas, c64,
    matrix::{Failure, View, parts, spare_count},
    plan::Routine,
    program::Program,
};

/// Overwrites the factors of [`potrf`](crate::potrf) by the same triangle of A⁻¹: LAPACK's `potri`.
///
/// The other triangle is never written and has no effect. `info` becomes the first column where the factor's diagonal
/// is zero, from 1, or 0. Where it is not 0, the triangle is NaN.
///
/// # Errors
/// `a` is not square, `info` is for another count, an argument belongs to another queue, or the workspace finds no
/// memory.
///
/// ```
/// use magma_core::{Batch, Device, Info, Uplo, potrf, potri};
///
/// let queue = Device::best()?.queue()?;
/// let mut a = Batch::from_slice(&queue, &[1.0, 2.0, 2.0, 5.0], 2, 2, 1)?;
/// let mut info = Info::new(&queue, 1)?;
/// potrf(&queue, Uplo::Lower, a.as_mut(), &mut info)?;
/// info.check(&queue)?;
/// potri(&queue, Uplo::Lower, a.as_mut(), &mut info)?;
/// assert_eq!(a.to_vec(&queue)?, [5.0, -2.0, 2.0, 1.0]);
/// # Ok::<(), magma_core::Error>(())
/// ```
#[precisions]
pub fn potri<T: Scalar>(queue: &Queue, uplo: Uplo, a: BatchMut<'_, T>, info: &mut Info) -> Result<()> {
    // The inverse of conj(A) is (A⁻¹)ᵀ, which is what the transposed view must hold.
    let l = uplo.as_lower(a.as_ref().square_on(queue, "a")?);
    // SAFETY: the strips are written before they are read, and are freed in the queue's order. The shapes agree, the
    // queue owns all three, and each is borrowed mutably.
    unsafe {
        let workspace = Batch::<T>::uninitialised(queue, strip_layout(l))?;
        let (strips, info) = (workspace.as_ref().on(queue, "a")?, info.output(queue, l.count, Failure::Singular)?);
        Program::run(queue, T::PRECISION, |program| write_potri(program, l, strips, info))
    }
}

/// The workspace for inverting from `l`: whole matrices for a part of the batch or, where even one is too large, a
/// block column of each.
pub(crate) fn strip_layout(l: View) -> Layout {
    let n = l.rows;
    match spare_count(l, (n * n).saturating_mul(l.size)) {
        0 => {
            // Wider strips take fewer launches, but multiply more zeros.
            let columns = spare_count(l, (n * l.size).saturating_mul(l.count)).min(n / 4);
            Layout::dense(l.order, n, (columns / 32).max(1) * 32, l.count)
        }
        count => Layout::dense(l.order, n, n, count.min(l.count)),
    }
}

pub(crate) fn write_potri(program: &mut Program, l: View, strips: View, info: View) {
    program.find_zero_on_diagonal(l, info);
    write_by_strips(program, l, strips, l, &[Uplo::Lower]);
    program.push(Op::Fill { to: l, part: Part::Lower, with: Filling::NanWhereFailed { info } });
}

/// Writes `triangles` of (L Lᴴ)⁻¹ to `inverse`, which may be `l`.
///
/// From its diagonal down, a block column of the inverse depends on no column of L to its left: the trailing block of
/// an inverse is the inverse of the Schur complement.
pub(super) fn write_by_strips(program: &mut Program, l: View, strips: View, inverse: View, triangles: &[Uplo]) {
    let n = l.rows;
    for matrices in parts(l.count, strips.count) {
        let (l, inverse) = (l.matrices(matrices.clone()), inverse.matrices(matrices));
        for block in parts(n, strips.columns) {
            let below = block.start..n;
            let (trailing, x) = (l.block(below.clone(), below.clone()), strips.matrices(0..l.count));
            let x = x.block(0..below.len(), 0..block.len());
            if x.rows == x.columns {
                let plan = program.plan(Routine::Getri, trailing, 0);
                blas::substitute(program, trailing, None, x, Sweeps { identity: true, ..Sweeps::CHOLESKY }, plan);
            } else {
                program.push(Op::Fill { to: x, part: Part::All, with: Filling::IDENTITY });
                super::write_potrs(program, Uplo::Lower, trailing, x);
            }
            for &triangle in triangles {
                let from = if triangle == Uplo::Lower { x } else { x.conjugated() };
                let to = triangle.as_lower(inverse).block(below.clone(), block.clone());
                program.push(Op::Combine { alpha: c64::ONE, from, beta: c64::ZERO, to, part: Part::HermitianLower });
            }
        }
    }
}
