// y = alpha x + beta y in a part of a matrix: how every kernel of the BLAS ends.
#pragma once
#include "args.cuh"
#include "scalar.cuh"

namespace magma {

template <class T> struct Update {
  T alpha, beta;
  int side;
  bool hermitian;

  DEVICE explicit Update(const UpdateArgs& args)
      : alpha(scalar(args.alpha)), beta(scalar(args.beta)), side(args.side), hermitian(args.hermitian) {}

  DEVICE bool reads_x() const { return !is_zero(alpha); }
  DEVICE bool reads_y() const { return !is_zero(beta); }

  // Places are given as their row minus their column.
  DEVICE bool writes(int below) const { return side * below >= 0; }
  DEVICE bool writes_any(int least_below, int most_below) const { return writes(least_below) || writes(most_below); }
  DEVICE bool writes_all(int least_below, int most_below) const { return writes(least_below) && writes(most_below); }

  // `x` with a real diagonal, if the part has one.
  DEVICE T settle(T x, int below) const {
    if constexpr (is_complex<T>) x.im = hermitian && below == 0 ? 0 : x.im;
    return x;
  }

  // An operand that is not read has no effect, and a factor of 1 keeps every bit.
  DEVICE T combine(T x, T y, int below) const {
    const T from_x = times(alpha, settle(x, below)), from_y = times(beta, settle(y, below));
    return settle(!reads_y() ? choose(reads_x(), from_x, T{}) : !reads_x() ? from_y : add(from_x, from_y), below);
  }

  // For the negated sum that `subtract_product` leaves. `y` is 0 unless it is read.
  DEVICE T finish_product(T negated, T y, int below) const {
    return settle(subtract_product(times(beta, settle(y, below)), alpha, negated), below);
  }

 private:
  DEVICE static T scalar(const double (&parts)[2]) {
    if constexpr (is_complex<T>) return {Real<T>(parts[0]), Real<T>(parts[1])};
    else return T(parts[0]);
  }
  DEVICE static T times(T factor, T x) {
    return choose(is_zero(add(factor, from_real<T>(-1))), x, multiply(factor, x));
  }
};

// `N` neighbours in memory, which are aligned to their size. All of them move at once if they are `whole`, and
// otherwise those that are `wanted(i)` move one by one.
template <int N, class T, class Wanted> DEVICE void load_piece(T (&to)[N], const T* from, bool whole, Wanted wanted) {
  if (N > 1 && whole) {
    const Vector<T, N> vector = Vector<T, N>::in(from);
    UNROLL for (int i = 0; i < N; i++) to[i] = vector.at[i];
  } else {
    UNROLL for (int i = 0; i < N; i++) if (wanted(i)) to[i] = from[i];
  }
}
template <int N, class T, class Wanted> DEVICE void store_piece(T* to, const T (&from)[N], bool whole, Wanted wanted) {
  if (N > 1 && whole) {
    Vector<T, N> vector;
    UNROLL for (int i = 0; i < N; i++) vector.at[i] = from[i];
    Vector<T, N>::in(to) = vector;
  } else {
    UNROLL for (int i = 0; i < N; i++) if (wanted(i)) to[i] = from[i];
  }
}

}  // namespace magma
