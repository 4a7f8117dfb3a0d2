// LAPACK's `larfg`: the reflector I - tau v vᴴ whose adjoint takes a column (alpha, x) to (beta, 0), with v = (1, s x).
#pragma once
#include "root.cuh"

namespace magma {

template <class T> struct Householder {
  using R = Real<T>;
  T beta, tau, s;

  // Whether a squared norm is far enough from both ends of the range to have lost nothing.
  DEVICE static bool is_moderate(R squares) {
    return squares >= R(is_double<T> ? 0x1p-800 : 0x1p-80) && squares <= R(is_double<T> ? 0x1p800 : 0x1p80);
  }

  // Whether a product with a column of squared norm `squares` has lost nothing at either end of the range.
  DEVICE static bool is_sound(T product, R squares) {
    const R size = fabs(signed_size(product));
    return size <= R(is_double<T> ? 0x1p1020 : 0x1p124) &&
           (squares >= 1 || size >= R(is_double<T> ? 0x1p-980 : 0x1p-90));
  }

  // Orders entries by size, closely enough to scale by, and is 0 only for zero.
  DEVICE static unsigned size_key(T x) { return (high_word(signed_size(x)) & 0x7fffffff) | !is_zero(x); }

  // `squares` is |alpha|² + |x|². A real column that is already finished gets the identity.
  DEVICE static Householder of(T alpha, R squares, bool x_is_zero) {
    const auto norm = Root<R>::of_moderate(squares);
    const bool is_negative = high_word(real_part(alpha)) >> 31;
    const R beta = is_negative ? norm.root : -norm.root;
    const T difference = add(alpha, from_real<T>(-beta));
    const T tau = scale(difference, is_negative ? -norm.inverse : norm.inverse);
    T s;
    bool is_identity = x_is_zero;
    if constexpr (is_complex<T>) {
      s = scale(conjugate_if<true>(difference), reciprocal(add_square(0, difference)));
      is_identity &= alpha.im == 0;
    } else {
      s = reciprocal(difference);
    }
    return {choose(is_identity, alpha, from_real<T>(beta)), choose(is_identity, T{}, tau), choose(is_identity, T{}, s)};
  }
};

}  // namespace magma
