//! The state behind the driver: devices, their memory and streams, and the host threads that use them.

mod capture;
mod graph;
mod host_thread;
mod ledger;
mod memory;
mod streams;

use std::collections::HashMap;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use cudarc::driver::sys::CUresult;
use parking_lot::{Mutex, MutexGuard};

pub use self::graph::Task;
use self::graph::{Graph, NodeId};
use self::host_thread::HostThreads;
pub use self::host_thread::Usage;
use self::ledger::Ledger;
pub use self::memory::{Memory, POISON, map_inaccessible};
use crate::error::{Error, Result, error};
use crate::kernel::Function;
use crate::settings::SETTINGS;

/// What the C interface calls a stream, an event, a module and so on. None is used twice.
pub type Handle = usize;

/// The objects of one kind.
pub struct Handles<T>(HashMap<Handle, T>);

impl<T> Default for Handles<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T> Handles<T> {
    pub fn insert(&mut self, object: T) -> Handle {
        // Small values name the default streams.
        static NEXT: AtomicUsize = AtomicUsize::new(0x1000);
        let handle = NEXT.fetch_add(1, Ordering::Relaxed);
        self.0.insert(handle, object);
        handle
    }

    pub fn get(&mut self, handle: Handle) -> Result<&mut T> {
        self.0.get_mut(&handle).ok_or_else(|| Self::unknown(handle))
    }

    pub fn remove(&mut self, handle: Handle) -> Result<T> {
        self.0.remove(&handle).ok_or_else(|| Self::unknown(handle))
    }

    fn unknown(handle: Handle) -> Error {
        let kind = std::any::type_name::<T>().rsplit("::").next().unwrap_or_default();
        error!(CUDA_ERROR_INVALID_HANDLE, "{handle:#x} is not a live {kind}")
    }
}

struct Device {
    default_stream: Handle,
    /// The first fault, which every later call repeats.
    fault: Option<CUresult>,
}

pub struct Machine {
    pub threads: HostThreads,
    pub ledger: Ledger,
    pub functions: Handles<Function>,
    devices: Vec<Device>,
    memory: Memory,
    streams: Handles<streams::Stream>,
    events: Handles<streams::Event>,
    captures: Handles<capture::Capture>,
    graphs: Handles<capture::Recording>,
    /// Work that is enqueued and has not run.
    pending: Graph,
}

static MACHINE: LazyLock<Mutex<Machine>> = LazyLock::new(|| {
    // SAFETY: the function takes no arguments, and the C library runs it before it unloads this library.
    unsafe { libc::atexit(report_leaks) };
    Mutex::new(Machine::new())
});

extern "C" fn report_leaks() {
    // Another thread may be in the middle of a call, and after a fault nothing can be freed.
    let Some(machine) = MACHINE.try_lock() else { return };
    let (count, bytes) = machine.ledger.live();
    if count > 0 && machine.devices.iter().all(|device| device.fault.is_none()) {
        eprintln!("simulated GPU: leaked {bytes} bytes in {count} allocations");
    }
}

impl Machine {
    pub fn lock() -> MutexGuard<'static, Self> {
        MACHINE.lock()
    }

    fn new() -> Self {
        let mut streams = Handles::default();
        let devices = (0..SETTINGS.devices)
            .map(|device| Device { default_stream: streams.insert(streams::Stream::new(device)), fault: None })
            .collect();
        Self {
            threads: HostThreads::default(),
            ledger: Ledger::default(),
            functions: Handles::default(),
            devices,
            memory: Memory::new(),
            streams,
            events: Handles::default(),
            captures: Handles::default(),
            graphs: Handles::default(),
            pending: Graph::default(),
        }
    }

    /// The device of the calling thread's context, unless it has faulted.
    pub fn current_device(&mut self) -> Result<usize> {
        let device = self.threads.caller().device;
        let device = device.ok_or_else(|| error!(CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context"))?;
        self.check_health(device)?;
        Ok(device)
    }

    fn check_health(&self, device: usize) -> Result {
        self.devices[device].fault.map_or(Ok(()), |code| Err(code.into()))
    }

    pub fn clear_faults(&mut self) {
        self.devices.iter_mut().for_each(|device| device.fault = None);
    }

    /// Prints why a call failed, and keeps the text for the calling thread.
    pub fn report(&mut self, error: Error) -> CUresult {
        if !error.reason.is_empty() {
            eprintln!("simulated GPU: {:?}: {} (seed {})", error.code, error.reason, SETTINGS.seed);
            self.threads.caller().message = error.reason;
        }
        error.code
    }

    /// Runs the nodes and all that they depend on, and nothing else.
    fn complete(&mut self, nodes: &[NodeId]) {
        for node in self.pending.take_in_hostile_order(nodes, &mut self.threads.caller().random) {
            if self.devices[node.device].fault.is_none()
                && let Err(error) = (node.task)(&mut self.memory, &mut self.threads.caller().random)
            {
                self.devices[node.device].fault = Some(self.report(error));
            }
        }
    }
}
