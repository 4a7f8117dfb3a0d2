//! Safe shorthands for the exported functions.

use std::ffi::{CString, c_char};
use std::ptr::{null, null_mut};

pub use cudarc::driver::sys::CUresult::{self, *};
use cudarc::driver::sys::{CUlaunchAttribute, CUlaunchAttributeID, CUlaunchConfig};
use cudarc::nvrtc::sys::nvrtcResult;
use magma_simulator::api::nvrtc::*;
pub use magma_simulator::api::{Handle, Out, control::*, driver::*};
use parking_lot::{Mutex, MutexGuard};

#[track_caller]
pub fn ok(status: CUresult) {
    assert_eq!(status, CUDA_SUCCESS);
}

/// The value that a successful call returns through its pointer.
#[track_caller]
pub fn get<T: Default>(call: impl FnOnce(Out<T>) -> CUresult) -> T {
    let mut value = T::default();
    ok(call(Out::from(&mut value)));
    value
}

pub fn text(read: unsafe extern "C" fn(*mut c_char, usize) -> usize) -> String {
    let mut buffer = [0_u8; 4096];
    // SAFETY: the buffer has this size.
    let length = unsafe { read(buffer.as_mut_ptr().cast(), buffer.len()) };
    String::from_utf8_lossy(&buffer[..length]).into()
}

#[track_caller]
pub fn assert_fails(status: CUresult, expected: CUresult, phrase: &str) {
    let message = text(magma_simulator_message);
    assert!(status == expected && message.contains(phrase), "{status:?}: {message}");
    magma_simulator_clear_faults();
    magma_simulator_reset();
}

pub fn use_device(device: i32) {
    ok(cuCtxSetCurrent(get(|context| cuDevicePrimaryCtxRetain(context, device))));
}

pub fn new_stream() -> Handle {
    get(|stream| cuStreamCreate(stream, 1))
}

/// Makes `later` wait for what `earlier` holds now.
pub fn order(earlier: Handle, later: Handle) {
    let event = get(|event| cuEventCreate(event, 0));
    ok(cuEventRecord(event, earlier));
    ok(cuStreamWaitEvent(later, event, 0));
    ok(cuEventDestroy_v2(event));
}

/// Device 0 and a stream on it. Faults are sticky, so one test has the machine at a time.
pub struct Gpu {
    pub stream: Handle,
    buffers: Vec<usize>,
    _turn: MutexGuard<'static, ()>,
}

impl Gpu {
    pub fn new() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let turn = TURN.lock();
        use_device(0);
        magma_simulator_reset();
        Self { stream: new_stream(), buffers: Vec::new(), _turn: turn }
    }

    pub fn allocate(&mut self, bytes: usize) -> usize {
        self.buffers.push(get(|address| cuMemAlloc_v2(address, bytes)));
        self.buffers[self.buffers.len() - 1]
    }

    pub fn upload<T: Copy>(&mut self, values: &[T]) -> usize {
        let address = self.allocate(size_of_val(values));
        // SAFETY: the slice has this size.
        ok(unsafe { cuMemcpyHtoDAsync_v2(address, values.as_ptr().cast(), size_of_val(values), self.stream) });
        address
    }

    /// Reads numbers.
    pub fn download<T: Copy + Default>(&self, address: usize, count: usize) -> Vec<T> {
        let mut values = vec![T::default(); count];
        // SAFETY: the vector has this size, and any bits make a number.
        ok(unsafe { cuMemcpyDtoHAsync_v2(values.as_mut_ptr().cast(), address, count * size_of::<T>(), self.stream) });
        values
    }

    pub fn wait(&self) -> CUresult {
        cuStreamSynchronize(self.stream)
    }

    /// Launches a kernel and waits for it.
    pub fn run(&self, kernel: Handle, grid: Grid, data: usize, case: i64) -> CUresult {
        // SAFETY: the attribute is plain data.
        let mut cluster: CUlaunchAttribute = unsafe { std::mem::zeroed() };
        cluster.id = CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
        (cluster.value.clusterDim.x, cluster.value.clusterDim.y, cluster.value.clusterDim.z) = (grid.cluster, 1, 1);
        let config = CUlaunchConfig {
            gridDimX: grid.blocks,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: grid.threads,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: grid.shared_bytes,
            hStream: self.stream as _,
            attrs: &mut cluster,
            numAttrs: 1,
        };
        // SAFETY: every test kernel takes these two parameters.
        match unsafe {
            cuLaunchKernelEx(&config, kernel, &[(&raw const data).cast(), (&raw const case).cast()], null())
        } {
            CUDA_SUCCESS => self.wait(),
            refusal => refusal,
        }
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        magma_simulator_clear_faults();
        for &address in &self.buffers {
            cuMemFree_v2(address);
        }
    }
}

#[derive(Clone, Copy)]
pub struct Grid {
    pub blocks: u32,
    pub threads: u32,
    pub cluster: u32,
    pub shared_bytes: u32,
}

pub const TWO_WARPS: Grid = Grid { blocks: 1, threads: 64, cluster: 1, shared_bytes: 512 };

/// Compiles a body that sees `double* data`, `double* shared`, the thread `t` and the test's choice `which`.
/// Returns the image or the log.
pub fn compile(body: &str, options: &[&std::ffi::CStr]) -> Result<Vec<u8>, String> {
    let header = format!(
        "#include \"ptx.cuh\"\nusing namespace magma;\n\
         DEVICE void body(double* data, double* shared, int t, long long which) {{ {body} }}"
    );
    let header = CString::new(header).unwrap();
    let source = c"#include \"test/body.cuh\"
        extern \"C\" __global__ void test(double* data, long long which) {
          body(data, reinterpret_cast<double*>(shared_memory()), thread_index(), which);
        }";
    let (headers, names) = ([header.as_ptr(), c"#error".as_ptr()], [c"test/body.cuh".as_ptr(), c"ptx.cuh".as_ptr()]);
    let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
    let (mut handle, mut size) = (None, 0);
    // SAFETY: the arrays hold as many C strings as we say, and each buffer has the reported size.
    unsafe {
        nvrtcCreateProgram((&mut handle).into(), source.as_ptr(), null_mut(), 2, headers.as_ptr(), names.as_ptr());
        let program = handle.as_mut().unwrap();
        if nvrtcCompileProgram(program, options.len() as i32, options.as_ptr()) != nvrtcResult::NVRTC_SUCCESS {
            nvrtcGetProgramLogSize(program, (&mut size).into());
            let mut log = vec![0; size];
            nvrtcGetProgramLog(program, log.as_mut_ptr());
            return Err(String::from_utf8_lossy(&log).into());
        }
        nvrtcGetCUBINSize(program, (&mut size).into());
        let mut image = vec![0; size];
        nvrtcGetCUBIN(program, image.as_mut_ptr());
        Ok(image)
    }
}

/// A kernel of 128 registers on the current device. See [`compile`].
pub fn kernel(body: &str) -> Handle {
    let image =
        compile(body, &[c"--gpu-architecture=sm_75", c"--maxrregcount=128"]).unwrap_or_else(|log| panic!("{log}"));
    // SAFETY: the image and the name end in a zero byte.
    unsafe {
        let module = get(|module| cuModuleLoadDataEx(module, image.as_ptr().cast(), 0, null_mut(), null_mut()));
        get(|function| cuModuleGetFunction(function, module, c"test".as_ptr()))
    }
}
