//! From a kernel's source to an image that the driver loads.

use std::env;

use crate::{
    Error,
    cache::{Cache, Key},
    headers::{self, Header},
    nvrtc::Nvrtc,
    target::Target,
};

/// One instance of a kernel template.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    /// The entry point.
    pub name: &'static str,
    /// The header that defines the kernel, such as `lu/block.cuh`.
    pub header: &'static str,
    /// The whole translation unit. Every `#include`, here and in headers, gives a path relative to `cuda/`.
    pub text: String,
    /// The most registers that a thread may use.
    pub registers: Option<u32>,
}

/// The result of [`Compiler::compile`].
#[derive(Clone, Debug)]
pub struct Compiled {
    /// A cubin or NUL-terminated PTX. The driver must be told [`Source::registers`] again for PTX.
    pub image: Vec<u8>,
    /// Warnings and, for a cubin, ptxas's count of registers and spills.
    pub log: String,
}

/// Compiles kernels for one kind of GPU. Threads may share it and compile at once.
#[derive(Debug)]
pub struct Compiler {
    nvrtc: &'static Nvrtc,
    target: Target,
    cache: Option<Cache>,
}

impl Compiler {
    /// A compiler for GPUs of this compute capability, or for `MAGMA_ARCH` where that is set.
    ///
    /// It makes cubins, or PTX for an earlier architecture if the GPU is newer than NVRTC.
    ///
    /// # Errors
    ///
    /// NVRTC is missing or no longer supports the GPU, or `MAGMA_ARCH` is malformed.
    pub fn new(capability: (u32, u32)) -> Result<Self, Error> {
        let wanted = match env::var_os("MAGMA_ARCH").filter(|name| !name.is_empty()) {
            Some(name) => name.to_string_lossy().parse()?,
            None => Target::cubin(capability),
        };
        let nvrtc = Nvrtc::get()?;
        let unsupported = Error::UnsupportedCapability { capability: wanted.capability(), version: nvrtc.version };
        let target = wanted.nearest(&nvrtc.architectures).ok_or(unsupported)?;
        Ok(Self { nvrtc, target, cache: Cache::from_environment() })
    }

    /// NVRTC's major and minor version.
    pub fn version(&self) -> (u32, u32) {
        self.nvrtc.version
    }

    /// The compute capability compiled for, which bounds the features that kernels may use.
    pub fn capability(&self) -> (u32, u32) {
        self.target.capability()
    }

    /// The [`Compiled::image`]: from the disk cache, or else compiled and stored there.
    ///
    /// # Errors
    ///
    /// The source does not compile.
    pub fn image(&self, source: &Source) -> Result<Vec<u8>, Error> {
        let options = options(self.target, source);
        let compile = || Ok(self.compile_with(source, &options)?.image);
        match &self.cache {
            Some(cache) => cache.get_or_compile(key(self.version(), &options, source, headers::EMBEDDED), compile),
            None => compile(),
        }
    }

    /// Compiles without the cache, and reports registers and spills.
    ///
    /// # Errors
    ///
    /// The source does not compile.
    pub fn compile(&self, source: &Source) -> Result<Compiled, Error> {
        let mut options = options(self.target, source);
        options.push("--ptxas-options=-v".into());
        self.compile_with(source, &options)
    }

    fn compile_with(&self, source: &Source, options: &[String]) -> Result<Compiled, Error> {
        let headers = headers::included_by(&source.text, headers::EMBEDDED);
        let mut program = self.nvrtc.program(&format!("{}.cu", source.name), &source.text, &headers)?;
        let outcome = program.compile(options);
        let log = program.log()?;
        match outcome {
            Ok(()) => Ok(Compiled { image: program.image(self.target.format)?, log }),
            Err(error) if log.is_empty() => Err(error),
            Err(_) => Err(Error::Compile { name: source.name, header: source.header, log }),
        }
    }
}

fn options(target: Target, source: &Source) -> Vec<String> {
    // Kernels write `fma` where they mean it, so rounding does not depend on the optimiser.
    let always = ["--std=c++17", "--fmad=false", "--device-as-default-execution-space"].map(String::from);
    let registers = source.registers.map(|count| format!("--maxrregcount={count}"));
    [format!("--gpu-architecture={target}")].into_iter().chain(always).chain(registers).collect()
}

/// Only the headers that the source includes count, so editing one kernel keeps the others cached.
fn key(version: (u32, u32), options: &[String], source: &Source, headers: &[Header]) -> Key {
    let compiler = format!("{version:?} {options:?}");
    let included = headers::included_by(&source.text, headers).into_iter().flat_map(|(name, text)| [name, text]);
    Key::of([compiler.as_str(), &source.text].into_iter().chain(included.map(|part| -> &str { part })))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_key_holds_what_changes_the_image_and_nothing_else() {
        let source = Source { name: "k", header: "a.cuh", text: "#include \"a.cuh\"".into(), registers: None };
        let key = |version, capability, source: &Source, nested, unrelated| {
            let headers = [("a.cuh", "#include \"b.cuh\""), ("b.cuh", nested), ("c.cuh", unrelated)];
            key(version, &options(Target::cubin(capability), source), source, &headers)
        };
        let original = key((13, 0), (9, 0), &source, "", "");
        assert_eq!(original, key((13, 0), (9, 0), &source, "", "edited"));
        assert_ne!(original, key((13, 0), (9, 0), &source, "edited", ""));
        assert_ne!(original, key((12, 9), (9, 0), &source, "", ""));
        assert_ne!(original, key((13, 0), (8, 0), &source, "", ""));
        assert_ne!(original, key((13, 0), (9, 0), &Source { registers: Some(64), ..source.clone() }, "", ""));
        assert_ne!(original, key((13, 0), (9, 0), &Source { text: source.text.clone() + "\n;", ..source }, "", ""));
    }
}
