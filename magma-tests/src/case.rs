//! What one row of the tester measures.

use std::fmt;

use clap::ValueEnum;
use magma_core::{
    Layout, Transpose,
    plan::{Problem, Routine},
};

/// How the operands lie in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Storage {
    /// Column-major, one matrix after another.
    Column,
    /// Row-major, one matrix after another.
    Row,
    /// Column-major, with gaps between the columns and between the matrices.
    Padded,
    /// Column-major, through an array of addresses.
    Pointers,
}

impl Storage {
    /// The layout of `count` matrices of this shape.
    pub fn layout(self, rows: usize, columns: usize, count: usize) -> Layout {
        let dense = Layout::column_major(rows, columns, count);
        match self {
            Self::Column | Self::Pointers => dense,
            Self::Row => Layout::row_major(rows, columns, count),
            Self::Padded => Layout { ld: rows + 3, stride: (rows + 3) * columns + 5, ..dense },
        }
    }
}

/// Which layer of the library is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Interface {
    /// The functions with LAPACK's names, on views.
    InPlace,
    /// The methods of `Batch` and `Lu`, which allocate their results.
    Owning,
}

/// A problem, and the details of the call that plans do not depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Case {
    /// The routine, precision and shape.
    pub problem: Problem,
    /// The system that `getrs` solves.
    pub transpose: Transpose,
    /// The layout of every operand.
    pub storage: Storage,
    /// The layer that is called.
    pub interface: Interface,
    /// Whether the inverse also gives the determinants.
    pub logdet: bool,
}

/// The plain call: in place, column-major and not transposed.
impl From<Problem> for Case {
    fn from(problem: Problem) -> Self {
        let (transpose, storage, interface) = (Transpose::No, Storage::Column, Interface::InPlace);
        Self { problem, transpose, storage, interface, logdet: false }
    }
}

impl Case {
    /// The leading terms of LAPACK's count of real operations, for the whole batch.
    pub fn flops(&self) -> f64 {
        let Problem { routine, precision, m, n, rhs, batch } = self.problem;
        let (long, short) = (m.max(n) as f64, m.min(n) as f64);
        let (factor, substitute) = (short * short * (long - short / 3.0), 2.0 * short * short * rhs as f64);
        let per_matrix = match routine {
            Routine::Getrf => factor,
            Routine::Getrs => substitute,
            Routine::Gesv => factor + substitute,
            Routine::Getri => 2.0 * factor,
            Routine::Inverse => 3.0 * factor,
        };
        per_matrix * batch as f64 * if precision.is_complex() { 4.0 } else { 1.0 }
    }

    /// The name of the routine in results.
    pub fn op(&self) -> String {
        op_name(self.problem.routine)
    }
}

/// `op,prec,m,n,batch`, the text that filters match.
impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Problem { precision, m, n, batch, .. } = self.problem;
        write!(f, "{},{precision},{m},{n},{batch}", self.op())
    }
}

fn op_name(routine: Routine) -> String {
    format!("{routine}_batched")
}

/// The routine with this name, with or without `_batched`.
pub fn parse_routine(name: &str) -> Result<Routine, String> {
    let found = Routine::ALL.into_iter().find(|&routine| name == op_name(routine) || name == routine.to_string());
    found.ok_or_else(|| format!("the routines are {}", Routine::ALL.map(op_name).join(", ")))
}
