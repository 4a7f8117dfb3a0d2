//! Which addresses a cluster may touch: its shared memory, live allocations of its device, and the kernel's constants.

use std::ops::Range;

use super::function::Shape;
use crate::error::{Result, ensure};
use crate::machine::{Memory, POISON};

/// The distance between the shared memories of a cluster's blocks. Each lies in the middle of its window.
const WINDOW: usize = 1 << 20;
/// Shared memory is aligned to 16 bytes and no more.
const MARGIN: usize = WINDOW / 2 + 16;
const RECENT: usize = 64;

#[derive(Clone, Copy)]
#[repr(align(32))]
struct Aligned(#[expect(dead_code, reason = "only kernels read it")] [u8; 32]);

pub struct Guard<'a> {
    device: usize,
    memory: &'a Memory,
    constants: Range<usize>,
    shared_bytes: usize,
    windows: Range<usize>,
    _storage: Vec<Aligned>,
    /// Allocations that were found valid, by a few bits of the address. None is freed during a launch.
    recent: [Range<usize>; RECENT],
}

/// A place in the shared memory of the cluster.
pub struct Shared {
    pub rank: usize,
    pub offset: usize,
}

fn covers(range: &Range<usize>, address: usize, bytes: usize) -> bool {
    range.contains(&address) && bytes <= range.end - address
}

pub fn verb(writes: bool) -> &'static str {
    if writes { "a write" } else { "a read" }
}

impl<'a> Guard<'a> {
    pub fn new(device: usize, memory: &'a Memory, constants: Range<usize>, shape: Shape) -> Self {
        let bytes = shape.cluster_blocks * WINDOW;
        let mut storage = Vec::with_capacity(bytes / size_of::<Aligned>());
        let start = storage.as_mut_ptr() as usize;
        let (windows, recent) = (start..start + bytes, [const { 0..0 }; RECENT]);
        Self { device, memory, constants, shared_bytes: shape.shared_bytes, windows, _storage: storage, recent }
    }

    pub fn shared_memory(&self, rank: usize) -> usize {
        self.windows.start + rank * WINDOW + MARGIN
    }

    pub fn poison_shared_memory(&mut self) {
        for window in self.windows.clone().step_by(WINDOW) {
            // SAFETY: the storage is ours, and no GPU has half a window of shared memory.
            unsafe { ((window + MARGIN) as *mut u8).write_bytes(POISON, self.shared_bytes) };
        }
    }

    pub fn is_shared(&self, address: usize) -> bool {
        self.windows.contains(&address)
    }

    pub fn map_shared(&self, address: usize, rank: usize) -> Result<usize> {
        ensure!(self.is_shared(address), CUDA_ERROR_ILLEGAL_ADDRESS, "{address:#x} is not in shared memory");
        ensure!(rank < self.windows.len() / WINDOW, CUDA_ERROR_ILLEGAL_ADDRESS, "the cluster has no block {rank}");
        Ok(self.windows.start + rank * WINDOW + (address - self.windows.start) % WINDOW)
    }

    /// Checks an access, and says where it is if it is to shared memory.
    #[inline(always)]
    pub fn check(&mut self, address: usize, bytes: usize, writes: bool) -> Result<Option<Shared>> {
        if self.is_shared(address) {
            let position = address - self.windows.start;
            let (rank, offset) = (position / WINDOW, (position % WINDOW).wrapping_sub(MARGIN));
            ensure!(
                covers(&(0..self.shared_bytes), offset, bytes),
                CUDA_ERROR_ILLEGAL_ADDRESS,
                "{} of {bytes} bytes is out of bounds: offset {} in {} bytes of shared memory",
                verb(writes),
                offset as isize,
                self.shared_bytes
            );
            return Ok(Some(Shared { rank, offset }));
        }
        let recent = &mut self.recent[(address >> 16) % RECENT];
        if !covers(recent, address, bytes) && (writes || !covers(&self.constants, address, bytes)) {
            *recent = self.memory.check(self.device, verb(writes), address, bytes)?;
        }
        Ok(None)
    }
}
