//! What is kept for each host thread, so that tests that run side by side do not see each other.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rand::SeedableRng;
use rand::rngs::SmallRng;

use crate::settings::SETTINGS;

/// What one host thread has done. From C it is five `size_t` in this order.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Allocations attempted, the failed ones too.
    pub allocations: usize,
    /// Allocations that it made and that no thread has freed.
    pub live_allocations: usize,
    /// The size of those.
    pub live_bytes: usize,
    /// The most that `live_bytes` has been.
    pub peak_bytes: usize,
    /// Calls that waited for the device.
    pub synchronizations: usize,
}

pub struct HostThread {
    pub device: Option<usize>,
    pub usage: Usage,
    /// Counts down to the allocation that fails; zero when none is to.
    pub allocations_until_failure: usize,
    pub launches: Vec<Arc<str>>,
    pub message: String,
    /// One per thread, so that the orders a test meets do not depend on its neighbours.
    pub random: SmallRng,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ThreadId(usize);

impl ThreadId {
    /// Unlike the standard library's identifier, this works in the destructors of thread-local values.
    pub fn caller() -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static ID: ThreadId = ThreadId(NEXT.fetch_add(1, Ordering::Relaxed)));
        ID.with(|id| *id)
    }
}

#[derive(Default)]
pub struct HostThreads(HashMap<ThreadId, HostThread>);

impl HostThreads {
    pub fn caller(&mut self) -> &mut HostThread {
        self.get(ThreadId::caller())
    }

    pub fn get(&mut self, id: ThreadId) -> &mut HostThread {
        self.0.entry(id).or_insert_with(|| HostThread {
            device: None,
            usage: Usage::default(),
            allocations_until_failure: 0,
            launches: Vec::new(),
            message: String::new(),
            random: SmallRng::seed_from_u64(SETTINGS.seed),
        })
    }
}
