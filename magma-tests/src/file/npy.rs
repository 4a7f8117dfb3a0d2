//! NumPy's `.npy` format: a 2-D array is a matrix, and a 3-D array a batch along its first axis.

use std::io::{ErrorKind, Read};

use anyhow::{Context, Result, bail};
use itertools::iproduct;
use magma_core::{Precision, c32, c64};
use npyz::{DType, Deserialize, NpyFile, Order, TypeChar};

use super::MatrixFile;
use crate::dense::widen;

pub const MAGIC: &[u8] = b"\x93NUMPY";

pub fn read(reader: impl Read) -> Result<MatrixFile> {
    use Precision::{C, D, S, Z};
    let file = NpyFile::new(reader).context("its NumPy header is damaged")?;
    let DType::Plain(element) = file.dtype() else { bail!("it holds records, not numbers") };
    match (element.type_char(), element.size_field()) {
        (TypeChar::Float, 4) => entries(file, S, widen::<f32>),
        (TypeChar::Float, 8) => entries(file, D, widen::<f64>),
        (TypeChar::Complex, 8) => entries(file, C, widen::<c32>),
        (TypeChar::Complex, 16) => entries(file, Z, widen::<c64>),
        (TypeChar::Bool, _) => entries(file, D, real::<bool>),
        (TypeChar::Int, 1) => entries(file, D, real::<i8>),
        (TypeChar::Int, 2) => entries(file, D, real::<i16>),
        (TypeChar::Int, 4) => entries(file, D, real::<i32>),
        (TypeChar::Int, 8) => entries(file, D, |entry: i64| real(entry as f64)),
        (TypeChar::Uint, 1) => entries(file, D, real::<u8>),
        (TypeChar::Uint, 2) => entries(file, D, real::<u16>),
        (TypeChar::Uint, 4) => entries(file, D, real::<u32>),
        (TypeChar::Uint, 8) => entries(file, D, |entry: u64| real(entry as f64)),
        _ => bail!("its type is `{element}`, but it must be an integer, float32, float64, complex64 or complex128"),
    }
}

fn real<E: Into<f64>>(entry: E) -> c64 {
    c64::new(entry.into(), 0.0)
}

fn entries<E: Deserialize>(
    file: NpyFile<impl Read>,
    precision: Precision,
    convert: fn(E) -> c64,
) -> Result<MatrixFile> {
    let (count, rows, columns) = match *file.shape() {
        [rows, columns] => (1, rows.try_into()?, columns.try_into()?),
        [count, rows, columns] => (count.try_into()?, rows.try_into()?, columns.try_into()?),
        ref shape => bail!("its shape is {shape:?}, but it must be (rows, columns) or (batch, rows, columns)"),
    };
    let mut matrices = MatrixFile::zeros(rows, columns, count, precision)?;
    let (layout, len) = (matrices.layout, matrices.entries.len());
    let places: Box<dyn Iterator<Item = usize>> = match file.order() {
        Order::C => Box::new(iproduct!(0..count, 0..rows, 0..columns).map(|(k, i, j)| layout.index(k, i, j))),
        Order::Fortran => Box::new(iproduct!(0..columns, 0..rows, 0..count).map(|(j, i, k)| layout.index(k, i, j))),
    };
    for (done, (entry, place)) in file.data()?.zip(places).enumerate() {
        matrices.entries[place] = match entry {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => bail!("it ends after {done} of {len} entries"),
            entry => convert(entry?),
        };
    }
    Ok(matrices)
}
