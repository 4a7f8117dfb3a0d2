//! Embeds every file under `cuda/`, so that the library needs no files at run time.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=cuda");
    let mut names = Vec::new();
    list_files(Path::new("cuda"), "", &mut names)?;
    names.sort();
    let entry = |name: &String| {
        format!("({name:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/cuda/\", {name:?}))),\n")
    };
    let table: String = names.iter().map(entry).collect();
    let output = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    fs::write(output.join("headers.rs"), format!("&[\n{table}]"))
}

/// Adds the paths below `folder` to `names`, as an `#include` spells them. Editors' hidden files are left out.
fn list_files(folder: &Path, prefix: &str, names: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if entry.path().is_dir() {
            list_files(&entry.path(), &format!("{prefix}{name}/"), names)?;
        } else if !name.starts_with('.') {
            names.push(format!("{prefix}{name}"));
        }
    }
    Ok(())
}
