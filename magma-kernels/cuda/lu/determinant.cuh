// A product of pivots as a mantissa and a power of two, which cannot overflow and needs just one logarithm.
#pragma once
#include "args.cuh"
#include "scalar.cuh"

namespace magma {

template <class T> struct Determinant {
  T mantissa = from_real<T>(1);
  int exponent = 0;

  DEVICE void multiply_by(T factor) {
    const auto normalised = [&](T x) {
      const auto normaliser = Normaliser<T>::of(x);
      exponent -= normaliser.exponent();
      return scale(x, normaliser.power());
    };
    mantissa = normalised(multiply(mantissa, normalised(factor)));
  }

  // Leaves the product over a group of lanes in each of them.
  template <int Lanes> DEVICE void combine() {
    UNROLL for (int mask = Lanes / 2; mask > 0; mask /= 2) {
      const T factor = shuffle<Lanes>(mantissa, lane_index() ^ mask);
      exponent += shuffle<Lanes>(exponent, lane_index() ^ mask);
      multiply_by(factor);
    }
  }

  // `signs` is optional. The logarithm is that of the product to the given `power`.
  DEVICE void store(const Matrices& signs, const Matrices& logarithms, long long k, bool singular,
                    int power = 1) const {
    const T x = choose(singular, T{}, mantissa);
    Real<T> size;
    T sign;
    if constexpr (is_complex<T>) {
      size = sqrt(fma(x.re, x.re, x.im * x.im));
      sign = singular ? x : T{x.re / size, x.im / size};
    } else {
      size = fabs(x);
      sign = x > 0 ? 1 : x < 0 ? -1 : x;
    }
    constexpr double ln_2 = 0.6931471805599453;
    if (signs.is_given()) *signs.start<T>(k) = sign;
    // Doubled, the mantissa of a power of two is 1, whose logarithm is exact.
    *logarithms.start<Real<T>>(k) = power * Real<T>(fma(double(exponent - 1), ln_2, double(log(2 * size))));
  }
};

}  // namespace magma
