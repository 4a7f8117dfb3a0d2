//! Runs an operation of a GPU's call on the CPU, with copies of its operands.

use cudarc::driver::CudaStream;
use itertools::Itertools;

use super::staging::Staging;
use crate::{
    Layout, Precision, Result,
    backend::{Backend, Direction, Op, Setting, host::Host},
    matrix::View,
};

/// Each distinct view of `op`, and a dense one in its place from `address` on. Then the end of those.
fn copies(mut op: Op, mut address: u64) -> (Vec<(View, View)>, u64) {
    let mut views = Vec::new();
    op.for_each_view(|view| views.push(*view));
    let dense = |view: View| {
        let layout = Layout::dense(view.order, view.rows, view.columns, view.count);
        let copy = View::strided(address, view.size, layout);
        address += (layout.required_len() * view.size).next_multiple_of(64) as u64;
        (view, copy)
    };
    let copies = views.into_iter().dedup().map(dense).collect_vec();
    (copies, address)
}

/// The host memory that [`run`] needs.
pub(super) fn bytes(op: Op) -> usize {
    copies(op, 0).1 as usize
}

/// Waits for `stream`, and leaves the results to it.
///
/// # Safety
/// As for [`Backend::run`] in the order of `stream`, with views that are strided. `memory` must have [`bytes`].
pub(super) unsafe fn run(
    precision: Precision,
    mut op: Op,
    memory: u64,
    staging: &mut Staging,
    stream: &CudaStream,
) -> Result<()> {
    let (copies, _) = copies(op, memory);
    op.for_each_view(|view| *view = copies.iter().find(|(device, _)| device == view).expect("each has a copy").1);
    // SAFETY: the caller's promise. The copies are whole before they are used.
    unsafe {
        copies.iter().try_for_each(|&(device, host)| staging.copy(host, device, Direction::Download, stream))?;
        staging.finish()?;
        Host.run(precision, &[op], Setting::default())?;
        copies.iter().try_for_each(|&(device, host)| staging.copy(host, device, Direction::Upload, stream))
    }
}
