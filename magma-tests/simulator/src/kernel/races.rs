//! Finds a read and a write of one word of shared memory, by two threads, with no barrier between them.
//!
//! Shuffled orders alone would miss a dropped `sync_warp` next to a shuffle, since the shuffle makes the lanes meet.
//! Two writes are no race here: lanes may store the same value, or dump unwanted ones in a spare slot.

use super::access::Shared;
use crate::settings::WARP;

/// The narrowest entry of the kernels' tables of rows.
const WORD: usize = 2;

/// An access by a fiber, and the number of barriers that had been passed by then.
#[derive(Clone, Copy, Default)]
pub struct Touch {
    pub fiber: u32,
    time: u32,
    pub caller: usize,
}

#[derive(Clone, Copy, Default)]
struct History {
    write: Touch,
    /// The latest reads of two different fibers, so that one of them is not the next writer's own.
    reads: [Touch; 2],
}

pub struct Races {
    time: u32,
    warps: usize,
    /// Row `a`, column `b`: what warp `b` did before this time is ordered before what warp `a` does now.
    seen: Vec<u32>,
    block_words: usize,
    words: Vec<History>,
}

impl Races {
    pub fn new(warps: usize, blocks: usize, shared_bytes: usize) -> Self {
        let block_words = shared_bytes / WORD;
        let words = vec![History::default(); blocks * block_words];
        Self { time: 0, warps, seen: vec![0; warps * warps], block_words, words }
    }

    /// Orders the whole past before the whole future, for the next cluster.
    pub fn restart(&mut self) {
        self.time += 1;
        self.seen.fill(self.time);
    }

    /// Notes that these warps passed a barrier together.
    pub fn order(&mut self, warps: &[usize]) {
        self.time += 1;
        let first = warps[0] * self.warps;
        for &warp in &warps[1..] {
            for other in 0..self.warps {
                self.seen[first + other] = self.seen[first + other].max(self.seen[warp * self.warps + other]);
            }
        }
        warps.iter().for_each(|warp| self.seen[first + warp] = self.time);
        warps[1..].iter().for_each(|warp| self.seen.copy_within(first..first + self.warps, warp * self.warps));
    }

    /// Notes an access, and returns an earlier one that it races with. Parts of words are not followed.
    #[inline(always)]
    pub fn touch(&mut self, fiber: usize, at: Shared, bytes: usize, writes: bool, caller: usize) -> Option<Touch> {
        let now = Touch { fiber: fiber as u32, time: self.time, caller };
        let seen = &self.seen[fiber / WARP * self.warps..];
        let races = |earlier: &Touch| earlier.time >= seen[earlier.fiber as usize / WARP] && earlier.fiber != now.fiber;
        let first = at.rank * self.block_words + at.offset / WORD;
        for history in &mut self.words[first..first + bytes / WORD] {
            if writes {
                if let Some(read) = history.reads.into_iter().find(races) {
                    return Some(read);
                }
                history.write = now;
            } else {
                if races(&history.write) {
                    return Some(history.write);
                }
                if history.reads[0].fiber != now.fiber {
                    history.reads[1] = history.reads[0];
                }
                history.reads[0] = now;
            }
        }
        None
    }
}
