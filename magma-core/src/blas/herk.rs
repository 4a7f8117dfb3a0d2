//! One triangle of C = α A Aᴴ + β C.

use magma_macros::precisions;

use super::Update;
use crate::{
    BatchMut, BatchRef, Queue, Result, Scalar, Transpose, Uplo,
    backend::{Op, Part},
    c64,
    error::require,
    matrix::View,
    plan::Plan,
    program::Program,
    scalar::from_real,
    schedule::split,
};

/// Triangles are halved at multiples of this, so that the blocks between them are whole tiles of gemm.
const TILE: usize = 64;
/// cuBLAS's routine for one triangle is a quarter slower than its gemm, which pays for more launches past this order.
const ONE_CALL: usize = 2048;

/// Overwrites the triangle `uplo` of `c` by that of α op(A) op(A)ᴴ + β C: the BLAS's `herk`.
///
/// The other triangle is neither read nor written. The imaginary parts of C's diagonal are ignored and become 0,
/// unless there is nothing to do: β is 1, and α is 0 or A is empty. `a` and zeros of α and β are as in
/// [`gemm`](crate::gemm()). For real matrices it is [`syrk`].
///
/// # Errors
/// `c` is not square, the shapes disagree, an argument belongs to another queue, or the matrices are complex and
/// `transpose` is [`Transpose::Yes`].
///
/// ```
/// use magma_core::{Batch, Device, Transpose, Uplo, c64, herk};
///
/// let queue = Device::best()?.queue()?;
/// let a = Batch::from_slice(&queue, &[c64::ONE, c64::I], 2, 1, 1)?;
/// let mut c = Batch::zeros(&queue, 2, 2, 1)?;
/// herk(&queue, Uplo::Lower, Transpose::No, 1.0, a.as_ref(), 0.0, c.as_mut())?;
/// assert_eq!(c.to_vec(&queue)?, [c64::ONE, c64::I, c64::ZERO, c64::ONE]);
/// # Ok::<(), magma_core::Error>(())
/// ```
#[precisions]
pub fn herk<T: Scalar>(
    queue: &Queue,
    uplo: Uplo,
    transpose: Transpose,
    alpha: T::Real,
    a: BatchRef<'_, T>,
    beta: T::Real,
    c: BatchMut<'_, T>,
) -> Result<()> {
    let update = Update::new::<T>(from_real(alpha), from_real(beta));
    rank_update(queue, Transpose::Conjugate, uplo, transpose, update, a, c)
}

/// Overwrites the triangle `uplo` of `c` by that of α op(A) op(A)ᵀ + β C: the BLAS's `syrk`.
///
/// The other triangle is neither read nor written. `a` and zeros of α and β are as in [`gemm`](crate::gemm()).
///
/// # Errors
/// `c` is not square, the shapes disagree, an argument belongs to another queue, or the matrices are complex and
/// `transpose` is [`Transpose::Conjugate`].
///
/// ```
/// use magma_core::{Batch, Device, Transpose, Uplo, syrk};
///
/// let queue = Device::best()?.queue()?;
/// let a = Batch::from_slice(&queue, &[1.0, 2.0, 3.0, 4.0], 2, 2, 1)?;
/// let mut c = Batch::zeros(&queue, 2, 2, 1)?;
/// syrk(&queue, Uplo::Upper, Transpose::Yes, 1.0, a.as_ref(), 0.0, c.as_mut())?;
/// assert_eq!(c.to_vec(&queue)?, [5.0, 0.0, 11.0, 25.0]);
/// # Ok::<(), magma_core::Error>(())
/// ```
#[precisions]
pub fn syrk<T: Scalar>(
    queue: &Queue,
    uplo: Uplo,
    transpose: Transpose,
    alpha: T,
    a: BatchRef<'_, T>,
    beta: T,
    c: BatchMut<'_, T>,
) -> Result<()> {
    rank_update(queue, Transpose::Yes, uplo, transpose, Update::new(alpha, beta), a, c)
}

/// `mirror` makes the product's second factor from its first.
fn rank_update<T: Scalar>(
    queue: &Queue,
    mirror: Transpose,
    uplo: Uplo,
    transpose: Transpose,
    update: Update,
    a: BatchRef<'_, T>,
    c: BatchMut<'_, T>,
) -> Result<()> {
    check_mirror::<T>(transpose, mirror)?;
    let c = c.as_ref().square_on(queue, "c")?;
    let a = transpose.of(a.repeated_on(queue, "a", "c", c.count)?);
    require!(a.rows == c.rows, "op(`a`) has {} rows, but it must have as many as `c` ({})", a.rows, c.rows);
    let part = if mirror == Transpose::Conjugate { Part::HermitianLower } else { Part::Lower };
    let part = if uplo == Uplo::Lower { part } else { part.transpose() };
    // SAFETY: the shapes agree, the queue owns both, and `c` alone is written and is borrowed mutably.
    unsafe { Program::run(queue, T::PRECISION, |program| write_triangle(program, update, a, mirror.of(a), c, part)) }
}

pub(crate) fn check_mirror<T: Scalar>(transpose: Transpose, mirror: Transpose) -> Result<()> {
    require!(
        !T::PRECISION.is_complex() || [Transpose::No, mirror].contains(&transpose),
        "`transpose` is `{transpose:?}`, but for complex matrices it must be `No` or `{mirror:?}`"
    );
    Ok(())
}

/// The triangle `part` of a square product. cuBLAS has no batched form of it, so the triangle is halved for as long as
/// cuBLAS is the plan for the block between the halves.
pub(crate) fn write_triangle(program: &mut Program, update: Update, a: View, b: View, c: View, part: Part) {
    let n = c.rows;
    let half = split(n, if n > ONE_CALL { 4 * TILE } else { TILE });
    let (rows, columns) =
        if matches!(part, Part::Lower | Part::HermitianLower) { (half..n, 0..half) } else { (0..half, half..n) };
    let between = c.block(rows.clone(), columns.clone());
    // cuBLAS has a routine for one triangle, but none for a batch of them.
    let is_one = c.count == 1 && !c.indirect && c.members.is_none();
    let by_cublas = |c| matches!(program.product_plan(a, c), Plan::Cublas { .. });
    if is_one && n <= ONE_CALL || n < 2 * TILE || !by_cublas(between) {
        let adds = !a.is_empty() && update.alpha != c64::ZERO && update.beta != c64::ZERO;
        if is_one && adds && part.is_hermitian() && program.precision().is_complex() && by_cublas(c) {
            // It assumes that the diagonal is real, whereas we promise to ignore the imaginary parts.
            let to = View { rows: 1, columns: 1, count: n, stride: ((c.ld + 1) * c.size) as u64, ..c };
            program.push(Op::Combine { alpha: c64::ZERO, from: to, beta: c64::ONE, to, part });
        }
        return update.write(program, a, b, c, part);
    }
    update.write(program, a.row_range(rows), b.column_range(columns), between, Part::All);
    for range in [0..half, half..n] {
        let (a, b) = (a.row_range(range.clone()), b.column_range(range.clone()));
        write_triangle(program, update, a, b, c.block(range.clone(), range), part);
    }
}
