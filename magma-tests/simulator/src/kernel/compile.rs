//! Compiles a CUDA program into a shared library with the host's C++ compiler.

use std::fs;
use std::process::Command;

use xxhash_rust::xxh3::xxh3_64;

use super::fiber::STACK_BYTES;
use super::image::Image;
use crate::settings::MODELS;

const RUNTIME: &str = include_str!("../../twin/runtime.h");
const PTX_TWIN: &str = include_str!("../../twin/ptx.cuh");

const FLAGS: &str = "-std=c++17 -O1 -g1 -w -pipe -ffp-contract=off -fno-strict-aliasing -fno-math-errno \
    -fno-exceptions -fno-rtti -fno-asynchronous-unwind-tables -fno-stack-protector -fvisibility=hidden -fPIC \
    -fsanitize=thread,alignment,bounds -fno-sanitize-recover=all --param=tsan-instrument-func-entry-exit=0 \
    -nostdinc -I. -include simulator/runtime.h -shared -nostdlib -Wl,-z,defs program.cpp -lm -lc -o program.so";

/// Changes whenever an image that was cached on disk must no longer be used.
pub fn toolchain_hash() -> u64 {
    let inputs = [RUNTIME, PTX_TWIN, include_str!("compile.rs"), include_str!("image.rs"), &host_flags().concat()];
    xxh3_64(inputs.concat().as_bytes())
}

fn host_flags() -> Vec<String> {
    #[cfg(target_arch = "x86_64")]
    let fma = is_x86_feature_detected!("fma").then(|| "-mfma".to_owned());
    #[cfg(not(target_arch = "x86_64"))]
    let fma = None;
    fma.into_iter().chain([format!("-DSIMULATOR_STACK_BYTES={STACK_BYTES}")]).collect()
}

pub struct Source {
    pub text: String,
    /// The name by which each is included, and its text.
    pub headers: Vec<(String, String)>,
}

#[derive(Default)]
pub struct Options {
    pub capability: u32,
    /// Whether the target is `compute_XX`, which gives PTX and no cubin.
    pub is_virtual: bool,
    /// Zero if not limited.
    pub registers: usize,
    macros: Vec<String>,
}

impl Options {
    pub fn parse(words: &[String]) -> Result<Self, String> {
        let mut options = Self { capability: MODELS[0].capability, is_virtual: true, ..Self::default() };
        for word in words {
            options.read(word).ok_or_else(|| format!("the simulated NVRTC does not know the option `{word}`"))?;
        }
        Ok(options)
    }

    fn read(&mut self, word: &str) -> Option<()> {
        match word.split_once('=').unwrap_or((word, "")) {
            ("--gpu-architecture" | "-arch", target) => {
                let (kind, number) = target.split_once('_').filter(|(kind, _)| ["sm", "compute"].contains(kind))?;
                let number = number.trim_end_matches('a').parse().ok()?;
                self.capability = MODELS.iter().find(|model| model.capability == number)?.capability;
                self.is_virtual = kind == "compute";
            }
            ("--maxrregcount", count) => self.registers = count.parse().ok()?,
            ("--std", "c++17") | ("--ptxas-options" | "--fmad" | "--device-as-default-execution-space", _) => {}
            _ if word.starts_with("-D") => self.macros.push(word.to_owned()),
            _ => return None,
        }
        Some(())
    }
}

/// Returns the image, or the compiler's log.
pub fn compile(source: &Source, options: &Options) -> Result<Image, String> {
    let name = kernel_name(&source.text).ok_or("the program has no `__global__` function")?;
    let library = build(source, name, options).map_err(|error| error.to_string())?;
    // Real PTX does not record the limit either.
    let registers = if options.is_virtual { 0 } else { options.registers };
    Ok(Image { name: name.to_owned(), capability: options.capability, registers, library })
}

/// The kernel ends the program, and its name stands before the last parenthesis of its signature.
fn kernel_name(text: &str) -> Option<&str> {
    let signature = text.rsplit_once("__global__")?.1.split_once('{')?.0;
    signature.rsplit_once('(')?.0.split_whitespace().next_back()
}

fn build(source: &Source, name: &str, options: &Options) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let program = format!(
        "{}\nextern \"C\" __attribute__((visibility(\"default\")))\n\
         const simulator::Entry simulator_entry = simulator::EntryOf<{name}>::entry;\n",
        source.text
    );
    let headers = source.headers.iter().map(|(name, text)| (name.as_str(), text.as_str()));
    // Ours come last, so the twin replaces the real header.
    for (name, text) in
        headers.chain([("ptx.cuh", PTX_TWIN), ("simulator/runtime.h", RUNTIME), ("program.cpp", &program)])
    {
        if name.starts_with('/') || name.contains("..") {
            return Err(format!("the header name `{name}` must be relative to the root, without `..`").into());
        }
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder.path()))?;
        fs::write(path, text)?;
    }
    let output = Command::new("g++")
        .current_dir(&folder)
        .args(FLAGS.split_whitespace())
        .args(host_flags())
        .args(&options.macros)
        .arg(format!("-D__CUDA_ARCH__={}0", options.capability))
        .arg(format!("-fdebug-prefix-map={}=.", folder.path().display()))
        .output()
        .map_err(|error| format!("the simulated GPU needs g++, which did not start: {error}"))?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    Ok(fs::read(folder.path().join("program.so"))?)
}
