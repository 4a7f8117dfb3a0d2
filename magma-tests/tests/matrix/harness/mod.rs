//! What the tests of every routine share.

pub mod child;
pub mod meter;
pub mod setting;
pub mod simulator;
pub mod storage;
pub mod sweep;
pub mod trial;
