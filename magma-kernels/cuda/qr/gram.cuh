// Eight Householder steps from one exchange. The reflectors follow from the Gram matrix of their columns and from the
// eight rows on the diagonal: R is the Gram matrix's Cholesky factor, and V the L of an LU of the columns less R.
//
// That multiplies rounding errors by the inverse of the least eigenvalue of the Gram matrix scaled to a unit diagonal.
// The steps are accepted only if its determinant is at least 1/2, which keeps that factor under 2e. Columns that are
// more alike, near the ends of the range, or finished already are left to `QrWindow`.
#pragma once
#include "args.cuh"
#include "qr/householder.cuh"

namespace magma {

// In shared memory.
template <class T> struct alignas(16) GramWindow {
  using R = Real<T>;
  T factors[8][8];  // the rows on the diagonal, as `geqrf` leaves them
  T w[8][8];        // step j subtracts its reflector times row j
  T s[8], taus[8];  // those of `Householder`
  R inverses[8];    // of R's diagonal

  // By one warp, which learns whether the steps are accepted. The negated Gram matrix and the rows are column-major.
  DEVICE bool factor(const T* minus_gram, const T* rows) {
    const int i = lane_index() / 4, left = lane_index() % 4 * 2;
    T gram[2], a[2];
    UNROLL for (int e = 0; e < 2; e++) gram[e] = negate(minus_gram[8 * (left + e) + i]), a[e] = rows[8 * (left + e) + i];
    // Results wait in registers, since a store under a condition would keep the steps from overlapping.
    T own_factors[2] = {}, own_w[2] = {};
    Householder<T> own_step = {};
    R own_inverse = 0;
    bool is_accepted = true;
    R determinant = 1;
    UNROLL for (int j = 0; j < 8; j++) {
      const R squares = shuffle<32>(real_part(gram[j % 2]), 4 * j + j / 2);
      const T alpha = shuffle<32>(a[j % 2], 4 * j + j / 2);
      const auto h = Householder<T>::of(alpha, squares, false);
      const R size = Root<R>::of_moderate(squares).inverse, inverse = high_word(real_part(alpha)) >> 31 ? size : -size;
      const T r_of_row = scale(shuffle<4>(gram[j % 2], j / 2), inverse), v = multiply(shuffle<4>(a[j % 2], j / 2), h.s);
      UNROLL for (int e = 0; e < 2; e++) {
        const int c = left + e;
        const T r = scale(shuffle<32>(gram[e], 4 * j + left / 2), inverse);
        const T taken = add(shuffle<32>(a[e], 4 * j + left / 2), negate(r));
        gram[e] = subtract_product(gram[e], r_of_row, r), a[e] = subtract_product(a[e], v, taken);
        const T entry = choose(i > j, v, choose(c == j, h.beta, r));
        own_factors[e] = choose(min(i, c) == j, entry, own_factors[e]), own_w[e] = choose(i == j, taken, own_w[e]);
      }
      own_step.s = choose(i == j, h.s, own_step.s), own_step.tau = choose(i == j, h.tau, own_step.tau);
      own_inverse = i == j ? inverse : own_inverse;
      determinant *= squares * approximate_reciprocal(-real_part(minus_gram[9 * j]));
      // Only sums of the entries below the diagonal can tell that all of them are zero.
      const bool has_x = add_square(R(0), alpha) < squares * R(is_double<T> ? 1 - 0x1p-40 : 1 - 0x1p-16);
      is_accepted &= has_x & Householder<T>::is_moderate(squares);
    }
    UNROLL for (int e = 0; e < 2; e++) factors[i][left + e] = own_factors[e], w[i][left + e] = own_w[e];
    if (left == 0) s[i] = own_step.s, taus[i] = own_step.tau, inverses[i] = own_inverse;
    return is_accepted && determinant >= R(0.5);
  }

  // Whether the steps keep the range for another column, given its `product` with one of squared norm `squares`.
  DEVICE static bool takes(T product, R squares) {
    const R most = R(is_double<T> ? 0x1p600 : 0x1p80) * (squares < 1 ? squares : 1);
    return fabs(signed_size(product)) <= most && Householder<T>::is_sound(product, squares);
  }

  // Turns a row below the eight into its entries of V.
  DEVICE void finish_row(T (&row)[8]) const {
    UNROLL for (int j = 0; j < 8; j++) {
      row[j] = multiply(row[j], s[j]);
      UNROLL for (int c = j + 1; c < 8; c++) row[c] = subtract_product(row[c], row[j], w[j][c]);
    }
  }

  // Turns another column's negated `products` into its entries of R, and its eight `entries` into the multiples of the
  // reflectors that the rest of it loses.
  DEVICE void finish_column(T (&products)[8], T (&entries)[8]) const {
    UNROLL for (int j = 0; j < 8; j++) {
      const T minus_r = scale(products[j], inverses[j]);
      products[j] = negate(minus_r), entries[j] = add(entries[j], minus_r);
      UNROLL for (int i = j + 1; i < 8; i++) {
        products[i] = subtract_product(products[i], conjugate_if<true>(factors[j][i]), minus_r);
        entries[i] = subtract_product(entries[i], factors[i][j], entries[j]);
      }
    }
  }
};

}  // namespace magma
