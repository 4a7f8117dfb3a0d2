//! What all queues of a GPU share.

use std::{collections::BTreeMap, ffi::CString, ptr, sync::Arc};

use cudarc::driver::{
    CudaContext, CudaStream, DriverError, result,
    sys::{self, CUdevice_attribute as Attribute, CUresult},
};
use itertools::Itertools;
use magma_kernels::{Compiler, Kernel, Template};
use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;

use super::{queue::CudaQueue, tools::Tools};
use crate::{Error, Gpu, Result, error::require, plan::Tables};

/// Devices stay open, so that their kernels are loaded once in a process.
static OPEN: Mutex<BTreeMap<usize, Arc<CudaDevice>>> = Mutex::new(BTreeMap::new());

pub(crate) struct CudaDevice {
    pub gpu: Gpu,
    pub tables: Tables,
    pub(super) context: Arc<CudaContext>,
    /// cudarc waits for the whole device when it makes a context's only stream, so there is always this one.
    _first_stream: Arc<CudaStream>,
    pub(super) spare_tools: Mutex<Vec<Tools>>,
    pool: sys::CUmemoryPool,
    /// By ordinal, the answers of [`reach`](Self::reach).
    peers: Mutex<BTreeMap<usize, bool>>,
    compiler: Compiler,
    functions: RwLock<FxHashMap<Kernel, sys::CUfunction>>,
    /// Threads that need the same new kernel take turns, so that one of them compiles it.
    turns: Mutex<FxHashMap<Kernel, Arc<Mutex<()>>>>,
}

// SAFETY: the pointers are handles of the driver, which any thread may use.
unsafe impl Send for CudaDevice {}
// SAFETY: as for `Send`.
unsafe impl Sync for CudaDevice {}

fn has_driver() -> bool {
    // SAFETY: this only tries to load the library.
    unsafe { sys::is_culib_present() }
}

