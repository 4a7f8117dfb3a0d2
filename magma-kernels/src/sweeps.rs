//! What a substitution does. One kernel of each shape serves `getrs`, `getri` and `trsm` this way.

/// The diagonal of a triangle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Diagonal {
    /// Ones, whatever is stored there.
    Unit,
    /// The stored entries.
    Stored,
}

/// When the rows of the right-hand sides are swapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pivoting {
    /// Never.
    None,
    /// First, from the first pivot to the last.
    Before,
    /// Last, from the last pivot to the first.
    After,
}

/// A solve with the lower triangle of a matrix, then one with its upper triangle. A triangle that is not named has
/// no effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sweeps {
    /// The forward sweep, if there is one.
    pub lower: Option<Diagonal>,
    /// The backward sweep, if there is one.
    pub upper: Option<Diagonal>,
    /// The row swaps.
    pub pivoting: Pivoting,
    /// The right-hand side is the identity, and its memory is only written. Not with [`Pivoting::Before`].
    pub identity: bool,
    /// The backward sweep is with the adjoint of the lower triangle, and the upper one has no effect.
    pub adjoint: bool,
}

impl Sweeps {
    /// With the factors of an LU.
    pub const LU: Self =
        Self { upper: Some(Diagonal::Stored), pivoting: Pivoting::Before, ..Self::lower(Diagonal::Unit) };
    /// With the transposed factors of an LU.
    pub const LU_TRANSPOSED: Self =
        Self { upper: Some(Diagonal::Unit), pivoting: Pivoting::After, ..Self::lower(Diagonal::Stored) };
    /// With the lower factor of a Cholesky factorization.
    pub const CHOLESKY: Self = Self { upper: Some(Diagonal::Stored), adjoint: true, ..Self::lower(Diagonal::Stored) };

    /// The forward sweep alone.
    pub const fn lower(diagonal: Diagonal) -> Self {
        Self { lower: Some(diagonal), upper: None, pivoting: Pivoting::None, identity: false, adjoint: false }
    }

    /// The backward sweep alone.
    pub const fn upper(diagonal: Diagonal) -> Self {
        Self { lower: None, upper: Some(diagonal), pivoting: Pivoting::None, identity: false, adjoint: false }
    }

    /// The `Sweeps` of `cuda/solve/sweeps.cuh`.
    pub(crate) fn cpp(self, conjugate: bool) -> String {
        let name = |diagonal: Option<Diagonal>| diagonal.map_or("NoSweep".into(), |diagonal| format!("{diagonal:?}"));
        let Self { lower, upper, pivoting, identity, adjoint } = self;
        let (lower, upper) = (name(lower), name(upper));
        let adjoint = if adjoint { ", true" } else { "" };
        format!(
            "Sweeps<Diagonal::{lower}, Diagonal::{upper}, Pivoting::{pivoting:?}, {identity}, {conjugate}{adjoint}>"
        )
    }
}
