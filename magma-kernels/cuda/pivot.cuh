// Finding a pivot, and following the rows that pivots have swapped.
#pragma once
#include "args.cuh"
#include "scalar.cuh"

namespace magma {

// A row's claim to be the pivot: the bits of |re| + |im|, which order like the numbers, with NaN on top.
struct Claim {
  unsigned high;  // the sign bit is set if the row may be chosen; all is 0 if not
  unsigned low;
  int position;

  template <class T> DEVICE static Claim of(T entry, int position, bool eligible) {
    const Real<T> size = signed_size(entry);
    return {eligible ? high_word(size) | 0x80000000 : 0, low_word(size), position};
  }
};

template <int R> struct Claims {
  Claim of[R];
};

// The largest claim of a group of lanes and, among equals, the one of least position, as r * Lanes + lane.
template <int Lanes, int R> OUTLINED int elect_exactly(Claims<R> claims, int lane) {
  bool leading[R];
  UNROLL for (int r = 0; r < R; r++) leading[r] = true;
  const auto keep_largest = [&](auto key_of) {
    unsigned best = 0;
    UNROLL for (int r = 0; r < R; r++) best = max(best, leading[r] ? key_of(r) : 0u);
    best = group_max<Lanes>(best);
    UNROLL for (int r = 0; r < R; r++) leading[r] &= key_of(r) == best;
    return best;
  };
  keep_largest([&](int r) { return claims.of[r].high; });
  keep_largest([&](int r) { return claims.of[r].low; });
  keep_largest([&](int r) { return ~unsigned(claims.of[r].position); });
  return keep_largest([&](int r) { return unsigned(r * Lanes + lane); });
}

// A claim's leading bits, with a number below `Ids` in place of the others. One reduction over keys finds the winner's
// number, unless another claim has the same leading bits.
template <int Ids> struct Key {
  static constexpr unsigned id_mask = power_of_two_above(Ids) - 1;

  DEVICE static unsigned of(unsigned high, int id) { return (high & ~id_mask) | id; }
  DEVICE static int id(unsigned key) { return key & id_mask; }
  DEVICE static bool lead_alike(unsigned a, unsigned b) { return (a ^ b) <= id_mask; }
};

// The largest key among a lane's claims.
template <int Lanes, int R> DEVICE unsigned best_key(const Claims<R>& claims) {
  unsigned best = 0;
  UNROLL for (int r = 0; r < R; r++) {
    best = max(best, Key<Lanes * R>::of(claims.of[r].high, r * Lanes + lane_index() % Lanes));
  }
  return best;
}

// Whether another of a lane's claims has the leading bits of the `best` key.
template <int Lanes, int R> DEVICE bool is_close(const Claims<R>& claims, unsigned best) {
  using K = Key<Lanes * R>;
  bool close = false;
  UNROLL for (int r = 0; r < R; r++) {
    close |= (K::of(claims.of[r].high, r * Lanes + lane_index() % Lanes) ^ best) - 1 < K::id_mask;
  }
  return close;
}

// `elect_exactly`, but quick unless it is too close to call.
template <int Lanes, int R> DEVICE int elect(const Claims<R>& claims) {
  if constexpr (Lanes * R == 1) return 0;
  const unsigned best = group_max<Lanes>(best_key<Lanes>(claims));
  const bool close = is_close<Lanes>(claims, best);
  if (__builtin_expect(Lanes == 1 ? close : warp_any(close), false)) {
    return elect_exactly<Lanes>(claims, lane_index() % Lanes);
  }
  return Key<Lanes * R>::id(best);
}

// The row that `step` swaps with, from 0, in a panel of `rows` rows at `first` on the diagonal. No value in memory can
// lead outside the panel.
DEVICE int read_pivot(const int* pivots, int step, int rows, int first = 0) {
  return min(max(pivots[step], first + step + 1) - first, rows) - 1;
}

// The row that ends up at `row` after `steps` swaps. Each thread undoes the swaps for its own row, so that all rows
// can then move at once. A swap never touches a row above its step, which leaves one comparison per swap.
DEVICE int source_row(const int* swaps, int steps, int row) {
  int source = row < steps ? swaps[row] : row;
  int step = min(row, steps);
  for (; step % 4 != 0; step--) source = source == swaps[step - 1] ? step - 1 : source;
  for (; step > 0; step -= 4) {
    const Pack<int> pack = Pack<int>::in(swaps + step - 4);
    UNROLL for (int i = 3; i >= 0; i--) source = source == pack.at[i] ? step - 4 + i : source;
  }
  return source;
}

}  // namespace magma
