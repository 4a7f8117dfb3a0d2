//! Scalar arithmetic that holds over the whole exponent range.

use num_traits::{Float, One, Zero};

use crate::Scalar;

pub fn nan<T: Scalar>() -> T {
    map_parts(T::zero(), |_| Float::nan())
}

/// Whether 1 / `x` can be formed, real or complex, without overflow or a loss of digits.
#[inline]
pub fn has_reciprocal<T: Scalar>(x: T) -> bool {
    x.l1_norm() >= smallest::<T>() && is_bounded(x)
}

/// Whether `x` is finite and well short of overflow.
#[inline]
pub fn is_bounded<T: Scalar>(x: T) -> bool {
    x.l1_norm() <= T::Real::one() / smallest::<T>()
}

/// `x / divisor`, without the overflow and underflow of re² + im² in num-complex's division.
#[inline]
pub fn divide<T: Scalar>(x: T, divisor: T) -> T {
    if !T::PRECISION.is_complex() {
        return x / divisor;
    }
    let scale = largest_part(divisor);
    unscale(x, scale) / unscale(divisor, scale)
}

/// `x * factor`. A factor of 1 keeps the bits, and a real one never mixes an infinity or a NaN into the other part.
#[inline]
pub fn scale<T: Scalar>(x: T, factor: T) -> T {
    if factor == T::one() {
        x
    } else if factor.im().is_zero() {
        map_parts(x, |part| part * factor.re())
    } else {
        x * factor
    }
}

/// `x / |x|` and ln |x|, for a nonzero `x` whose modulus need not be representable.
pub fn sign_and_logarithm<T: Scalar>(x: T) -> (T, T::Real) {
    if !T::PRECISION.is_complex() {
        return (map_parts(x, Float::signum), Float::ln(x.abs()));
    }
    let scale = largest_part(x);
    let scaled = unscale(x, scale);
    let modulus = scaled.abs();
    (unscale(scaled, modulus), Float::ln(scale) + Float::ln(modulus))
}

/// The smallest normal number, with a margin for the sum of a complex number's parts.
#[inline]
fn smallest<T: Scalar>() -> T::Real {
    let two = T::Real::one() + T::Real::one();
    T::Real::min_positive_value() * two * two
}

#[inline]
fn largest_part<T: Scalar>(x: T) -> T::Real {
    Float::max(Float::abs(x.re()), Float::abs(x.im()))
}

#[inline]
fn unscale<T: Scalar>(x: T, scale: T::Real) -> T {
    map_parts(x, |part| part / scale)
}

#[inline]
fn map_parts<T: Scalar>(x: T, map: impl Fn(T::Real) -> T::Real) -> T {
    let mut value = [x];
    bytemuck::cast_slice_mut(&mut value).iter_mut().for_each(|part| *part = map(*part));
    value[0]
}
