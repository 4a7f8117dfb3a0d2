//! Matrix products by cuBLAS.

use std::sync::Arc;

use cudarc::{
    cublas::{
        result::{self, CublasError},
        sys::{self, cublasOperation_t as Operation},
    },
    driver::{CudaEvent, CudaStream},
};
use magma_macros::precisions;
use num_traits::One;

use super::{CudaDevice, queue::Workspace};
use crate::{Error, Order, Precision, Result, matrix::View};

/// Streams for one gemm per matrix. Each fills most of the GPU, so a few cover one another's tails.
const HELPERS: usize = 4;
/// Each stream has its own, which makes results repeatable and keeps cuBLAS from allocating.
const WORKSPACE_BYTES: usize = 4 << 20;

/// C -= A B with C column-major, in a form that cuBLAS takes.
pub(super) struct Gemm {
    precision: Precision,
    a: View,
    b: View,
    c: View,
    streamed: bool,
}

impl Gemm {
    /// `None` if it needs a conjugate without a transpose, or has more matrices than cuBLAS can count.
    pub fn new(precision: Precision, a: View, b: View, c: View, streamed: bool) -> Option<Self> {
        let (a, b, c) = match c.order {
            Order::ColumnMajor => (a, b, c),
            Order::RowMajor => (b.transpose(), a.transpose(), c.transpose()),
        };
        let expressible = |view: View| !(view.conjugate && precision.is_complex() && view.order == Order::ColumnMajor);
        (expressible(a) && expressible(b) && c.count <= i32::MAX as usize).then_some(Self {
            precision,
            a,
            b,
            c,
            streamed,
        })
    }

    pub fn operands(&self) -> [View; 3] {
        [self.a, self.b, self.c]
    }

    /// Whether only the device knows where some of the matrices are.
    pub fn needs_addresses(&self) -> bool {
        self.operands().iter().any(|view| view.indirect)
    }

    /// The size of one operand's array of addresses.
    pub fn array_bytes(&self) -> usize {
        self.c.count * size_of::<u64>()
    }
}

/// A handle, with the streams that it works on.
pub(super) struct Blas {
    handle: sys::cublasHandle_t,
    stream: Arc<CudaStream>,
    helpers: Vec<Arc<CudaStream>>,
    event: CudaEvent,
    workspace: Workspace,
}

// SAFETY: a handle may move between threads, and the queue's lock keeps it to one at a time.
unsafe impl Send for Blas {}

impl Blas {
    /// The handle in `slot`, made on first use.
    pub fn ready<'a>(slot: &'a mut Option<Self>, device: &CudaDevice, stream: &Arc<CudaStream>) -> Result<&'a Self> {
        if let Some(blas) = slot {
            return Ok(blas);
        }
        // SAFETY: this only tries to load the library.
        if !unsafe { sys::is_culib_present() } {
            return Err(Error::Unavailable(
                "cuBLAS (libcublas), which large matrices need, was not found: install the CUDA toolkit or the \
                 `nvidia-cublas` wheel, and put its folder on LD_LIBRARY_PATH"
                    .into(),
            ));
        }
        let workspace = Workspace::new(device, stream, (1 + HELPERS) * WORKSPACE_BYTES)?;
        let helpers = (0..HELPERS).map(|_| device.context.new_stream()).collect::<Result<_, _>>()?;
        let (stream, event) = (stream.clone(), device.context.new_event(None)?);
        Ok(slot.insert(Self { handle: result::create_handle()?, stream, helpers, event, workspace }))
    }

    /// Directs later calls to `stream`, the queue's (0) or a helper (from 1).
    fn select(&self, index: usize, stream: &CudaStream) -> Result<()> {
        let workspace = self.workspace.address + (index * WORKSPACE_BYTES) as u64;
        // SAFETY: the handle, the stream and the workspace all live as long as `self`.
        unsafe {
            result::set_stream(self.handle, stream.cu_stream().cast())?;
            Ok(sys::cublasSetWorkspace_v2(self.handle, workspace as _, WORKSPACE_BYTES).result()?)
        }
    }

    /// # Safety
    /// The operands must be valid in the order of the queue, and `arrays` must hold their addresses.
    pub unsafe fn by_addresses(&self, gemm: &Gemm, arrays: [u64; 3]) -> Result<()> {
        self.select(0, &self.stream)?;
        // SAFETY: the caller's promise.
        unsafe { call(gemm.precision, self.handle, gemm.operands(), Some(arrays)) }
    }

    /// # Safety
    /// The operands must be valid in the order of the queue.
    pub unsafe fn by_strides(&self, gemm: &Gemm) -> Result<()> {
        if !gemm.streamed || gemm.c.count == 1 {
            self.select(0, &self.stream)?;
            // SAFETY: the caller's promise.
            return unsafe { call(gemm.precision, self.handle, gemm.operands(), None) };
        }
        self.event.record(&self.stream)?;
        // Every helper forks from the point just recorded, before the event is used again to join them.
        let forked = self.helpers.iter().try_for_each(|helper| helper.wait(&self.event)).map_err(Error::from);
        let ran = forked.and_then(|()| {
            self.helpers.iter().enumerate().try_for_each(|(index, helper)| {
                self.select(1 + index, helper)?;
                (index..gemm.c.count).step_by(HELPERS).try_for_each(|k| {
                    let operands = gemm.operands().map(|view| view.matrices(k..k + 1));
                    // SAFETY: the caller's promise, which the fork and the join extend to the helper.
                    unsafe { call(gemm.precision, self.handle, operands, None) }
                })
            })
        });
        let joined = self.helpers.iter().try_for_each(|helper| {
            self.event.record(helper)?;
            self.stream.wait(&self.event)
        });
        ran.and(joined.map_err(Error::from))
    }
}

