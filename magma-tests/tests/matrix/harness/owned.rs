//! Trials of the owning layer.

use anyhow::{Result, ensure};
use magma_core::{Batch, Buffer, Queue, Scalar, plan::Problem};
use magma_tests::generate::Kind;

use super::{
    storage::{Placement, Storage, Stored, distinct_nans},
    sweep::Sweep,
    trial::{Specimen, Trial},
};

/// Runs `test` on a batch of the trial's matrices, which must come back as they were.
pub fn on_batch<T: Scalar>(
    queue: &Queue,
    trial: &Trial,
    test: impl FnOnce(&Batch<T>, &[Specimen]) -> Result<()>,
) -> Result<()> {
    let (Problem { m, n, batch, .. }, specimens) = (trial.problem, trial.specimens());
    let (matrices, [part, _]) = (specimens.iter().map(|specimen| &specimen.a), trial.parts());
    let a = Stored::part_of(queue, trial.a, [m, n, batch], part, matrices)?.into_batch()?;
    let bytes = || a.to_vec(queue).map(|entries| bytemuck::cast_slice::<T, u8>(&entries).to_vec());
    let before = bytes()?;
    // The pool hands this memory out next, so a result that is not written whole shows as NaN.
    drop(Buffer::<T>::from_slice(queue, &distinct_nans(3 * m * n * batch))?);
    test(&a, &specimens)?;
    ensure!(bytes()? == before, "the input changed");
    Ok(())
}

/// Each row on a batch of every kind of matrix, tight and padded.
pub fn trials(problem: Problem, rows: &[((usize, usize), Sweep)]) -> Vec<Trial> {
    let placed = |&((m, n), ref sweep): &(_, Sweep)| {
        let trial = sweep.trial(Problem { m, n, batch: Kind::ALL.len() + 1, ..problem });
        [Placement::Tight, Placement::Odd]
            .map(|placement| Trial { a: Storage { placement, ..trial.a }, ..trial.clone() })
    };
    rows.iter().flat_map(placed).collect()
}
