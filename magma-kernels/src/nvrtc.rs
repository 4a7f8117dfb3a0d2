//! Safe calls into NVRTC.

use std::{
    ffi::{CString, c_char, c_int},
    ptr,
    sync::LazyLock,
};

use cudarc::nvrtc::sys::{self, nvrtcProgram, nvrtcResult};

use crate::{Error, headers::Header, target::Format};

/// The loaded library. Holding one shows that cudarc's calls, which panic without it, will not.
#[derive(Debug)]
pub struct Nvrtc {
    pub version: (u32, u32),
    /// The compute capabilities that it compiles for: 90 for 9.0.
    pub architectures: Vec<u32>,
}

impl Nvrtc {
    pub fn get() -> Result<&'static Self, Error> {
        static LOADED: LazyLock<Result<Nvrtc, Error>> = LazyLock::new(Nvrtc::load);
        LOADED.as_ref().map_err(Error::clone)
    }

    fn load() -> Result<Self, Error> {
        // SAFETY: NVRTC's initialisers have no preconditions.
        if !unsafe { sys::is_culib_present() } {
            return Err(Error::NvrtcMissing { cause: "NVRTC, which compiles the GPU kernels, was not found" });
        }
        // SAFETY: the library is present, and the symbol, the newest that we use, is only looked up.
        if unsafe { sys::culib().get::<unsafe extern "C" fn()>(b"nvrtcGetSupportedArchs\0") }.is_err() {
            return Err(Error::NvrtcMissing { cause: "the NVRTC that was found is too old" });
        }
        let (mut major, mut minor, mut count) = (0, 0, 0);
        // SAFETY: each pointer is to a live integer, and the list has the length that NVRTC asked for.
        unsafe {
            check(sys::nvrtcVersion(&mut major, &mut minor))?;
            check(sys::nvrtcGetNumSupportedArchs(&mut count))?;
            let mut architectures = vec![0_u32; count as usize];
            check(sys::nvrtcGetSupportedArchs(architectures.as_mut_ptr().cast()))?;
            Ok(Self { version: (major as u32, minor as u32), architectures })
        }
    }

    /// A program of `text`, which can include only `headers`.
    pub fn program(&self, name: &str, text: &str, headers: &[Header]) -> Result<Program, Error> {
        let unit = CStrings::new([text, name])?;
        let names = CStrings::new(headers.iter().map(|header| header.0))?;
        let contents = CStrings::new(headers.iter().map(|header| header.1))?;
        let mut handle = ptr::null_mut();
        // SAFETY: both arrays hold a C string per header, and the program owns all the strings until it is destroyed.
        check(unsafe {
            sys::nvrtcCreateProgram(
                &mut handle,
                unit.pointers[0],
                unit.pointers[1],
                headers.len() as c_int,
                contents.pointers.as_ptr(),
                names.pointers.as_ptr(),
            )
        })?;
        Ok(Program { handle, _strings: [unit, names, contents] })
    }
}

/// One translation unit. NVRTC compiles different programs on different threads at once.
pub struct Program {
    handle: nvrtcProgram,
    _strings: [CStrings; 3],
}

impl Program {
    /// On failure, [`Self::log`] says why.
    pub fn compile(&mut self, options: &[String]) -> Result<(), Error> {
        let options = CStrings::new(options.iter().map(String::as_str))?;
        // SAFETY: the handle is live, and the options outlive the call.
        check(unsafe {
            sys::nvrtcCompileProgram(self.handle, options.pointers.len() as c_int, options.pointers.as_ptr())
        })
    }

    pub fn log(&self) -> Result<String, Error> {
        // SAFETY: the two functions are a pair.
        let bytes = unsafe { self.read(sys::nvrtcGetProgramLogSize, sys::nvrtcGetProgramLog) }?;
        Ok(String::from_utf8_lossy(&bytes).trim_end_matches('\0').into())
    }

    /// The compiled code. PTX ends in a NUL.
    pub fn image(&self, format: Format) -> Result<Vec<u8>, Error> {
        // SAFETY: in each arm, the two functions are a pair.
        unsafe {
            match format {
                Format::Cubin => self.read(sys::nvrtcGetCUBINSize, sys::nvrtcGetCUBIN),
                Format::Ptx => self.read(sys::nvrtcGetPTXSize, sys::nvrtcGetPTX),
            }
        }
    }

    /// # Safety
    ///
    /// `get` must write no more bytes than `get_size` reports.
    unsafe fn read(
        &self,
        get_size: unsafe fn(nvrtcProgram, *mut usize) -> nvrtcResult,
        get: unsafe fn(nvrtcProgram, *mut c_char) -> nvrtcResult,
    ) -> Result<Vec<u8>, Error> {
        let mut size = 0;
        // SAFETY: the handle is live, and the buffer has the reported size.
        unsafe {
            check(get_size(self.handle, &mut size))?;
            let mut bytes = vec![0_u8; size];
            check(get(self.handle, bytes.as_mut_ptr().cast()))?;
            Ok(bytes)
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the handle is live and is not used again.
        unsafe { sys::nvrtcDestroyProgram(&mut self.handle) };
    }
}

/// An array of C strings, with the storage that it points into.
struct CStrings {
    pointers: Vec<*const c_char>,
    _storage: Vec<CString>,
}

impl CStrings {
    fn new<'a>(texts: impl IntoIterator<Item = &'a str>) -> Result<Self, Error> {
        let storage: Result<Vec<_>, _> = texts.into_iter().map(CString::new).collect();
        let storage = storage.map_err(|_| Error::Nvrtc("a NUL byte in its input".into()))?;
        Ok(Self { pointers: storage.iter().map(|text| text.as_ptr()).collect(), _storage: storage })
    }
}

fn check(status: nvrtcResult) -> Result<(), Error> {
    status.result().map_err(|_| Error::Nvrtc(format!("{status:?}")))
}