impl Drop for Blas {
    fn drop(&mut self) {
        if self.stream.context().bind_to_thread().is_ok() {
            // SAFETY: nothing uses the handle again.
            let _ = unsafe { result::destroy_handle(self.handle) };
        }
    }
}

/// cuBLAS reads its complex scalars as 16-byte vectors.
#[repr(align(16))]
struct Aligned<T>(T);

/// # Safety
/// The operands, or the `arrays` of their addresses, must be valid in the order of the handle's stream.
#[precisions(dispatch)]
unsafe fn call<T>(handle: sys::cublasHandle_t, operands: [View; 3], arrays: Option<[u64; 3]>) -> Result<()> {
    let [a, b, c] = operands;
    let [op_a, op_b] = [a, b].map(|view| match (view.order, view.conjugate) {
        (Order::ColumnMajor, _) => Operation::CUBLAS_OP_N,
        (Order::RowMajor, false) => Operation::CUBLAS_OP_T,
        (Order::RowMajor, true) => Operation::CUBLAS_OP_C,
    });
    let [m, n, k, count, lda, ldb, ldc] = [c.rows, c.columns, a.columns, c.count, a.ld, b.ld, c.ld].map(|x| x as i32);
    let [stride_a, stride_b, stride_c] = operands.map(|view| (view.stride / view.size as u64) as i64);
    let [a, b, c] = arrays.unwrap_or(operands.map(|view| view.address));
    let (minus_one, one) = (Aligned(-T::one()), Aligned(T::one()));
    let (alpha, beta) = ((&raw const minus_one.0).cast(), (&raw const one.0).cast());
    // SAFETY: the caller's promise. The scalars are read before the call returns.
    let status = unsafe {
        if arrays.is_some() {
            sys::cublas__P__gemmBatched(
                handle, op_a, op_b, m, n, k, alpha, a as _, lda, b as _, ldb, beta, c as _, ldc, count,
            )
        } else if count == 1 {
            sys::cublas__P__gemm_v2(handle, op_a, op_b, m, n, k, alpha, a as _, lda, b as _, ldb, beta, c as _, ldc)
        } else {
            sys::cublas__P__gemmStridedBatched(
                handle, op_a, op_b, m, n, k, alpha, a as _, lda, stride_a, b as _, ldb, stride_b, beta, c as _, ldc,
                stride_c, count,
            )
        }
    };
    Ok(status.result()?)
}

impl From<CublasError> for Error {
    fn from(error: CublasError) -> Self {
        let full = error.0 == sys::cublasStatus_t::CUBLAS_STATUS_ALLOC_FAILED;
        Self::Device(format!(
            "cuBLAS reports {:?}{}",
            error.0,
            if full { ": free some of the GPU's memory" } else { "" }
        ))
    }
}
