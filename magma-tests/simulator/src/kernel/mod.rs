//! Device code on the host: `compile` turns a program into an `image`, which loads as a `function`. A launch runs
//! one `cluster` at a time, whose threads are `fiber`s that call back through `abi` to wait for each other and to have
//! each `access` to memory checked, for `races` too.

mod abi;
mod access;
mod cluster;
mod compile;
mod fiber;
mod function;
mod image;
mod races;

pub use self::compile::{Options, Source, compile, toolchain_hash};
pub use self::function::{Function, Shape};
pub use self::image::Image;
