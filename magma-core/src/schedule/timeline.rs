//! Derives the waits between tracks from the columns that their steps read and write.

use std::ops::Range;

use crate::{
    backend::{Op, Ordering, Track},
    program::Program,
};

struct Step {
    reads: Range<usize>,
    writes: Range<usize>,
    /// The signal at its end.
    signal: usize,
}

/// Steps run as if in the order in which they were added, but only wait for those whose columns they share. A panel's
/// pivots, `info` and `tau` go with its columns.
pub(super) struct Timeline {
    /// The track that it starts from, and that it joins.
    home: Track,
    /// The signal after all that came before.
    start: usize,
    steps: [Vec<Step>; Track::ALL.len()],
    /// For each track, the latest signal of each other one that it has waited for.
    awaited: [[Option<usize>; Track::ALL.len()]; Track::ALL.len()],
}

impl Timeline {
    /// Adds the steps of `write`. Whatever follows comes after them all.
    pub fn run(program: &mut Program, write: impl FnOnce(&mut Self, &mut Program)) {
        let (home, start) = (program.track(), program.signal());
        let mut timeline = Self { home, start, steps: Default::default(), awaited: Default::default() };
        write(&mut timeline, program);
        timeline.catch_up(program, home);
    }

    /// Makes `track` wait for all the steps so far.
    pub fn catch_up(&mut self, program: &mut Program, track: Track) {
        self.wait(program, track, |_| true);
    }

    pub fn step(
        &mut self,
        program: &mut Program,
        track: Track,
        reads: Range<usize>,
        writes: Range<usize>,
        write: impl FnOnce(&mut Program),
    ) {
        if reads.is_empty() && writes.is_empty() {
            return;
        }
        let meet = |a: &Range<usize>, b: &Range<usize>| a.start.max(b.start) < a.end.min(b.end);
        self.wait(program, track, |other| {
            meet(&other.writes, &reads) || meet(&other.writes, &writes) || meet(&other.reads, &writes)
        });
        write(program);
        self.steps[track as usize].push(Step { reads, writes, signal: program.signal() });
    }

    /// Goes to `track`, and waits there for the last step of each other one that it `depends` on.
    fn wait(&mut self, program: &mut Program, track: Track, depends: impl Fn(&Step) -> bool) {
        program.switch(track);
        for other in Track::ALL.into_iter().filter(|&other| other != track) {
            let awaited = &mut self.awaited[track as usize][other as usize];
            let mut newer = self.steps[other as usize].iter().rev().take_while(|step| Some(step.signal) > *awaited);
            let needed = newer.find(|step| depends(step)).map(|step| step.signal);
            if let Some(signal) = needed.or((other == self.home && awaited.is_none()).then_some(self.start)) {
                program.push(Op::Order(Ordering::Await(signal)));
                *awaited = Some(signal);
            }
        }
    }
}
