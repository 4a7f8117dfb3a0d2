//! The arguments of a call that are not matrices.

use std::fmt;

use magma_core::{Diagonal, Side, Transpose, Uplo, c64};

pub const TRANSPOSES: [Transpose; 3] = [Transpose::No, Transpose::Yes, Transpose::Conjugate];
pub const UPLOS: [Uplo; 2] = [Uplo::Lower, Uplo::Upper];
pub const SIDES: [Side; 2] = [Side::Left, Side::Right];
pub const DIAGONALS: [Diagonal; 2] = [Diagonal::Stored, Diagonal::Unit];

/// Each routine reads those that it has.
#[derive(Clone, Copy, Debug)]
pub struct Flags {
    pub transpose: Transpose,
    /// Of the second factor of a product.
    pub transpose_right: Transpose,
    pub uplo: Uplo,
    pub side: Side,
    pub diagonal: Diagonal,
    /// Also `laset`'s value off the diagonal. A real routine takes the real part.
    pub alpha: c64,
    /// Also `laset`'s value on the diagonal.
    pub beta: c64,
    /// `lacpy` and `laset` keep to `uplo`.
    pub triangle: bool,
    /// `syrk`, and not `herk`.
    pub symmetric: bool,
    /// `laswp` goes from the last pivot to the first.
    pub reverse: bool,
    /// The columns that `ungqr` makes beyond its reflectors.
    pub spare: usize,
}

impl Flags {
    pub const PLAIN: Self = Self {
        transpose: Transpose::No,
        transpose_right: Transpose::No,
        uplo: Uplo::Lower,
        side: Side::Left,
        diagonal: Diagonal::Stored,
        alpha: c64::new(0.75, -1.5),
        beta: c64::new(-1.25, 0.5),
        triangle: false,
        symmetric: false,
        reverse: false,
        spare: 0,
    };

    fn words(self) -> [String; 11] {
        let switch = |is_on, name: &str| if is_on { name.into() } else { String::new() };
        [
            format!("transpose {:?}", self.transpose),
            format!("transpose b {:?}", self.transpose_right),
            format!("{:?}", self.uplo),
            format!("{:?}", self.side),
            format!("{:?}", self.diagonal),
            format!("alpha {}", self.alpha),
            format!("beta {}", self.beta),
            switch(self.triangle, "triangle"),
            switch(self.symmetric, "symmetric"),
            switch(self.reverse, "reverse"),
            format!("spare {}", self.spare),
        ]
    }
}

/// Those that are not plain, each after a space.
impl fmt::Display for Flags {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs = self.words().into_iter().zip(Self::PLAIN.words());
        pairs.filter(|(word, plain)| word != plain).try_for_each(|(word, _)| write!(f, " {word}"))
    }
}
