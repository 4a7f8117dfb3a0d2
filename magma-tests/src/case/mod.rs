//! What one row of the tester measures.

mod detail;
mod work;

use std::fmt;

use clap::ValueEnum;
pub use detail::{Detail, Word};
use magma_core::{
    Diagonal, Layout, Side, Transpose, Uplo,
    plan::{Problem, Routine},
};
pub use work::Operands;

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
    /// The methods of `Batch` and its factorizations, which allocate their results.
    Owning,
    /// The functions on matrices in host memory, which take them through the device.
    Host,
    /// The same, in pinned memory.
    Pinned,
    /// The functions on a matrix that is dealt to the lanes.
    Distributed,
}

/// What the matrices A are like.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum MatrixKind {
    /// Entries uniform in (-1, 1), with 2 n on the diagonal for Cholesky.
    Random,
    /// Singular values that fall to 10 ε times the largest, or to 1000 ε for Cholesky.
    IllConditioned,
    /// Random, with each row and column scaled by a power of two from √ε to its reciprocal.
    BadlyScaled,
}

/// A problem, and the details of the call that plans do not depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Case {
    /// The routine, precision and shape.
    pub problem: Problem,
    /// What is done to A, or to Q.
    pub transpose: Transpose,
    /// What `gemm` does to B.
    pub transpose_b: Transpose,
    /// The triangle, for a call that is given one.
    pub uplo: Option<Uplo>,
    /// Where A or Q stands.
    pub side: Side,
    /// The diagonal of `trsm`'s triangle.
    pub diagonal: Diagonal,
    /// The layout of every operand.
    pub storage: Storage,
    /// The layer that is called.
    pub interface: Interface,
    /// Whether the determinants are computed too.
    pub logdet: bool,
    /// Whether `geqrf` is followed by forming Q beside the factors.
    pub with_q: bool,
    /// Whether the matrices have every order from 1 to the problem's.
    pub mixed: bool,
    /// What A is like, unless it comes from a file.
    pub kind: MatrixKind,
}

/// The plain call: in place, column-major, lower, from the left and not transposed.
impl From<Problem> for Case {
    fn from(problem: Problem) -> Self {
        let whole = matches!(problem.routine, Routine::Lacpy | Routine::Laset);
        Self {
            problem,
            transpose: Transpose::No,
            transpose_b: Transpose::No,
            uplo: (Detail::Uplo.applies_to(problem.routine) && !whole).then_some(Uplo::Lower),
            side: Side::Left,
            diagonal: Diagonal::Stored,
            storage: Storage::Column,
            interface: Interface::InPlace,
            logdet: false,
            with_q: false,
            mixed: false,
            kind: MatrixKind::Random,
        }
    }
}

impl Case {
    /// The name of the routine in results: with `_batched`, unless there is one matrix.
    pub fn op(&self) -> String {
        let Problem { routine, batch, .. } = self.problem;
        if batch == 1 { routine.to_string() } else { op_name(routine) }
    }

    /// The triangle of a routine that must have one.
    pub fn triangle(&self) -> Uplo {
        self.uplo.unwrap_or(Uplo::Lower)
    }

    /// The factorization that the routine starts from, which is made before the timing.
    pub fn preparation(&self) -> Option<Routine> {
        use Routine::*;
        match self.problem.routine {
            Getrs | Getri | Laswp => Some(Getrf),
            Potrs | Potri => Some(Potrf),
            Ungqr | Unmqr => Some(Geqrf),
            _ => None,
        }
    }

    /// The problem of the [`preparation`](Self::preparation).
    pub fn preparation_problem(&self) -> Option<Problem> {
        self.preparation().map(|routine| Problem { routine, rhs: 0, ..self.problem })
    }

    /// The factorization that the routine makes itself.
    pub fn factorization(&self) -> Option<Routine> {
        use Routine::*;
        match self.problem.routine {
            Getrf | Gesv | Inverse => Some(Getrf),
            Potrf | Posv => Some(Potrf),
            Geqrf | Gels => Some(Geqrf),
            _ => None,
        }
    }

    /// The factorization that the routine makes or solves with. The BLAS have none.
    pub fn family(&self) -> Option<Routine> {
        self.factorization().or(self.preparation()).filter(|_| Detail::Kind.applies_to(self.problem.routine))
    }

    /// How the call differs from the plain one, with a space before each word.
    pub fn variant(&self) -> String {
        let plain = Self::from(self.problem);
        let words = [
            self.mixed.then(|| "mixed".into()),
            (self.storage != plain.storage).then(|| value_name(&self.storage)),
            (self.interface != plain.interface).then(|| value_name(&self.interface)),
            self.uplo.filter(|_| self.uplo != plain.uplo).map(|uplo| uplo.word().into()),
            (self.side != plain.side).then(|| self.side.word().into()),
            (self.diagonal != plain.diagonal).then(|| self.diagonal.word().into()),
            (self.transpose != plain.transpose).then(|| format!("transpose={}", self.transpose.word())),
            (self.transpose_b != plain.transpose_b).then(|| format!("transpose-b={}", self.transpose_b.word())),
            self.logdet.then(|| "logdet".into()),
            self.with_q.then(|| "with-q".into()),
            (self.kind != plain.kind).then(|| value_name(&self.kind)),
        ];
        words.into_iter().flatten().map(|word| format!(" {word}")).collect()
    }
}

/// `op,prec,m,n,batch`, then `rhs` if it is over 1, and the variant: the text that filters match.
impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Problem { precision, m, n, rhs, batch, .. } = self.problem;
        let rhs = if rhs > 1 { format!(" rhs={rhs}") } else { String::new() };
        write!(f, "{},{precision},{m},{n},{batch}{rhs}{}", self.op(), self.variant())
    }
}

/// As on the command line.
pub fn value_name(value: &impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
}

fn op_name(routine: Routine) -> String {
    format!("{routine}_batched")
}

/// The routine with this name, with or without `_batched`.
pub fn parse_routine(name: &str) -> Result<Routine, String> {
    let found = Routine::ALL.into_iter().find(|&routine| name == op_name(routine) || name == routine.to_string());
    found.ok_or_else(|| format!("the routines are {}", Routine::ALL.map(op_name).join(", ")))
}
