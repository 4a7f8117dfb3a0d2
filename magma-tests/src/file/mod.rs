//! Reads a user's matrices from a Matrix Market or NumPy file.

mod market;
mod npy;

use std::{
    fs::File,
    io::{BufRead, BufReader},
    path::Path,
};

use anyhow::{Context, Result};
use magma_core::{Layout, Precision, c64};

use crate::memory::require_room;

/// The contents of a file.
#[derive(Debug)]
pub struct MatrixFile {
    /// Column-major, without padding.
    pub layout: Layout,
    /// The entries, with both triangles of a symmetric matrix.
    pub entries: Vec<c64>,
    /// The precision that matches the file's type.
    pub precision: Precision,
}

impl MatrixFile {
    /// Reads either format, whatever the file's name. An error names the file, the cause and, in text, the line.
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let mut reader = BufReader::new(File::open(path)?);
            if reader.fill_buf()?.starts_with(npy::MAGIC) { npy::read(reader) } else { market::read(reader) }
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    /// Zeros, unless the host has no room for them.
    fn zeros(rows: usize, columns: usize, count: usize, precision: Precision) -> Result<Self> {
        let bytes =
            [rows, columns, count].map(|side| side.max(1) as f64).iter().product::<f64>() * size_of::<c64>() as f64;
        require_room(format_args!("{count} × {rows} × {columns} dense entries"), bytes)?;
        let entries = bytemuck::try_zeroed_vec(rows * columns * count).ok().context("the host is out of memory")?;
        Ok(Self { layout: Layout::column_major(rows, columns, count), entries, precision })
    }
}
