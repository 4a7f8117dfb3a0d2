//! What the tests of every routine share.

pub mod call;
pub mod child;
pub mod family;
pub mod flags;
pub mod meter;
pub mod outcome;
pub mod owned;
pub mod periodic;
pub mod plans;
pub mod setting;
pub mod simulator;
pub mod storage;
pub mod sweep;
pub mod trial;
pub mod verdict;
