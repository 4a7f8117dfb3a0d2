//! Refuses sizes that the host cannot hold. Its allocator would grant them, and the process be killed later.

use anyhow::{Result, ensure};

/// An error if `bytes`, a float so that absurd sizes cannot overflow, is more than the host's memory.
pub fn require_room(what: impl std::fmt::Display, bytes: f64) -> Result<()> {
    // SAFETY: `sysconf` has no conditions.
    let installed = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) as f64 * libc::sysconf(libc::_SC_PAGESIZE) as f64 };
    let (needed, installed) = (bytes / 1e9, installed / 1e9);
    ensure!(needed <= installed, "{what} would take {needed:.1} GB of host memory, but there are {installed:.1} GB");
    Ok(())
}
