//! A call set up on a device, to be timed and checked any number of times. The tester and the tuner share this.
//!
//! A family of routines implements [`Bench`] in a folder of its own, and joins [`new`] and [`peers`].

mod compile;
mod cublas;
mod lu;
mod operand;
mod pool;
mod timer;

use anyhow::{Result, ensure};
pub use compile::compile_all;
pub use cublas::Cublas;
use magma_core::Queue;
pub use pool::Pool;
pub use timer::{Time, Timer};

use crate::{case::Case, residual::THRESHOLD};

/// The operands of one [`Case`] on a device. Every `queue` is the one that made them, with any plan or table.
pub trait Bench {
    /// Puts back the inputs that a call overwrites.
    fn restore(&mut self, queue: &Queue) -> Result<()>;

    /// Makes the call that is timed, and nothing else.
    fn call(&mut self, queue: &Queue) -> Result<()>;

    /// Wipes the outputs, so that a call cannot pass on the results of an earlier one.
    fn clear(&mut self, queue: &Queue) -> Result<()>;

    /// Judges the results of the last call. A fault that has no residual, such as a nonzero `info`, is an error.
    fn check(&self, queue: &Queue) -> Result<Residual>;
}

/// The worst scaled ratio among the matrices that were checked.
#[derive(Clone, Copy, Debug, Default)]
pub struct Residual {
    /// See [`residual`](crate::residual).
    pub ratio: f64,
    /// Its matrix, from 0.
    pub matrix: usize,
}

impl Residual {
    /// An error unless the ratio is under [`THRESHOLD`].
    pub fn require_small(self) -> Result<()> {
        let Self { ratio, matrix } = self;
        ensure!(ratio < THRESHOLD, "the residual ratio of matrix {matrix} is {ratio:.3e}, not under {THRESHOLD}");
        Ok(())
    }
}

/// The library's call for `case`, on `pool` repeated over the batch.
pub fn new<'a>(queue: &Queue, case: &Case, pool: &'a Pool) -> Result<Box<dyn Bench + 'a>> {
    lu::new(case.problem.precision, queue, case, pool)
}

/// The vendor's ways to do the same, if it has any, each set up when it is asked for.
pub fn peers<'a>(
    queue: &'a Queue,
    cublas: &'a Cublas,
    case: &'a Case,
    pool: &'a Pool,
) -> impl Iterator<Item = Result<Box<dyn Bench + 'a>>> {
    let methods = lu::peer_methods(&case.problem).into_iter();
    methods.map(move |method| lu::new_peer(case.problem.precision, queue, cublas, method, case, pool))
}
