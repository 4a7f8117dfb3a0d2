//! The entries of a matrix that an operation writes.

/// All of a matrix, or one triangle with the diagonal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    /// Every entry.
    All,
    /// Those on and below the diagonal.
    Lower,
    /// Those on and above the diagonal.
    Upper,
    /// [`Lower`](Self::Lower), with the diagonal taken and left as real.
    HermitianLower,
    /// [`Upper`](Self::Upper), with the diagonal taken and left as real.
    HermitianUpper,
}

impl Part {
    /// The same entries, in the transpose.
    pub fn transpose(self) -> Self {
        match self {
            Self::All => Self::All,
            Self::Lower => Self::Upper,
            Self::Upper => Self::Lower,
            Self::HermitianLower => Self::HermitianUpper,
            Self::HermitianUpper => Self::HermitianLower,
        }
    }

    /// Whether the diagonal is real.
    pub fn is_hermitian(self) -> bool {
        matches!(self, Self::HermitianLower | Self::HermitianUpper)
    }
}
