//! A call set up on a device, to be timed and checked any number of times. The tester and the tuner share this.

mod check;
mod compile;
mod distributed;
mod entries;
mod in_host_memory;
mod in_place;
mod mixed;
mod operand;
mod owning;
mod peer;
mod pool;
mod timer;
mod verdict;

use anyhow::{Result, ensure};
pub use compile::compile_all;
use magma_core::{Queue, Scalar, c64};
use magma_macros::precisions;
pub use peer::{Vendor, peers};
pub use pool::Pool;
pub use timer::{Time, Timer};

use crate::{
    case::{Case, Interface},
    dense::narrow,
    residual::THRESHOLD,
};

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
    library(case.problem.precision, queue, case, pool)
}

#[precisions(dispatch)]
fn library<'a, T>(queue: &Queue, case: &Case, pool: &'a Pool) -> Result<Box<dyn Bench + 'a>> {
    Ok(match case.interface {
        _ if case.mixed => Box::new(mixed::Mixed::<T>::new(queue, case, pool)?),
        Interface::InPlace => Box::new(in_place::InPlace::<T>::new(queue, case, pool, Author::Library)?),
        Interface::Distributed => Box::new(distributed::OnLanes::<T>::new(queue, case, pool)?),
        Interface::Host | Interface::Pinned => Box::new(in_host_memory::InHostMemory::<T>::new(queue, case, pool)?),
        Interface::Owning => Box::new(owning::Owning::<T>::new(queue, case, pool)?),
    })
}

/// Whose call it is. Less is promised of the peer's.
#[derive(Clone, Copy, PartialEq)]
enum Author {
    Library,
    Peer,
}

/// α and β for the BLAS. Neither allows a short cut, and both are exact in every precision.
fn scalars<T: Scalar>() -> [T; 2] {
    [c64::new(0.75, 0.5), c64::new(-0.5, 0.25)].map(narrow)
}