impl CudaDevice {
    pub fn count() -> Result<usize> {
        if !has_driver() {
            return Ok(0);
        }
        match CudaContext::device_count() {
            Ok(count) => Ok(count as usize),
            Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE | CUresult::CUDA_ERROR_STUB_LIBRARY)) => Ok(0),
            Err(error) => Err(error.into()),
        }
    }

    pub fn open(ordinal: usize) -> Result<Arc<Self>> {
        let mut open = OPEN.lock();
        if let Some(device) = open.get(&ordinal) {
            return Ok(device.clone());
        }
        let device = Arc::new(Self::new(ordinal)?);
        open.insert(ordinal, device.clone());
        Ok(device)
    }

    fn new(ordinal: usize) -> Result<Self> {
        let unavailable = |text: String| Err(Error::Unavailable(text));
        if !has_driver() {
            return unavailable("the NVIDIA driver (libcuda) was not found: install it, or use the host device".into());
        }
        let count = Self::count()?;
        if ordinal >= count {
            return unavailable(format!(
                "there is no GPU {ordinal}, as the driver reports {count}: check `nvidia-smi` and CUDA_VISIBLE_DEVICES"
            ));
        }
        let context = CudaContext::new(ordinal)?;
        let (name, (major, minor)) = (context.name()?, context.compute_capability()?);
        if !context.has_async_alloc() {
            return unavailable(format!("{name} has no stream-ordered memory pools: update the NVIDIA driver"));
        }
        let compiler = Compiler::new((major as u32, minor as u32))?;
        let shared_bytes =
            context.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)? as usize;
        let multiprocessors = context.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize;
        // The blocks of a cluster post by `st.async`, which came with CUDA 12.1.
        let (capability, can_post) = (compiler.capability(), compiler.version() >= (12, 1));
        let cluster_blocks = if can_post { Gpu::most_in_cluster(capability, multiprocessors) } else { 0 };
        let gpu = Gpu { name, capability, shared_bytes, multiprocessors, cluster_blocks };
        Ok(Self {
            tables: Tables::find(&gpu)?,
            gpu,
            _first_stream: context.new_stream()?,
            spare_tools: Mutex::default(),
            pool: new_pool(ordinal)?,
            peers: Mutex::new([(ordinal, true)].into()),
            context,
            compiler,
            functions: RwLock::default(),
            turns: Mutex::default(),
        })
    }

    pub fn new_queue(self: &Arc<Self>) -> Result<CudaQueue> {
        self.queue_on(self.context.new_stream()?)
    }

    pub fn queue_on(self: &Arc<Self>, stream: Arc<CudaStream>) -> Result<CudaQueue> {
        require!(*stream.context() == self.context, "`stream` must be in its device's primary context");
        require!(
            stream.cu_stream() != self.context.per_thread_stream().cu_stream(),
            "`stream` is the per-thread default stream, but a queue must be the same stream in every thread"
        );
        Ok(CudaQueue::new(self.clone(), stream))
    }

    /// Memory from the pool, for use in the order of `stream`.
    pub(super) fn allocate(&self, bytes: usize, stream: &CudaStream) -> Result<u64> {
        self.context.bind_to_thread()?;
        // SAFETY: the pool is never destroyed, and the stream is in its context.
        match unsafe { result::mem_pool::alloc_async(self.pool, bytes, stream.cu_stream()) } {
            Err(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => {
                Err(Error::OutOfMemory { device: self.gpu.name.clone(), bytes })
            }
            address => Ok(address?),
        }
    }

    /// What the driver and the pool have free, less what cuBLAS and kernels that are yet to load may take.
    pub(super) fn free_bytes(&self) -> Result<usize> {
        use sys::CUmemPool_attribute::{CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, CU_MEMPOOL_ATTR_USED_MEM_CURRENT};
        const MOST_KEPT_BACK: usize = 1 << 30;
        self.context.bind_to_thread()?;
        let of_pool = |attribute| {
            let mut bytes = 0_u64;
            // SAFETY: the pool is never destroyed, and both attributes are a `u64`.
            unsafe { result::mem_pool::get_attribute(self.pool, attribute, (&raw mut bytes).cast()) }.map(|()| bytes)
        };
        let (used, reserved) =
            (of_pool(CU_MEMPOOL_ATTR_USED_MEM_CURRENT)?, of_pool(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)?);
        let free = result::mem_get_info()?.0 + reserved.saturating_sub(used) as usize;
        Ok(free - (free / 4).min(MOST_KEPT_BACK))
    }

    /// Whether it can use the memory of `other` directly, which it then may from now on.
    pub fn reach(&self, other: &Self) -> Result<bool> {
        let mut peers = self.peers.lock();
        if let Some(&is_peer) = peers.get(&other.context.ordinal()) {
            return Ok(is_peer);
        }
        self.context.bind_to_thread()?;
        let location = sys::CUmemLocation {
            type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
            id: self.context.ordinal() as i32,
        };
        let access =
            sys::CUmemAccessDesc { location, flags: sys::CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE };
        // SAFETY: the contexts and pools are never destroyed. Callers' buffers need the one access, and pools the other.
        let is_peer = unsafe {
            match sys::cuCtxEnablePeerAccess(other.context.cu_ctx(), 0) {
                CUresult::CUDA_ERROR_PEER_ACCESS_UNSUPPORTED | CUresult::CUDA_ERROR_TOO_MANY_PEERS => false,
                CUresult::CUDA_SUCCESS | CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED => {
                    sys::cuMemPoolSetAccess(other.pool, &access, 1).result().map(|()| true)?
                }
                status => return Err(DriverError(status).into()),
            }
        };
        peers.insert(other.context.ordinal(), is_peer);
        Ok(is_peer)
    }

    pub fn trim_memory(&self) -> Result<()> {
        // The pool only releases what it knows that the streams have finished with.
        self.context.synchronize()?;
        // SAFETY: the pool is never destroyed.
        Ok(unsafe { result::mem_pool::trim_to(self.pool, 0) }?)
    }

    /// The loaded form of each kernel. Those that are new compile in parallel.
    pub(super) fn functions(&self, kernels: impl Iterator<Item = Kernel> + Clone) -> Result<Vec<sys::CUfunction>> {
        let loaded = || {
            let functions = self.functions.read();
            kernels.clone().map(|kernel| functions.get(&kernel).copied()).collect::<Option<Vec<_>>>()
        };
        if let Some(functions) = loaded() {
            return Ok(functions);
        }
        let missing = kernels.clone().unique().filter(|kernel| !self.functions.read().contains_key(kernel));
        // Threads of their own, as a call has few kernels and a caller may be inside a pool or hold its locks.
        std::thread::scope(|scope| {
            let jobs: Vec<_> = missing.map(|kernel| scope.spawn(move || self.load(kernel))).collect();
            jobs.into_iter().try_for_each(|job| job.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })?;
        Ok(loaded().expect("kernels are never unloaded"))
    }

    fn load(&self, kernel: Kernel) -> Result<()> {
        let turn = self.turns.lock().entry(kernel).or_default().clone();
        let _alone = turn.lock();
        if self.functions.read().contains_key(&kernel) {
            return Ok(());
        }
        let source = kernel.source();
        let (image, name) = (self.compiler.image(&source)?, CString::new(source.name).expect("names have no NUL"));
        let most_shared = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        self.context.bind_to_thread()?;
        // SAFETY: the image is NVRTC's own output, checksummed if it came from the cache.
        unsafe {
            let function = result::module::get_function(load_module(&image, source.registers)?, name)?;
            result::function::set_function_attribute(function, most_shared, self.gpu.shared_bytes as i32)?;
            if matches!(kernel.template, Template::Team(team) if team.has_clusters()) {
                let large = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED;
                result::function::set_function_attribute(function, large, 1)?;
            }
            self.functions.write().insert(kernel, function);
        }
        Ok(())
    }
}

/// PTX does not record NVRTC's cap on `registers`, without which a large block may not fit, so the driver gets it too.
///
/// # Safety
/// `image` is a cubin or NUL-terminated PTX.
unsafe fn load_module(image: &[u8], registers: Option<u32>) -> Result<sys::CUmodule> {
    let (mut module, mut option) = (ptr::null_mut(), sys::CUjit_option::CU_JIT_MAX_REGISTERS);
    // The driver takes an integer option in the place of a pointer.
    let (count, mut value) = (registers.is_some().into(), ptr::without_provenance_mut(registers.unwrap_or(0) as usize));
    // SAFETY: the caller's promise, and there is a value for each option.
    unsafe { sys::cuModuleLoadDataEx(&mut module, image.as_ptr().cast(), count, &mut option, &mut value) }.result()?;
    Ok(module)
}

/// A pool of our own that keeps what is freed: with the default threshold, an allocation after a synchronisation maps
/// memory afresh, which costs hundreds of microseconds.
fn new_pool(ordinal: usize) -> Result<sys::CUmemoryPool> {
    let mut keep_all = u64::MAX;
    // SAFETY: zeros are valid for every field but the two that are then set, and the threshold is a `u64`.
    unsafe {
        let mut properties = std::mem::MaybeUninit::<sys::CUmemPoolProps>::zeroed().assume_init();
        properties.allocType = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
        properties.location =
            sys::CUmemLocation { type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE, id: ordinal as i32 };
        let pool = result::mem_pool::create(&properties)?;
        let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        result::mem_pool::set_attribute(pool, threshold, (&raw mut keep_all).cast())?;
        Ok(pool)
    }
}
