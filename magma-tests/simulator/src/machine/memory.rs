//! Device memory as the device sees it: which addresses are usable at this point of the streams' progress.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::error::{Result, error};

/// Fills fresh memory. Repeated, it is a NaN in both precisions and -1 as an integer.
pub const POISON: u8 = 0xff;

/// Addresses are never reused, so a stale pointer stays invalid.
const ADDRESS_SPACE: usize = 1 << 43;
/// A multiple of every page size, and the least gap between allocations.
const GRANULE: usize = 64 << 10;
/// CUDA promises an alignment of 256 bytes, so we give no more.
const OFFSET: usize = 256;

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Reserved,
    Live,
    Freed,
}

struct Region {
    bytes: usize,
    device: usize,
    stage: Stage,
}

pub struct Memory {
    unused: Range<usize>,
    regions: BTreeMap<usize, Region>,
}

/// Replaces the pages at `address`, or with `None` any free ones, by pages that cost nothing and fault when touched.
///
/// # Safety
/// Nothing may refer to the pages at `address`.
pub unsafe fn map_inaccessible(address: Option<usize>, bytes: usize) -> usize {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | address.map_or(0, |_| libc::MAP_FIXED);
    // SAFETY: the caller gives up the pages.
    let start = unsafe { libc::mmap(address.unwrap_or(0) as _, bytes, libc::PROT_NONE, flags, -1, 0) };
    assert!(start != libc::MAP_FAILED, "cannot map {bytes} bytes: {}", std::io::Error::last_os_error());
    start as usize
}

impl Memory {
    pub(super) fn new() -> Self {
        // SAFETY: no pages are replaced.
        let start = unsafe { map_inaccessible(None, ADDRESS_SPACE) };
        Self { unused: start..start + ADDRESS_SPACE, regions: BTreeMap::new() }
    }

    /// Picks the address of an allocation, which is unusable until [`Self::commit`].
    pub(super) fn reserve(&mut self, device: usize, bytes: usize) -> usize {
        // Gaps that grow with the allocation keep a wild index from landing in a neighbour.
        let gap = (OFFSET + bytes).next_multiple_of(GRANULE);
        let address = self.unused.start + gap + OFFSET;
        self.unused.start += 3 * gap;
        assert!(!self.unused.is_empty(), "the simulated GPU has used up its address space");
        self.regions.insert(address, Region { bytes, device, stage: Stage::Reserved });
        address
    }

    pub(super) fn commit(&mut self, address: usize) {
        let bytes = self.advance(address, Stage::Live);
        // SAFETY: `reserve` set these pages aside for this allocation, and they are writable once `mprotect` succeeds.
        unsafe {
            let status = libc::mprotect((address - OFFSET) as _, OFFSET + bytes, libc::PROT_READ | libc::PROT_WRITE);
            assert!(status == 0, "cannot commit {bytes} bytes: {}", std::io::Error::last_os_error());
            (address as *mut u8).write_bytes(POISON, bytes);
        }
    }

    pub(super) fn release(&mut self, address: usize) {
        let bytes = self.advance(address, Stage::Freed);
        // SAFETY: the pages belong to this allocation alone, and `check` now refuses them.
        unsafe { map_inaccessible(Some(address - OFFSET), OFFSET + bytes) };
    }

    fn advance(&mut self, address: usize, stage: Stage) -> usize {
        let region = self.regions.get_mut(&address).expect("the address came from `reserve`");
        region.stage = stage;
        region.bytes
    }

    /// The allocation through which `device` may touch these bytes. `action` begins the message if there is none.
    pub fn check(&self, device: usize, action: &str, address: usize, bytes: usize) -> Result<Range<usize>> {
        let below = self.regions.range(..=address).next_back();
        let owner = below
            .filter(|(start, region)| address - *start < 2 * region.bytes + GRANULE / 2)
            .or_else(|| self.regions.range(address..).next().filter(|(start, _)| *start - address < GRANULE));
        let problem = match owner {
            None => "is not in device memory".to_owned(),
            Some((&start, region)) => {
                let problem = match region.stage {
                    _ if address < start || address.saturating_add(bytes) > start + region.bytes => "is out of bounds",
                    _ if region.device != device => "is on the wrong device",
                    Stage::Reserved => "comes before the allocation in stream order",
                    Stage::Freed => "is a use after free",
                    Stage::Live => return Ok(start..start + region.bytes),
                };
                let offset = address as isize - start as isize;
                format!(
                    "{problem}: offset {offset} in an allocation of {} bytes on device {}",
                    region.bytes, region.device
                )
            }
        };
        Err(error!(
            CUDA_ERROR_ILLEGAL_ADDRESS,
            "{action} of {bytes} bytes at {address:#x} by device {device} {problem}"
        ))
    }
}
