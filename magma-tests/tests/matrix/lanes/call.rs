//! Makes a trial's call on matrices that start and end in the host's memory, and has the family judge it.

use anyhow::{Result, ensure};
use magma_core::{Info, Layout, Order, Pivots, Queue, Scalar, Tau, Uplo, c64, host::Pinned, plan::Routine::*};
use magma_tests::dense::{Dense, is_within, narrow, widen};

use crate::harness::{
    outcome::{Factored, Outcome, gather},
    storage::{distinct_nans, stale_info, unpack},
    trial::{Specimen, Trial, check_each},
};

/// Matrices with gaps all around. Those, and a triangle that is not in use, must keep their bits.
pub struct Guarded<T> {
    pub elements: Vec<T>,
    pub layout: Layout,
    part: Option<Uplo>,
}

impl<T: Scalar> Guarded<T> {
    pub fn new(matrices: &[&Dense], (rows, columns): (usize, usize), order: Order, part: Option<Uplo>) -> Self {
        let dense = Layout::dense(order, rows, columns, matrices.len());
        let layout = Layout { ld: dense.ld + 3, stride: (rows + 3) * (columns + 3), offset: 1, ..dense };
        let mut guarded = Self { elements: distinct_nans(layout.stride * layout.count + 5), layout, part };
        for (place, (k, i, j)) in guarded.places() {
            guarded.elements[place] = narrow(matrices[k][(i, j)]);
        }
        guarded
    }

    fn places(&self) -> Vec<(usize, (usize, usize, usize))> {
        let Layout { rows, columns, count, .. } = self.layout;
        let all = itertools::iproduct!(0..count, 0..rows, 0..columns).filter(|&(_, i, j)| is_within(self.part, i, j));
        all.map(|(k, i, j)| (self.layout.index(k, i, j), (k, i, j))).collect()
    }

    pub fn read(&self) -> Result<Vec<Dense>> {
        let mut wanted = distinct_nans::<T>(self.elements.len());
        self.places().into_iter().for_each(|(place, _)| wanted[place] = self.elements[place]);
        ensure!(bytes(&wanted) == bytes(&self.elements), "a gap or the other triangle was written");
        Ok(unpack(&self.elements, self.layout))
    }

    /// Runs `call` on the elements, or on a `pinned` copy of them.
    pub fn with<R>(&mut self, pinned: Option<&Queue>, call: impl FnOnce((&mut [T], Layout)) -> R) -> R {
        let Some(queue) = pinned else { return call((&mut self.elements, self.layout)) };
        let mut copy = Pinned::zeros(queue, self.elements.len()).unwrap();
        copy.copy_from_slice(&self.elements);
        let result = call((&mut copy, self.layout));
        self.elements.copy_from_slice(&copy);
        result
    }
}

pub fn bytes<T: Scalar>(elements: &[T]) -> &[u8] {
    bytemuck::cast_slice(elements)
}

pub struct Arguments<T> {
    pub a: Guarded<T>,
    pub x: Guarded<T>,
    pub pivots: Pivots,
    pub tau: Tau<T>,
    pub info: Info,
}

/// Has `call` work on all of `specimens` at once, and gives what it found, once that is known to be right.
pub fn judged<T: Scalar>(
    queue: &Queue,
    trial: &Trial,
    specimens: &[Specimen],
    call: impl FnOnce(&mut Arguments<T>) -> Result<()>,
) -> Result<Outcome> {
    let (family, count, [(m, n), _, x]) = (trial.family(), specimens.len(), trial.shapes());
    let given: Vec<Factored> = specimens.iter().filter_map(|specimen| family.given(trial, specimen)).collect();
    let a = Vec::from_iter((0..count).map(|k| given.get(k).map_or(&specimens[k].a, |given| &given.factors)));
    let b = Vec::from_iter(specimens.iter().map(|specimen| &specimen.b));
    let ipiv = Vec::from_iter(given.iter().flat_map(|given| given.pivots.iter().copied()));
    let tau = Vec::from_iter(given.iter().flat_map(|given| &given.tau).map(|&tau| narrow(tau)));
    let (routine, rank) = (trial.problem.routine, m.min(n));
    let mut arguments = Arguments {
        a: Guarded::new(&a, (m, n), trial.a.order, trial.parts()[0]),
        x: Guarded::new(&b, x, trial.x.order, None),
        pivots: match routine {
            Getrs => Pivots::from_slice(queue, &ipiv, m, n, count)?,
            _ => Pivots::new(queue, m, n, count)?,
        },
        tau: Tau::from_slice(queue, &if routine == Unmqr { tau } else { distinct_nans(rank * count) }, rank, count)?,
        info: stale_info(queue, count)?,
    };
    call(&mut arguments)?;

    let Arguments { a, x, pivots, tau, info } = arguments;
    let (info, tau): (_, Vec<c64>) = (info.to_vec(queue)?, tau.to_vec(queue)?.into_iter().map(widen).collect());
    let factored = gather(a.read()?, &pivots.to_vec(queue)?, &tau, &info);
    let factored = if matches!(routine, Getrs | Potrs | Unmqr) { Vec::new() } else { factored };
    let outcome = Outcome { factored, x: x.read()?, info, ..Outcome::default() };
    check_each(specimens, |k, specimen| family.check(trial, specimen, given.get(k), &outcome, k)).map(|()| outcome)
}
