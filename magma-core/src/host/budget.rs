//! How much of a call on host memory is on the devices at a time.

use itertools::Itertools;

use super::job::Job;
use crate::{Error, Precision, Queue, Result, matrix::View, plan::Problem};

/// Each lane's workspace stays under this and a tenth of its matrices.
const WORKSPACE_BYTES: usize = 64_000_000;
/// A lane has two buffers for panels beside its part of a slab.
const BUFFERS: usize = 2;
/// With narrower panels it would hardly be the GPU that takes the time.
const NARROWEST: usize = 32;
/// Each slab meets each earlier panel, and all those steps are written down before the first runs.
const MOST_PANELS: usize = 256;

pub(super) enum Way {
    /// The host works on its own memory.
    InPlace,
    /// So many matrices at a time are on the first lane, whole.
    Whole(usize),
    /// Parts of so many matrices go to the lanes in turn, two at a time.
    Parts(usize),
    /// Each matrix goes in slabs, which have so many `blocks` of so many columns on each lane.
    Slabs { block: usize, blocks: usize },
}

/// The way for `job` that has the fewest transfers within the budget.
///
/// # Errors
/// [`Error::Budget`] if there is none.
pub(super) fn choose(queue: &Queue, precision: Precision, job: &Job) -> Result<Way> {
    let (a, lanes) = (job.operands.a, queue.lanes().count());
    let sharing = |lane: &Queue| queue.lanes().filter(|other| other.device().is(lane.device())).count();
    let budget_of = |lane: &Queue| {
        let bytes = queue.memory.map_or_else(|| lane.backend.free_bytes(), |bytes| Ok(Some(bytes)))?;
        Ok::<_, Error>(bytes.map(|bytes| (bytes / sharing(lane), bytes)))
    };
    let budgets: Vec<_> = queue.lanes().map(budget_of).try_collect()?;
    let Some((of_lane, budget)) = budgets.into_iter().flatten().min() else { return Ok(Way::InPlace) };
    // The bytes that a lane has for matrices.
    let room = of_lane.saturating_sub(WORKSPACE_BYTES) / 11 * 10;

    if a.count == 0 {
        return Ok(Way::Whole(1));
    }
    let bytes = |view: View| view.rows * view.columns * view.size;
    let (each, beside) = (bytes(a) + bytes(job.b), bytes(job.operands.records) + bytes(job.operands.info));
    let problem = Problem { m: a.rows, ..Problem::square(job.kind.routine(), precision, a.columns, 1) };
    let (planned, column) = (queue.planner().block(&problem, lanes), a.rows * a.size);
    let side = (a.rows.min(a.columns) * a.columns).isqrt();
    let narrowest = planned.min(side.div_ceil(MOST_PANELS).max(1).next_multiple_of(NARROWEST)).min(a.columns.max(1));
    // The least room for each way that is open. Out of core, the diagonal of R is gathered beside the records.
    let needs @ [whole, parts, slabs, singly] = [
        (lanes == 1 || a.is_empty()).then_some(each * a.count),
        (a.count > 1).then_some(2 * (each + beside)),
        (!a.is_empty()).then_some((BUFFERS + 1) * narrowest * column + 2 * beside),
        Some(each),
    ];
    let has_room = |need: Option<usize>| need.is_some_and(|need| need <= room);
    if has_room(whole) {
        return Ok(Way::Whole(a.count));
    }
    if has_room(parts) {
        return Ok(Way::Parts((room / (2 * (each + beside))).min(a.count.div_ceil(2 * lanes))));
    }
    if !has_room(slabs) && has_room(singly) {
        return Ok(Way::Whole(1));
    }
    if !has_room(slabs) {
        let of_lane = needs.into_iter().flatten().min().unwrap_or(0).div_ceil(10) * 11 + WORKSPACE_BYTES;
        return Err(Error::Budget { budget, least: of_lane * queue.lanes().map(sharing).max().unwrap_or(1) });
    }
    let columns = (room - 2 * beside) / column;
    // The buffers should not take more than a quarter.
    let block = planned.min((columns / (4 * BUFFERS) / NARROWEST * NARROWEST).max(narrowest));
    Ok(Way::Slabs { block, blocks: columns / block - BUFFERS })
}
