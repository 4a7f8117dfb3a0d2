//! The compiler against the real NVRTC, which `make test` puts on the library path. No GPU is needed.

use magma_kernels::{Compiler, Error, Source};

fn source(body: &str) -> Source {
    let text = format!("#include \"ptx.cuh\"\nextern \"C\" __global__ void probe(float* x) {{ {body} }}");
    Source { name: "probe", header: "ptx.cuh", text, registers: Some(32) }
}

/// Where NVRTC is missing, what is left to check is that the error gives the remedy.
fn compiler(capability: (u32, u32)) -> Option<Compiler> {
    let compiler = Compiler::new(capability);
    compiler.inspect_err(|error| assert!(error.to_string().contains("LD_LIBRARY_PATH"), "{error}")).ok()
}

#[test]
fn a_known_gpu_gets_a_cubin_and_a_register_count() {
    let Some(compiler) = compiler((9, 0)) else { return };
    let compiled = compiler.compile(&source("*x = 1;")).unwrap();
    assert!(compiled.image.starts_with(b"\x7fELF"));
    assert!(compiled.log.contains("registers"), "{}", compiled.log);
}

#[test]
fn a_future_gpu_gets_ptx_without_contraction() {
    let Some(compiler) = compiler((99, 0)) else { return };
    assert!(compiler.capability() < (99, 0));
    let ptx = String::from_utf8(compiler.compile(&source("x[0] += x[1] * x[2];")).unwrap().image).unwrap();
    assert!(ptx.ends_with('\0') && ptx.contains("mul.rn.f32") && !ptx.contains("fma.rn"), "{ptx}");
}

#[test]
fn a_broken_source_is_reported_with_the_log() {
    let Some(compiler) = compiler((9, 0)) else { return };
    let error = compiler.image(&source("misspelled();")).unwrap_err();
    assert!(matches!(&error, Error::Compile { name: "probe", log, .. } if log.contains("misspelled")), "{error}");
}
