// A square root with its reciprocal, from one estimate and without a branch.
#pragma once
#include "scalar.cuh"

namespace magma {

template <class R> struct Root {
  R root, inverse;

  // For a positive x that is finite and far from underflow. Newton's method makes both as good as IEEE's.
  DEVICE static Root of_moderate(R x) {
    R inverse = approximate_inverse_root(x), root = x * inverse, half = R(0.5) * inverse;
    if constexpr (is_double<R>) {
      const R error = fma(-root, half, 0.5);
      root = fma(root, error, root), half = fma(half, error, half), inverse = fma(inverse, error, inverse);
    }
    root = fma(fma(-root, root, x), half, root);
    return {root, fma(inverse, fma(-root, inverse, R(1)), inverse)};
  }

  // For any x. Where there is no finite positive root, `root` is x itself, as LAPACK leaves it on a diagonal.
  DEVICE static Root of(R x) {
    const bool is_tiny = x < R(is_double<R> ? 0x1p-900 : 0x1p-60);
    const R up = is_tiny ? R(0x1p48) : R(1), down = is_tiny ? R(0x1p-48) : R(1);
    const Root scaled = of_moderate(x * (is_tiny ? R(0x1p96) : R(1)));
    const bool exists = scaled.root == scaled.root;
    return {exists ? scaled.root * down : x, exists || !(x > 0) ? scaled.inverse * up : 0};
  }

  // The same as `of`, with the inverse within an ulp and in two thirds of the time, for a chain that waits for it.
  DEVICE static Root of_quickly(R x) {
    const R scaled = approximate_inverse_root(x * R(0x1p96)) * R(0x1p48), plain = approximate_inverse_root(x);
    const R estimate = x < R(is_double<R> ? 0x1p-900 : 0x1p-60) ? scaled : plain;
    const R error = fma(-(x * estimate), estimate, R(1));
    const R inverse = fma(estimate * error, is_double<R> ? fma(error, R(0.375), R(0.5)) : R(0.5), estimate);
    const R root = x * inverse;
    const bool exists = error == error;
    return {exists ? fma(fma(-root, root, x), R(0.5) * inverse, root) : x, exists ? inverse : estimate};
  }
};

}  // namespace magma
