// Real and complex arithmetic under one set of names.
#pragma once
#include "ptx.cuh"

namespace magma {

// Without `Aligned` it is only aligned like its parts, as complex numbers are in Rust and C.
template <class R, bool Aligned> struct alignas(Aligned ? 2 * sizeof(R) : sizeof(R)) Complex {
  R re, im;
};

template <class T> struct Parts {
  using Real = T;
};
template <class R, bool Aligned> struct Parts<Complex<R, Aligned>> {
  using Real = R;
};
template <class T> using Real = typename Parts<T>::Real;
template <class T> constexpr bool is_complex = sizeof(T) != sizeof(Real<T>);
template <class T> constexpr bool is_double = sizeof(Real<T>) == 8;

template <class T> DEVICE T from_real(Real<T> x) {
  if constexpr (is_complex<T>) return {x, 0};
  else return x;
}

template <class T> DEVICE Real<T> real_part(T x) {
  if constexpr (is_complex<T>) return x.re;
  else return x;
}

template <class T> DEVICE T not_a_number() {
  Real<T> x;
  set_words(x, 0x7ff80000, 0);
  if constexpr (is_complex<T>) return {x, x};
  else return x;
}

template <class T> DEVICE bool is_zero(T x) {
  if constexpr (is_complex<T>) return x.re == 0 && x.im == 0;
  else return x == 0;
}

template <class T> DEVICE T negate(T x) {
  if constexpr (is_complex<T>) return {-x.re, -x.im};
  else return -x;
}

template <bool Conjugate, class T> DEVICE T conjugate_if(T x) {
  if constexpr (Conjugate && is_complex<T>) x.im = -x.im;
  return x;
}

template <class T> DEVICE T add(T a, T b) {
  if constexpr (is_complex<T>) return {a.re + b.re, a.im + b.im};
  else return a + b;
}

template <class T> DEVICE T scale(T x, Real<T> by) {
  if constexpr (is_complex<T>) return {x.re * by, x.im * by};
  else return x * by;
}

template <class T> DEVICE T multiply(T a, T b) {
  if constexpr (is_complex<T>) return {fma(a.re, b.re, -(a.im * b.im)), fma(a.re, b.im, a.im * b.re)};
  else return a * b;
}

// c - a b
template <class T> DEVICE T subtract_product(T c, T a, T b) {
  if constexpr (is_complex<T>)
    return {fma(a.im, b.im, fma(-a.re, b.re, c.re)), fma(-a.im, b.re, fma(-a.re, b.im, c.im))};
  else return fma(-a, b, c);
}

// sum + |x|²
template <class T> DEVICE Real<T> add_square(Real<T> sum, T x) {
  if constexpr (is_complex<T>) return fma(x.im, x.im, fma(x.re, x.re, sum));
  else return fma(x, x, sum);
}

template <class T> DEVICE void subtract_product_if(bool condition, T& c, T a, T b) {
  if (condition) c = subtract_product(c, a, b);
}

// Both values are evaluated. A choice between array elements could otherwise become a choice between their addresses,
// which would move the array out of registers.
template <class T> DEVICE T choose(bool first, T a, T b) {
  if constexpr (is_complex<T>) return {first ? a.re : b.re, first ? a.im : b.im};
  else return first ? a : b;
}

template <class T> DEVICE T conjugate_when(bool conjugate, T x) { return choose(conjugate, conjugate_if<true>(x), x); }

// The value of `lane`, within this thread's group of `Lanes` lanes.
template <int Lanes> DEVICE int shuffle(int x, int lane) { return Lanes == 1 ? x : shuffle_word<Lanes>(x, lane); }
template <int Lanes, class T> DEVICE T shuffle(T x, int lane) {
  if constexpr (Lanes == 1) return x;
  else if constexpr (is_complex<T>) return {shuffle<Lanes>(x.re, lane), shuffle<Lanes>(x.im, lane)};
  else {
    const unsigned high = shuffle_word<Lanes>(high_word(x), lane);
    set_words(x, high, is_double<T> ? shuffle_word<Lanes>(low_word(x), lane) : 0);
    return x;
  }
}

// The value of the lane whose number differs from this one's in the bits of `mask`.
template <class T> DEVICE T shuffle_xor(T x, int mask) {
  if constexpr (is_complex<T>) return {shuffle_xor(x.re, mask), shuffle_xor(x.im, mask)};
  else {
    const unsigned high = shuffle_word_xor(high_word(x), mask);
    set_words(x, high, is_double<T> ? shuffle_word_xor(low_word(x), mask) : 0);
    return x;
  }
}

// The sum over this thread's group of `Lanes` lanes, with the same bits in each.
template <int Lanes, class T> DEVICE T group_sum(T x) {
  UNROLL for (int mask = Lanes / 2; mask > 0; mask /= 2) x = add(x, shuffle_xor(x, mask));
  return x;
}

// Transposes each `Lanes` entries of `x` among a team of as many neighbours: entry i of lane j becomes entry j of lane
// i. A team that needs a row for each lane can so read along one row at a time.
template <int Lanes, class T, int N> DEVICE void transpose_in_team(T (&x)[N]) {
  UNROLL for (int mask = Lanes / 2; mask > 0; mask /= 2) UNROLL for (int j = 0; j < N; j++) {
    if (j & mask) continue;
    const bool is_second = thread_index() & mask;
    const T received = shuffle_xor(choose(is_second, x[j], x[j + mask]), mask);
    x[j] = choose(is_second, received, x[j]), x[j + mask] = choose(is_second, x[j + mask], received);
  }
}

// The largest value in this thread's group of `Lanes` lanes.
template <int Lanes> DEVICE unsigned group_max(unsigned x) {
  if constexpr (Lanes == 32) return warp_max(x);
  else UNROLL for (int mask = Lanes / 2; mask > 0; mask /= 2) x = max(x, shuffle_word_xor(x, mask));
  return x;
}

// What pivots are compared by: |re| + |im|, or a real number as it is, whose sign the caller drops.
template <class T> DEVICE Real<T> signed_size(T x) {
  if constexpr (is_complex<T>) return fabs(x.re) + fabs(x.im);
  else return x;
}

// The power of two that brings a size into [1/2, 1), or as near as a normal number can.
template <class T> struct Normaliser {
  static constexpr int shift = is_double<T> ? 20 : 23, bias = is_double<T> ? 1023 : 127;
  int field;  // the exponent field of the power, in place

  DEVICE static Normaliser from_word(unsigned high) {
    return {max(((2 * bias - 1) << shift) - int(high & (2 * bias + 1) << shift), 1 << shift)};
  }
  DEVICE static Normaliser of(T x) { return from_word(high_word(signed_size(x))); }
  DEVICE int exponent() const { return (field >> shift) - bias; }
  DEVICE Normaliser inverse() const { return {((2 * bias) << shift) - field}; }
  DEVICE Real<T> power() const {
    Real<T> x;
    set_words(x, field, 0);
    return x;
  }
};

// 1 / x for x far from both ends of the range, or 0, or infinite. Newton's method makes it as good as a division.
template <class R> DEVICE R reciprocal(R x) {
  const R estimate = approximate_reciprocal(x), error = fma(-x, estimate, R(1));
  R r = fma(estimate, is_double<R> ? fma(error, error, error) : error, estimate);
  if constexpr (is_double<R>) r = fma(r, fma(-x, r, R(1)), r);
  return error == error ? r : estimate;
}

// Divides by multiplying, without a branch. Divisor and dividend are first scaled by the same power of two, which is
// exact, so a subnormal or huge divisor needs no special path and a complex one cannot overflow when it is squared.
template <class T> struct Divisor {
  T inverse;
  Real<T> power;

  DEVICE static Divisor of(T x) { return with_floor(x, -Real<T>(0)); }
  // For a pivot, below which a zero has only zeros. They stay zeros, as in LAPACK.
  DEVICE static Divisor of_pivot(T x) { return with_floor(x, is_double<T> ? 0x1p-400 : 0x1p-100); }
  DEVICE T divide(T x) const { return multiply(scale(x, power), inverse); }

  // `floor` is lost in the rounding of any scaled divisor but zero.
  DEVICE static Divisor with_floor(T x, Real<T> floor) {
    const Real<T> power = Normaliser<T>::of(x).power();
    if constexpr (is_complex<T>) {
      x = scale(x, power);
      return {scale(conjugate_if<true>(x), reciprocal(fma(x.re, x.re, fma(x.im, x.im, floor)))), power};
    } else {
      return {reciprocal(fma(x, power, floor)), power};
    }
  }
};

// `N` neighbours that move in one instruction where the hardware has one that wide.
template <class T, int N> struct alignas(N * sizeof(T) < 16 ? N * sizeof(T) : 16) Vector {
  static constexpr int size = N;
  T at[N];

  DEVICE static Vector& in(T* memory) { return *reinterpret_cast<Vector*>(memory); }
  DEVICE static const Vector& in(const T* memory) { return *reinterpret_cast<const Vector*>(memory); }
};
template <class T> using Pair = Vector<T, 2>;
template <class T> using Pack = Vector<T, 16 / sizeof(T)>;

// `copy_async` and `store` for a value of any size, in pieces as large as its alignment. `given` is in bytes,
// up to its size.
template <class V> DEVICE void fetch_value(V* shared, const V* global, int given = sizeof(V)) {
  constexpr int piece = alignof(V);
  UNROLL for (int at = 0; at < int(sizeof(V)); at += piece) {
    copy_async<piece>(reinterpret_cast<char*>(shared) + at, reinterpret_cast<const char*>(global) + at,
                      piece == sizeof(V) ? given : min(max(given - at, 0), piece));
  }
}
template <Use U, class V> DEVICE void store_value(V* global, V value) {
  if constexpr (sizeof(V) == alignof(V)) store<U>(global, value);
  else *global = value;
}
template <class V> DEVICE void store_value_if(bool wanted, V* global, V value) {
  if constexpr (sizeof(V) == alignof(V)) store_if(wanted, global, value);
  else if (wanted) *global = value;
}

// Copies `N` entries between registers and 16-byte aligned memory, from the pack that holds entry `first` on.
template <class T, int N> DEVICE void read_packs(T (&to)[N], const T* from, int first = 0) {
  UNROLL for (int c = 0; c < N; c += Pack<T>::size) {
    if (c + Pack<T>::size <= first) continue;
    const Pack<T> pack = Pack<T>::in(from + c);
    UNROLL for (int i = 0; i < pack.size; i++) to[c + i] = pack.at[i];
  }
}
template <class T, int N> DEVICE void write_packs(T* to, const T (&from)[N], int first = 0) {
  UNROLL for (int c = 0; c < N; c += Pack<T>::size) {
    if (c + Pack<T>::size <= first) continue;
    Pack<T> pack;
    UNROLL for (int i = 0; i < pack.size; i++) pack.at[i] = from[c + i];
    Pack<T>::in(to + c) = pack;
  }
}

}  // namespace magma
