//! Compiles into the disk cache on all cores, ahead of the timing.

use std::{
    collections::HashMap,
    num::NonZero,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    thread,
};

use anyhow::Result;
use itertools::Itertools;
use magma_core::Gpu;
use magma_kernels::{Compiler, Kernel};
use rayon::prelude::*;

pub struct Kernels {
    compiler: Compiler,
    started: Mutex<HashMap<Kernel, Arc<OnceLock<()>>>>,
}

impl Kernels {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self { compiler: Compiler::new(gpu.capability)?, started: Mutex::default() })
    }

    /// Runs `work` while `coming` compile in order, for as long as it takes. It keeps a core for itself.
    pub fn ahead_of<R>(&self, coming: &[Kernel], work: impl FnOnce() -> R) -> R {
        let (next, is_done) = (AtomicUsize::new(0), AtomicBool::new(false));
        thread::scope(|scope| {
            for _ in 1..thread::available_parallelism().map_or(1, NonZero::get) {
                scope.spawn(|| {
                    while let Some(&kernel) = coming.get(next.fetch_add(1, Ordering::Relaxed))
                        && !is_done.load(Ordering::Relaxed)
                    {
                        self.compile(kernel);
                    }
                });
            }
            // A panic must not wait for all of them.
            let result = catch_unwind(AssertUnwindSafe(work));
            is_done.store(true, Ordering::Relaxed);
            result.unwrap_or_else(|panic| resume_unwind(panic))
        })
    }

    /// Returns once all of `kernels` have been compiled.
    pub fn require(&self, kernels: impl Iterator<Item = Kernel>) {
        kernels.unique().collect_vec().into_par_iter().with_max_len(1).for_each(|kernel| self.compile(kernel));
    }

    /// A failure is left for the candidate that meets it again.
    fn compile(&self, kernel: Kernel) {
        let once = self.started.lock().expect("nothing panics under the lock").entry(kernel).or_default().clone();
        once.get_or_init(|| drop(self.compiler.image(&kernel.source())));
    }
}
