//! What the tests of every routine share.

pub mod setting;
pub mod storage;
pub mod sweep;
pub mod trial;
