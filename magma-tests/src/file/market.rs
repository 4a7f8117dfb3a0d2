//! The Matrix Market format, dense (`array`) or sparse (`coordinate`), read a line at a time.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use magma_core::{Precision, c64};

use super::MatrixFile;

pub fn read(reader: impl Read) -> Result<MatrixFile> {
    let text = DecodeReaderBytesBuilder::new().encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(reader);
    let mut lines = Lines { reader: BufReader::new(text), line: String::new(), number: 0 };
    parse(&mut lines).with_context(|| format!("line {}", lines.number.max(1)))
}

fn parse(lines: &mut Lines<impl BufRead>) -> Result<MatrixFile> {
    let header = Header::parse(lines.next(|line| line)?.context("the file is empty")?)?;
    let size = lines.next_data()?.context("the file ends before the matrix's size")?;
    let (rows, columns, listed) = match (header.sparse, &size[..]) {
        (true, [rows, columns, listed]) => (count(rows)?, count(columns)?, Some(count(listed)?)),
        (false, [rows, columns]) => (count(rows)?, count(columns)?, None),
        (true, _) => bail!("the size of a `coordinate` matrix must be three numbers: rows, columns and entries"),
        (false, _) => bail!("the size of an `array` matrix must be two numbers: rows and columns"),
    };
    let symmetry = header.symmetry;
    ensure!(symmetry == Symmetry::General || rows == columns, "a {rows} × {columns} matrix cannot have a symmetry");
    let precision = if header.parts == 2 { Precision::Z } else { Precision::D };
    let mut matrix = Assembly { file: MatrixFile::zeros(rows, columns, 1, precision)?, symmetry, lower: None };

    let mut places = (0..columns).flat_map(|column| (symmetry.first_row(column)..rows).map(move |row| (row, column)));
    let (total, indices) = listed.map_or_else(|| (places.clone().count(), 0), |listed| (listed, 2));
    for done in 0..total {
        let words = lines.next_data()?.with_context(|| format!("the file ends after {done} of {total} entries"))?;
        let (found, wanted) = (words.len(), indices + header.parts);
        ensure!(found == wanted, "the number of values is {found}, but an entry of this kind of matrix has {wanted}");
        let (row, column) = match words[..indices] {
            [row, column] => (index("row", row, rows)?, index("column", column, columns)?),
            _ => places.next().expect("they were counted"),
        };
        let value = match words[indices..] {
            [re, im] => c64::new(number(re)?, number(im)?),
            [re] => number(re)?.into(),
            _ => c64::ONE,
        };
        matrix.add(row, column, value)?;
    }
    ensure!(lines.next_data()?.is_none(), "there are more entries than the {total} that the size calls for");
    Ok(matrix.file)
}

struct Lines<R> {
    reader: R,
    line: String,
    /// Of the last line read, from 1.
    number: usize,
}

impl<R: BufRead> Lines<R> {
    /// The next `part` of a line that is not blank.
    fn next(&mut self, part: fn(&str) -> &str) -> Result<Option<&str>> {
        loop {
            self.line.clear();
            if self.reader.read_line(&mut self.line)? == 0 {
                return Ok(None);
            }
            self.number += 1;
            if !part(&self.line).trim().is_empty() {
                return Ok(Some(part(&self.line)));
            }
        }
    }

    /// The words of the next line that is more than a comment.
    fn next_data(&mut self) -> Result<Option<Vec<&str>>> {
        let line = self.next(|line| line.split_once('%').map_or(line, |(data, _)| data))?;
        Ok(line.map(|line| line.split_whitespace().collect()))
    }
}

struct Header {
    sparse: bool,
    /// The numbers in a value: none for a pattern, and two for a complex one.
    parts: usize,
    symmetry: Symmetry,
}

impl Header {
    fn parse(line: &str) -> Result<Self> {
        let line = line.to_lowercase();
        let words: Vec<_> = line.trim_start().trim_start_matches('%').split_whitespace().collect();
        let ["matrixmarket", "matrix", format, field, symmetry] = words[..] else {
            bail!("the file must be NumPy's .npy, or start like `%%MatrixMarket matrix coordinate real general`")
        };
        let sparse = match format {
            "coordinate" => true,
            "array" => false,
            _ => bail!("the format is `{format}`, but it must be coordinate or array"),
        };
        let parts = match field {
            "pattern" if sparse => 0,
            "real" | "double" | "integer" | "unsigned-integer" => 1,
            "complex" => 2,
            _ => bail!("the field is `{field}`, but it must be real, complex, integer or, with coordinates, pattern"),
        };
        let symmetry = match symmetry {
            "general" => Symmetry::General,
            "symmetric" => Symmetry::Symmetric,
            "skew-symmetric" => Symmetry::Skew,
            "hermitian" => Symmetry::Hermitian,
            _ => bail!("the symmetry is `{symmetry}`, but it must be general, symmetric, skew-symmetric or hermitian"),
        };
        Ok(Self { sparse, parts, symmetry })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Symmetry {
    General,
    Symmetric,
    Skew,
    Hermitian,
}

impl Symmetry {
    /// Where an array's listing of a column starts.
    fn first_row(self, column: usize) -> usize {
        match self {
            Self::General => 0,
            Self::Symmetric | Self::Hermitian => column,
            Self::Skew => column + 1,
        }
    }

    /// The entry that `value` implies across the diagonal.
    fn mirror(self, value: c64) -> Option<c64> {
        match self {
            Self::General => None,
            Self::Symmetric => Some(value),
            Self::Skew => Some(-value),
            Self::Hermitian => Some(value.conj()),
        }
    }
}

struct Assembly {
    file: MatrixFile,
    symmetry: Symmetry,
    /// Which triangle the file lists, once that is known.
    lower: Option<bool>,
}

impl Assembly {
    /// Entries in the same place add up.
    fn add(&mut self, row: usize, column: usize, value: c64) -> Result<()> {
        let MatrixFile { layout, entries, .. } = &mut self.file;
        entries[layout.index(0, row, column)] += value;
        let Some(mirror) = self.symmetry.mirror(value) else { return Ok(()) };
        if row == column {
            ensure!(mirror == value || value.is_nan(), "the header's symmetry rules out {value} on the diagonal");
            return Ok(());
        }
        // A file that listed both triangles would otherwise be read with its entries doubled.
        let same_triangle = *self.lower.get_or_insert(row > column) == (row > column);
        ensure!(same_triangle, "entries lie on both sides of the diagonal: list one triangle, or declare it `general`");
        entries[layout.index(0, column, row)] += mirror;
        Ok(())
    }
}

fn count(word: &str) -> Result<usize> {
    word.parse().map_err(|_| anyhow!("`{word}` must be a whole number from 0 to {}", usize::MAX))
}

/// From 0, where the file counts from 1.
fn index(name: &str, word: &str, len: usize) -> Result<usize> {
    let index = word.parse().ok().filter(|index| (1..=len).contains(index));
    index.map(|index| index - 1).with_context(|| format!("the {name} is `{word}`, but it must be from 1 to {len}"))
}

/// Fortran writes a double's exponent with a D.
fn number(word: &str) -> Result<f64> {
    word.parse().or_else(|_| word.replace(['D', 'd'], "e").parse()).map_err(|_| anyhow!("`{word}` is not a number"))
}
