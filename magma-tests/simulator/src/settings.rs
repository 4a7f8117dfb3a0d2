//! What the environment chooses: the kind and number of devices, and the seed.

use std::str::FromStr;
use std::sync::LazyLock;

pub const WARP: usize = 32;
pub const MAX_BLOCK_THREADS: usize = 1024;
pub const MAX_GRID_BLOCKS: usize = i32::MAX as usize;
pub const PORTABLE_CLUSTER_BLOCKS: usize = 8;
pub const REGISTERS: usize = 65536;
/// What a block may use until its function opts in to more.
pub const DEFAULT_SHARED_BYTES: usize = 48 << 10;

/// The limits that differ between GPUs.
pub struct Model {
    /// Ten times the major version plus the minor one, as in `sm_90`.
    pub capability: u32,
    pub multiprocessors: usize,
    pub threads_per_multiprocessor: usize,
    pub blocks_per_multiprocessor: usize,
    pub shared_bytes_per_multiprocessor: usize,
}

/// T4, A100, A10, L4, H100, B200 and RTX 5090.
pub static MODELS: [Model; 7] = [
    Model::new(75, 40, 1024, 16, 64),
    Model::new(80, 108, 2048, 32, 164),
    Model::new(86, 72, 1536, 16, 100),
    Model::new(89, 58, 1536, 24, 100),
    Model::new(90, 132, 2048, 32, 228),
    Model::new(100, 148, 2048, 32, 228),
    Model::new(120, 170, 1536, 24, 100),
];

impl Model {
    const fn new(capability: u32, multiprocessors: usize, threads: usize, blocks: usize, shared_kib: usize) -> Self {
        Self {
            capability,
            multiprocessors,
            threads_per_multiprocessor: threads,
            blocks_per_multiprocessor: blocks,
            shared_bytes_per_multiprocessor: shared_kib << 10,
        }
    }

    pub fn reserved_shared_bytes(&self) -> usize {
        if self.capability >= 80 { 1024 } else { 0 }
    }

    pub fn max_shared_bytes(&self) -> usize {
        self.shared_bytes_per_multiprocessor - self.reserved_shared_bytes()
    }

    /// For a function that opts in to more than is portable.
    pub fn max_cluster_blocks(&self) -> usize {
        if matches!(self.capability, 90 | 100) { 16 } else { PORTABLE_CLUSTER_BLOCKS }
    }

    pub fn has_clusters(&self) -> bool {
        self.capability >= 90
    }
}

pub struct Settings {
    pub model: &'static Model,
    pub devices: usize,
    /// So many devices in a row have peer access to one another.
    pub peers: usize,
    pub memory_bytes: usize,
    pub seed: u64,
    pub checks_races: bool,
}

pub static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
    let capability = (variable("CAPABILITY", 9.0_f64) * 10.0).round() as u32;
    let model = MODELS.iter().find(|model| model.capability == capability);
    Settings {
        model: model.expect("MAGMA_SIMULATOR_CAPABILITY must be 7.5, 8.0, 8.6, 8.9, 9.0, 10.0 or 12.0"),
        devices: variable("DEVICES", 8),
        peers: variable("PEERS", 4_usize).max(1),
        memory_bytes: variable("MEMORY_MIB", 4096_usize) << 20,
        seed: variable("SEED", 0),
        checks_races: variable("RACE_CHECK", 1) != 0,
    }
});

fn variable<T: FromStr>(suffix: &str, default: T) -> T {
    let name = format!("MAGMA_SIMULATOR_{suffix}");
    let Ok(text) = std::env::var(&name) else { return default };
    text.parse().unwrap_or_else(|_| panic!("{name} is `{text}`, but it must be a number"))
}
