//! LU and what follows from it. `call` runs a trial, `verdict` judges it, and the rest choose the trials.

mod boundaries;
pub mod call;
mod cases;
mod gesv;
mod getrf;
mod getri;
mod getrs;
mod inverse;
mod owned;
mod properties;
pub mod reference;
pub mod samples;
mod scale;
pub mod verdict;

use magma_core::{
    Scalar,
    plan::{Plan, Routine},
};

use crate::harness::{
    sweep::{self, Sweep},
    trial::run_all,
};

fn run<T: Scalar>(routine: Routine, table: &[Sweep]) {
    run_all(&sweep::trials(routine, T::PRECISION, table), call::and_check::<T>);
}

pub fn blocked(block: usize, leaf: usize) -> Plan {
    Plan::Blocked { block, leaf, streams_from: Plan::NEVER_STREAMED }
}

pub fn streamed_blocked(block: usize, leaf: usize) -> Plan {
    Plan::Blocked { block, leaf, streams_from: 0 }
}

pub fn recursive(leaf: usize) -> Plan {
    Plan::Recursive { leaf, streams_from: Plan::NEVER_STREAMED }
}

pub fn streamed_recursive(leaf: usize) -> Plan {
    Plan::Recursive { leaf, streams_from: 0 }
}
