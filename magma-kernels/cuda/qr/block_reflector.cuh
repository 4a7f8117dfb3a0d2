// Applies `Width` reflectors V to columns C whose rows are in the slices of a team: Y = Vᴴ C, summed over the team, a
// solve with the triangle of Vᴴ V and tau in place of LAPACK's T, and C -= V W.
#pragma once
#include "team/slice.cuh"

namespace magma {

template <class T, int Width, bool Cluster, bool Tensor> struct BlockReflector {
  static constexpr int N = Pack<T>::size;
  // Yᵀ for 16 columns, negated. A block has a warp for each band of as many, and any further warps share the rows.
  using Band = Accumulator<T, 2, Width, Tensor>;

  T* const products;  // of each column with the reflectors, negated
  Pack<T>* const inbox;
  T* bands;
  Slice<T> w;

  // For up to `columns` columns, and `with_rows` for as many entries that are passed along.
  DEVICE BlockReflector(const Team<Cluster>& team, SharedParts& parts, int columns, bool with_rows)
      : products(parts.take<T>((1 + with_rows) * columns * Width)),
        inbox(parts.take<Pack<T>>(team.inbox_packs(columns * Width / N, with_rows))) {}
  // After everything that is posted to.
  DEVICE void take_rest(SharedParts& parts, int columns) {
    bands = parts.take<T>(block_threads() / 32 * 16 * Width);
    w = Slice<T>::take(parts, Width, columns);
  }

  // Adds the rows from `begin` to `end` to the warp's band. `c(j)` is a slice from column j on, and `v(i, j)` an entry.
  template <class C, class V> DEVICE static void add(Band& band, int begin, int end, int columns, C c, V v) {
    const unsigned count = divide_up(columns, 16), shares = block_threads() / 32u / count, warp = warp_index();
    if (warp >= count * shares) return;
    // The lane's two rows of the band are neighbours in C, which makes them one load.
    const Slice<T> own = c(min(int(warp % count * 16 + lane_index() / 4 * 2), round_up(columns, 8) - 2));
    UNROLL_BY(Width * sizeof(T) <= 64 ? 4 : 2) for (int top = begin + warp / count * 8; top < end; top += 8 * shares) {
      Pair<T> left[2];
      T right[Width / 8][2];
      UNROLL for (int e = 0; e < 2; e++) {
        const int i = top + Fragment<T>::column() + e;
        const Pair<T> pair = Pair<T>::in(own.row(i));
        UNROLL for (int g = 0; g < 2; g++) left[g].at[e] = pair.at[g];
        UNROLL for (int b = 0; b < Width / 8; b++) right[b][e] = conjugate_if<true>(v(i, 8 * b + lane_index() / 4));
      }
      band.subtract_fragments(left, right);
    }
  }

  // Makes `products` from the bands of all warps of the team. If there is a `holder`, the first `Width` of its `rows`
  // follow them, likewise column by column.
  DEVICE void sum(Team<Cluster>& team, const Band& band, int columns, int holder = -1, Slice<T> rows = {}) {
    const unsigned count = divide_up(columns, 16), shares = block_threads() / 32u / count;
    T* const own = bands + (warp_index() * 16 + lane_index() / 4 * 2) * Width + Fragment<T>::column();
    UNROLL for (int g = 0; g < 2; g++) UNROLL for (int b = 0; b < Width / 8; b++) {
      Pair<T>::in(own + g * Width + 8 * b) = band.fragment(g, b);
    }
    sync_block();
    team.sum(
        &Pack<T>::in(products), columns * Width / N, inbox,
        [&](int i) { return team.sum_of_packs(&Pack<T>::in(bands) + i, shares, count * 16 * Width / N); }, holder,
        [&](unsigned i) {
          Pack<T> pack;
          UNROLL for (int e = 0; e < N; e++) pack.at[e] = rows.row(i * N % Width + e)[i * N / Width];
          return pack;
        });
  }

  // Makes `w` for `columns` columns of `products` from `first` on. Reflector j is applied after those before it, with
  // `tau(j)`, and `minus_gram(j, i)` is its negated product with reflector i.
  template <class Tau, class Gram> DEVICE void solve(int first, int columns, Tau tau, Gram minus_gram) const {
    ROLLED for (int c = thread_index(); c < columns; c += block_threads()) {
      T x[Width];
      read_packs(x, products + (first + c) * Width);
      UNROLL for (int i = 0; i < Width; i++) {
        w.row(i)[c] = x[i] = multiply(negate(tau(i)), x[i]);
        UNROLL for (int j = i + 1; j < Width; j++) x[j] = subtract_product(x[j], minus_gram(j, i), x[i]);
      }
    }
    sync_block();
  }

  // Leaves the first `skipped` rows as they are. `v(i, j)` is the pair from column j on.
  template <class V> DEVICE void update(Slice<T> c, int rows, int columns, V v, int skipped) const {
    c.template subtract<Width, Tensor>(rows, columns, v, w, [&](int i) { return i >= skipped; });
  }
};

// An entry of a reflector, given what is stored in its place.
template <class T> DEVICE T reflector_entry(T stored, int row, int column) {
  return choose(row > column, stored, from_real<T>(row == column));
}

}  // namespace magma
