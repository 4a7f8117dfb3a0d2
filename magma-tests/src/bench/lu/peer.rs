//! cuBLAS's batched routines, on column-major data whatever the case's layout.

use anyhow::{Context, Result, ensure};
use cudarc::cublas::sys::{self, cublasOperation_t as Operation};
use magma_core::{
    Queue, Scalar, Transpose,
    plan::{Problem, Routine},
};
use magma_macros::precisions;

use super::{check::Author, in_place::InPlace};
use crate::{
    bench::{Bench, Cublas, Pool, Residual},
    case::{Case, Storage},
};

/// A function of cuBLAS.
#[derive(Clone, Copy, Debug)]
pub enum Call {
    Getrf,
    Getrs,
    Getri,
    Matinv,
}

/// Each sequence of calls that does the work of `problem`.
pub fn methods(problem: &Problem) -> Vec<&'static [Call]> {
    const MATINV_LIMIT: usize = 32;
    let &Problem { routine, m, n, rhs, batch, .. } = problem;
    match routine {
        _ if m != n || n == 0 || batch == 0 || routine.has_rhs() && rhs == 0 => vec![],
        Routine::Getrf => vec![&[Call::Getrf]],
        Routine::Getrs => vec![&[Call::Getrs]],
        Routine::Getri => vec![&[Call::Getri]],
        Routine::Gesv => vec![&[Call::Getrf, Call::Getrs]],
        Routine::Inverse if n <= MATINV_LIMIT => vec![&[Call::Getrf, Call::Getri], &[Call::Matinv]],
        Routine::Inverse => vec![&[Call::Getrf, Call::Getri]],
    }
}

pub(super) struct Peer<'a, T: Scalar> {
    cublas: &'a Cublas,
    method: &'static [Call],
    operands: InPlace<'a, T>,
}

impl<'a, T: Scalar> Peer<'a, T> {
    pub fn new(
        queue: &Queue,
        cublas: &'a Cublas,
        method: &'static [Call],
        case: &Case,
        pool: &'a Pool,
    ) -> Result<Self> {
        let case = Case { storage: Storage::Pointers, logdet: false, ..*case };
        Ok(Self { cublas, method, operands: InPlace::new(queue, &case, pool)? })
    }
}

impl<T: Scalar> Bench for Peer<'_, T> {
    fn restore(&mut self, queue: &Queue) -> Result<()> {
        self.operands.restore(queue)
    }

    fn call(&mut self, _: &Queue) -> Result<()> {
        let InPlace { case, a, x, pivots, info, .. } = &self.operands;
        let (a, x) = a.addresses().zip(x.addresses()).context("cuBLAS needs arrays of pointers")?;
        let addresses = [a, x, pivots.buffer().address(), info.buffer().address()];
        // SAFETY: the operands have the case's shapes, and are freed in the order of the handle's stream.
        self.method.iter().try_for_each(|&call| unsafe { enqueue(T::PRECISION, self.cublas, call, case, addresses) })
    }

    fn clear(&mut self, queue: &Queue) -> Result<()> {
        self.operands.clear(queue)
    }

    fn check(&self, queue: &Queue) -> Result<Residual> {
        self.operands.check_as(queue, Author::Peer)
    }
}

/// # Safety
/// `addresses` must be the arrays of pointers to A and X, the pivots and `info`, dense and of the case's shapes, and
/// valid in the order of the handle's stream.
#[precisions(dispatch)]
unsafe fn enqueue<T>(cublas: &Cublas, call: Call, case: &Case, addresses: [u64; 4]) -> Result<()> {
    let (handle, [a, x, pivots, info], Problem { n, rhs, batch, .. }) = (cublas.handle(), addresses, case.problem);
    let (n, rhs, batch) = (i32::try_from(n)?, i32::try_from(rhs)?, i32::try_from(batch)?);
    let operation = match case.transpose {
        Transpose::No => Operation::CUBLAS_OP_N,
        Transpose::Yes => Operation::CUBLAS_OP_T,
        Transpose::Conjugate => Operation::CUBLAS_OP_C,
    };
    // Unlike the others, `getrs` reports on the host.
    let mut refused = 0;
    // SAFETY: the caller's promise. `refused` is written before the call returns.
    let status = unsafe {
        match call {
            Call::Getrf => sys::cublas__P__getrfBatched(handle, n, a as _, n, pivots as _, info as _, batch),
            Call::Getrs => sys::cublas__P__getrsBatched(
                handle,
                operation,
                n,
                rhs,
                a as _,
                n,
                pivots as _,
                x as _,
                n,
                &mut refused,
                batch,
            ),
            Call::Getri => sys::cublas__P__getriBatched(handle, n, a as _, n, pivots as _, x as _, n, info as _, batch),
            Call::Matinv => sys::cublas__P__matinvBatched(handle, n, a as _, n, x as _, n, info as _, batch),
        }
    };
    ensure!(refused == 0, "{call:?} refuses its argument {}", -refused);
    Ok(status.result()?)
}
