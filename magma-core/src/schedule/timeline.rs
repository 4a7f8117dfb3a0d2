//! Derives the waits between tracks and lanes from what their steps read and write.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::{
    backend::{Op, Ordering, Place},
    program::Program,
};

/// Memory whose parts are numbered. Most is that of a lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Space {
    /// The columns of the matrix.
    Matrix(usize),
    /// The columns of the right-hand sides.
    Sides(usize),
    /// The buffers that take turns.
    Buffers(usize),
    /// The pivots or `tau`.
    Records(usize),
    Info(usize),
    /// A copy of the diagonal, on the first lane.
    Diagonal,
    /// The columns of the matrix in the host's memory.
    Host,
}

pub(crate) type Span = (Space, Range<usize>);

struct Access {
    parts: Range<usize>,
    writes: bool,
    place: Place,
    /// The signal at the end of its step.
    signal: usize,
}

/// Steps run as if in the order in which they were added, but only wait for those whose memory they share.
pub(super) struct Timeline {
    /// The place that it starts from, and that it joins.
    home: Place,
    /// The signal after all that came before.
    start: usize,
    /// Without those that a later write has covered, and so has waited for.
    accesses: FxHashMap<Space, Vec<Access>>,
    /// The last signal of each place.
    ends: FxHashMap<Place, usize>,
    /// For a place and another one, the latest signal that it has waited for.
    awaited: FxHashMap<[Place; 2], usize>,
}

impl Timeline {
    pub fn new(program: &mut Program) -> Self {
        let (home, start, (accesses, ends, awaited)) = (program.place(), program.signal(), Default::default());
        Self { home, start, accesses, ends, awaited }
    }

    /// Whatever follows comes after all the steps.
    pub fn join(mut self, program: &mut Program) {
        self.wait(program, self.home, self.ends.iter().map(|(&place, &signal)| (signal, place)).collect());
    }

    /// Makes `place` wait for the steps that `other` has so far.
    pub fn follow(&mut self, program: &mut Program, place: Place, other: Place) {
        if let Some(&signal) = self.ends.get(&other) {
            self.wait(program, place, vec![(signal, other)]);
            self.ends.insert(place, program.signal());
        }
    }

    /// Gives the signal at its end.
    pub fn step(
        &mut self,
        program: &mut Program,
        place: Place,
        [reads, writes]: [&[Span]; 2],
        write: impl FnOnce(&mut Program),
    ) -> usize {
        let spans = || reads.iter().map(|span| (span, false)).chain(writes.iter().map(|span| (span, true)));
        let mut needed = Vec::new();
        for ((space, parts), writes) in spans() {
            let meets = |other: &&Access| parts.start.max(other.parts.start) < parts.end.min(other.parts.end);
            let earlier = self.accesses.get(space).into_iter().flatten().filter(meets);
            needed.extend(earlier.filter(|other| writes || other.writes).map(|other| (other.signal, other.place)));
        }
        self.wait(program, place, needed);
        write(program);

        let signal = program.signal();
        self.ends.insert(place, signal);
        for ((space, parts), writes) in spans() {
            let accesses = self.accesses.entry(*space).or_default();
            let is_covered = |other: &Access| parts.start <= other.parts.start && other.parts.end <= parts.end;
            accesses.retain(|other| !(is_covered(other) && (writes || !other.writes && other.place == place)));
            accesses.push(Access { parts: parts.clone(), writes, place, signal });
            merge_old(accesses);
        }
        signal
    }

    /// Goes to `place`, and waits there for the start and for the signals of other places that are `needed`.
    fn wait(&mut self, program: &mut Program, place: Place, mut needed: Vec<(usize, Place)>) {
        program.switch(place);
        needed.push((self.start, self.home));
        needed.sort_unstable_by_key(|&(signal, _)| usize::MAX - signal);
        for (signal, other) in needed {
            if other != place && self.awaited.get(&[place, other]).is_none_or(|&awaited| awaited < signal) {
                self.awaited.insert([place, other], signal);
                program.push(Op::Order(Ordering::Await(signal)));
            }
        }
    }
}

/// Keeps the time of a step from growing with their number. Old accesses of one place become one that spans them and ends
/// with the last, which can only add waits, for steps long past.
fn merge_old(accesses: &mut Vec<Access>) {
    const RECENT: usize = 256;
    if accesses.len() < 2 * RECENT {
        return;
    }
    let recent = accesses.split_off(accesses.len() - RECENT);
    for old in std::mem::take(accesses) {
        match accesses.iter_mut().find(|kept| (kept.place, kept.writes) == (old.place, old.writes)) {
            Some(kept) => {
                kept.parts = kept.parts.start.min(old.parts.start)..kept.parts.end.max(old.parts.end);
                kept.signal = kept.signal.max(old.signal);
            }
            None => accesses.push(old),
        }
    }
    accesses.extend(recent);
}
