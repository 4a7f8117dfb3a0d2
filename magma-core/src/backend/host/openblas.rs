//! The calls into LAPACK and OpenBLAS, for matrices in either order.

use std::ffi::{c_char, c_int};

use magma_kernels::Diagonal;
use magma_macros::precisions;
use num_traits::One;
use openblas_src as _;
use parking_lot::Mutex;

use super::{blas::Triangle, matrix::Matrix};
use crate::{
    Scalar, c64,
    scalar::{narrow, widen},
};

unsafe extern "C" {
    safe fn openblas_get_num_threads() -> c_int;
    safe fn openblas_set_num_threads(threads: c_int);
}

/// While one of these lives, OpenBLAS runs each call on its caller's thread.
///
/// Its own threads would fight rayon's for the cores and serialise concurrent callers, and the routines that start
/// them can overflow a Rust thread's stack. The setting is global, so the last guard to go restores it.
pub struct SingleThreaded(());

struct Guards {
    live: usize,
    threads_before: c_int,
}

static GUARDS: Mutex<Guards> = Mutex::new(Guards { live: 0, threads_before: 1 });

impl SingleThreaded {
    pub fn enter() -> Self {
        let mut guards = GUARDS.lock();
        if guards.live == 0 {
            guards.threads_before = openblas_get_num_threads();
            openblas_set_num_threads(1);
        }
        guards.live += 1;
        Self(())
    }
}

impl Drop for SingleThreaded {
    fn drop(&mut self) {
        let mut guards = GUARDS.lock();
        guards.live -= 1;
        if guards.live == 0 {
            openblas_set_num_threads(guards.threads_before);
        }
    }
}

/// Factors the column-major `a` and returns its first zero pivot. OpenBLAS's own `getrf` misses subnormal pivots.
pub fn getrf2<T: Scalar>(a: Matrix<T>, pivots: Matrix<i32>) -> Option<usize> {
    assert!(a.is_column_major() && pivots.is_column_major() && pivots.rows() == a.rows().min(a.columns()));
    // SAFETY: both are live matrices of the shapes that LAPACK is told.
    let info = unsafe { raw_getrf2(T::PRECISION, shape(a), Operand::of(a), pivots.as_fortran().0) };
    (info as usize).checked_sub(1)
}

/// Factors the lower triangle of `a` and returns the column where that failed. OpenBLAS's own `potrf` misses NaN.
pub fn potrf2<T: Scalar>(a: Matrix<T>) -> Option<usize> {
    assert_eq!(a.rows(), a.columns());
    // LAPACK sees a row-major matrix as its conjugate, whose upper factor is Lᵀ.
    let triangle = if a.is_column_major() { b'L' } else { b'U' };
    // SAFETY: it is a live matrix of the order that LAPACK is told.
    let info = unsafe { raw_potrf2(T::PRECISION, triangle as c_char, shape(a).0, Operand::of(a)) };
    (info as usize).checked_sub(1)
}

/// C = α A B + β C.
pub fn gemm<T: Scalar>(alpha: T, a: Matrix<T>, b: Matrix<T>, beta: T, c: Matrix<T>) {
    if !c.is_column_major() {
        return gemm(alpha, b.transpose(), a.transpose(), beta, c.transpose());
    }
    assert_eq!((a.rows(), a.columns(), b.columns()), (c.rows(), b.rows(), c.columns()));
    // SAFETY: all three are live matrices of the shapes that BLAS is told.
    unsafe {
        raw_gemm(T::PRECISION, shape(c), a.columns() as c_int, [alpha, beta].map(widen), [a, b, c].map(Operand::of))
    }
}

/// X = T⁻¹ X. OpenBLAS multiplies by the reciprocals of the diagonal, so those must exist.
pub fn trsm<T: Scalar>(t: Matrix<T>, triangle: Triangle, diagonal: Diagonal, x: Matrix<T>) {
    assert_eq!((t.rows(), t.columns()), (x.rows(), x.rows()));
    let stored_triangle = if (triangle == Triangle::Lower) == t.is_column_major() { b'L' } else { b'U' };
    let diagonal = if diagonal == Diagonal::Unit { b'U' } else { b'N' };
    // Xᵀ = Xᵀ T⁻ᵀ is the same solve, from the right.
    let (side, t, x) = if x.is_column_major() { (b'L', t, x) } else { (b'R', t.transpose(), x.transpose()) };
    let flags = [side, stored_triangle, diagonal].map(|flag| flag as c_char);
    // SAFETY: both are live matrices of the shapes that BLAS is told.
    unsafe { raw_trsm(T::PRECISION, flags, shape(x), Operand::of(t), Operand::of(x)) }
}

/// A matrix as Fortran takes it.
struct Operand {
    start: *mut (),
    ld: c_int,
    transpose: c_char,
}

impl Operand {
    fn of<T: Scalar>(matrix: Matrix<T>) -> Self {
        let (start, ld) = matrix.as_fortran();
        let transpose = match (matrix.is_column_major(), matrix.is_conjugated()) {
            (true, false) => b'N',
            (false, false) => b'T',
            (false, true) => b'C',
            // OpenBLAS's extension: conjugate without transposing.
            (true, true) => b'R',
        };
        Self { start: start.cast(), ld, transpose: transpose as c_char }
    }
}

/// A `Layout` keeps both sides within 32 bits.
fn shape<T: Scalar>(matrix: Matrix<T>) -> (c_int, c_int) {
    (matrix.rows() as c_int, matrix.columns() as c_int)
}

#[precisions(dispatch)]
unsafe fn raw_getrf2<T>((m, n): (c_int, c_int), a: Operand, pivots: *mut c_int) -> c_int {
    let mut info = 0;
    // SAFETY: the caller's promise.
    unsafe { lapack_sys::__p__getrf2_(&m, &n, a.start.cast(), &a.ld, pivots, &mut info) };
    info
}

#[precisions(dispatch)]
unsafe fn raw_potrf2<T>(triangle: c_char, n: c_int, a: Operand) -> c_int {
    let mut info = 0;
    // SAFETY: the caller's promise.
    unsafe { lapack_sys::__p__potrf2_(&triangle, &n, a.start.cast(), &a.ld, &mut info) };
    info
}

#[precisions(dispatch)]
unsafe fn raw_gemm<T>((m, n): (c_int, c_int), k: c_int, scalars: [c64; 2], [a, b, c]: [Operand; 3]) {
    let [alpha, beta] = scalars.map(narrow::<T>);
    let (alpha, beta) = ((&raw const alpha).cast(), (&raw const beta).cast());
    let (a_start, b_start, c_start) = (a.start.cast(), b.start.cast(), c.start.cast());
    let gemm = blas_sys::__p__gemm_;
    // SAFETY: the caller's promise.
    unsafe { gemm(&a.transpose, &b.transpose, &m, &n, &k, alpha, a_start, &a.ld, b_start, &b.ld, beta, c_start, &c.ld) }
}

#[precisions(dispatch)]
unsafe fn raw_trsm<T>([side, triangle, diagonal]: [c_char; 3], (m, n): (c_int, c_int), t: Operand, x: Operand) {
    let alpha = T::one();
    let (alpha, t_start, x_start) = ((&raw const alpha).cast(), t.start.cast(), x.start.cast());
    let trsm = blas_sys::__p__trsm_;
    // SAFETY: the caller's promise.
    unsafe { trsm(&side, &triangle, &t.transpose, &diagonal, &m, &n, alpha, t_start, &t.ld, x_start, &x.ld) }
}
