//! The stand-in for `libnvrtc`. It takes no lock, so threads compile side by side.

use std::ffi::{CStr, c_char, c_int};

use cudarc::nvrtc::sys::nvrtcResult::{self, *};

use super::Out;
use crate::kernel::{Options, Source, compile, toolchain_hash};
use crate::settings::MODELS;

/// What `nvrtcProgram` points to.
pub struct Program {
    source: Source,
    log: Vec<u8>,
    ptx: Vec<u8>,
    cubin: Vec<u8>,
}

/// # Safety
/// `pointers` holds `count` C strings.
unsafe fn strings(pointers: *const *const c_char, count: c_int) -> Vec<String> {
    // SAFETY: the caller's promise.
    (0..count as isize).map(|at| unsafe { CStr::from_ptr(*pointers.offset(at)) }.to_string_lossy().into()).collect()
}

fn answer<T>(out: Out<T>, value: T) -> nvrtcResult {
    out.set(value);
    NVRTC_SUCCESS
}

/// Major version 99, and a hash of the twin headers and the compiler's flags, which keeps caches apart.
#[unsafe(no_mangle)]
pub extern "C" fn nvrtcVersion(major: Out<c_int>, minor: Out<c_int>) -> nvrtcResult {
    major.set(99);
    answer(minor, (toolchain_hash() >> 34) as c_int)
}

/// The description of a status.
#[unsafe(no_mangle)]
pub extern "C" fn nvrtcGetErrorString(status: nvrtcResult) -> *const c_char {
    let text = match status {
        NVRTC_SUCCESS => c"NVRTC_SUCCESS",
        NVRTC_ERROR_INVALID_OPTION => c"NVRTC_ERROR_INVALID_OPTION",
        NVRTC_ERROR_COMPILATION => c"NVRTC_ERROR_COMPILATION",
        _ => c"NVRTC_ERROR unknown",
    };
    text.as_ptr()
}

/// The number of architectures.
#[unsafe(no_mangle)]
pub extern "C" fn nvrtcGetNumSupportedArchs(count: Out<c_int>) -> nvrtcResult {
    answer(count, MODELS.len() as c_int)
}

/// The architectures, in ascending order.
#[unsafe(no_mangle)]
pub extern "C" fn nvrtcGetSupportedArchs(architectures: Out<[u32; MODELS.len()]>) -> nvrtcResult {
    answer(architectures, MODELS.each_ref().map(|model| model.capability))
}

/// Copies a program and its headers.
///
/// # Safety
/// `text` is a C string, and `headers` and `header_names` each hold `count` of them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvrtcCreateProgram(
    program: Out<Option<Box<Program>>>,
    text: *const c_char,
    _name: *const c_char,
    count: c_int,
    headers: *const *const c_char,
    header_names: *const *const c_char,
) -> nvrtcResult {
    // SAFETY: the caller's promise.
    let (text, names, headers) = unsafe { (strings(&text, 1), strings(header_names, count), strings(headers, count)) };
    let source = Source { text: text.concat(), headers: names.into_iter().zip(headers).collect() };
    answer(program, Some(Box::new(Program { source, log: vec![0], ptx: Vec::new(), cubin: Vec::new() })))
}

/// Frees the program and clears the handle.
#[unsafe(no_mangle)]
pub extern "C" fn nvrtcDestroyProgram(program: &mut Option<Box<Program>>) -> nvrtcResult {
    program.take().map_or(NVRTC_ERROR_INVALID_PROGRAM, |_| NVRTC_SUCCESS)
}

/// Compiles with `g++`, the twin standing in for `ptx.cuh`.
///
/// # Safety
/// `options` holds `count` C strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvrtcCompileProgram(
    program: &mut Program,
    count: c_int,
    options: *const *const c_char,
) -> nvrtcResult {
    // SAFETY: the caller's promise.
    let options = Options::parse(&unsafe { strings(options, count) });
    let outcome = options.map_err(|log| (NVRTC_ERROR_INVALID_OPTION, log)).and_then(|options| {
        program.ptx = compile(&program.source, &options).map_err(|log| (NVRTC_ERROR_COMPILATION, log))?.encode();
        program.cubin = if options.is_virtual { Vec::new() } else { program.ptx.clone() };
        Ok(())
    });
    let (status, log) = outcome.err().unwrap_or((NVRTC_SUCCESS, String::new()));
    program.log = (log + "\0").into_bytes();
    status
}

macro_rules! export_output {
    ($field:ident, $size:ident, $get:ident) => {
        #[doc = concat!("The size of the ", stringify!($field), ", with its final zero byte.")]
        #[unsafe(no_mangle)]
        pub extern "C" fn $size(program: &Program, bytes: Out<usize>) -> nvrtcResult {
            answer(bytes, program.$field.len())
        }

        #[doc = concat!("Copies the ", stringify!($field), ".")]
        ///
        /// # Safety
        #[doc = concat!("`buffer` has the room that [`", stringify!($size), "`] reports.")]
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $get(program: &Program, buffer: *mut u8) -> nvrtcResult {
            // SAFETY: the caller's promise.
            unsafe { buffer.copy_from(program.$field.as_ptr(), program.$field.len()) };
            NVRTC_SUCCESS
        }
    };
}

export_output!(log, nvrtcGetProgramLogSize, nvrtcGetProgramLog);
export_output!(ptx, nvrtcGetPTXSize, nvrtcGetPTX);
export_output!(cubin, nvrtcGetCUBINSize, nvrtcGetCUBIN);
