//! The four precisions.

use std::{fmt, str::FromStr};

use num_complex::ComplexFloat;
use num_traits::{ToPrimitive, Zero};
use serde::{Deserialize, Serialize};

use crate::Error;

/// LAPACK's `c`: single-precision complex.
#[allow(non_camel_case_types)]
pub type c32 = num_complex::Complex32;
/// LAPACK's `z`: double-precision complex.
#[allow(non_camel_case_types)]
pub type c64 = num_complex::Complex64;

/// A [`Scalar`] type as a value, named by LAPACK's letter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// `f32`
    S,
    /// `f64`
    D,
    /// [`c32`]
    C,
    /// [`c64`]
    Z,
}

impl Precision {
    /// All four, in LAPACK's order.
    pub const ALL: [Self; 4] = [Self::S, Self::D, Self::C, Self::Z];

    /// Whether it is `c` or `z`.
    pub const fn is_complex(self) -> bool {
        matches!(self, Self::C | Self::Z)
    }

    /// Whether it is `d` or `z`.
    pub const fn is_double(self) -> bool {
        matches!(self, Self::D | Self::Z)
    }

    /// The precision of its real and imaginary parts.
    pub const fn real(self) -> Self {
        if self.is_double() { Self::D } else { Self::S }
    }

    /// Bytes per element.
    pub const fn size(self) -> usize {
        self.element().size()
    }

    /// The kernels' name for it, in memory that is aligned to whole elements.
    pub(crate) const fn element(self) -> magma_kernels::Element {
        magma_kernels::Element { double: self.is_double(), complex: self.is_complex(), aligned: true }
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["s", "d", "c", "z"][*self as usize])
    }
}

impl FromStr for Precision {
    type Err = Error;

    fn from_str(letter: &str) -> Result<Self, Error> {
        let found = Self::ALL.into_iter().find(|precision| precision.to_string() == letter);
        found.ok_or_else(|| Error::Argument(format!("the precision is `{letter}`, but it must be s, d, c or z")))
    }
}

/// A matrix element: `f32`, `f64`, [`c32`] or [`c64`].
pub trait Scalar:
    ComplexFloat<Real: bytemuck::Pod + fmt::Debug + Send + Sync> + bytemuck::Pod + fmt::Debug + Send + Sync + sealed::Sealed
{
    /// This type as a value.
    const PRECISION: Precision;
}

/// `x` in the type that holds every scalar exactly.
#[inline]
pub(crate) fn widen<T: Scalar>(x: T) -> c64 {
    let [re, im] = [x.re(), x.im()].map(|part| part.to_f64().unwrap_or(f64::NAN));
    c64::new(re, im)
}

/// `z` rounded to `T`. A real `T` drops the imaginary part.
#[cfg(feature = "host")]
#[inline]
pub(crate) fn narrow<T: Scalar>(z: c64) -> T {
    from_parts([z.re, z.im].map(|part| num_traits::cast(part).unwrap_or_else(num_traits::Float::nan)))
}

#[inline]
pub(crate) fn from_real<T: Scalar>(x: T::Real) -> T {
    from_parts([x, Zero::zero()])
}

#[inline]
fn from_parts<T: Scalar>(parts: [T::Real; 2]) -> T {
    bytemuck::cast_slice(&parts)[0]
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! scalars {
    ($($scalar:ty => $precision:ident),*) => {$(
        impl sealed::Sealed for $scalar {}
        impl Scalar for $scalar {
            const PRECISION: Precision = Precision::$precision;
        }
    )*};
}
scalars!(f32 => S, f64 => D, c32 => C, c64 => Z);
