//! The BLAS's character arguments, and the views that they stand for.

use crate::{backend::Part, matrix::View};

/// The form op(A) in which a matrix takes part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Transpose {
    /// A
    No,
    /// Aᵀ
    Yes,
    /// Aᴴ, which for a real matrix is Aᵀ.
    Conjugate,
}

impl Transpose {
    /// op(A).
    pub(crate) fn of(self, a: View) -> View {
        match self {
            Self::No => a,
            Self::Yes => a.transpose(),
            Self::Conjugate => a.adjoint(),
        }
    }
}

/// A triangle of a matrix, with its diagonal. It names the same entries (i, j) in either [`Order`](crate::Order).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Uplo {
    /// i ≥ j
    Lower,
    /// i ≤ j
    Upper,
}

impl Uplo {
    /// The view of `a` in which this triangle is the lower one.
    pub(crate) fn as_lower(self, a: View) -> View {
        match self {
            Self::Lower => a,
            Self::Upper => a.transpose(),
        }
    }

    pub(crate) fn part(self) -> Part {
        match self {
            Self::Lower => Part::Lower,
            Self::Upper => Part::Upper,
        }
    }
}

/// Where a matrix A stands beside the matrix B that a call overwrites.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// A B
    Left,
    /// B A
    Right,
}

impl Side {
    /// The view of `b` that has A on its left: B A = (Aᵀ Bᵀ)ᵀ.
    pub(crate) fn as_left(self, b: View) -> View {
        match self {
            Self::Left => b,
            Self::Right => b.transpose(),
        }
    }

    /// What the side of B that meets A is counted in.
    pub(crate) fn lines(self) -> &'static str {
        match self {
            Self::Left => "rows",
            Self::Right => "columns",
        }
    }
}
