// Forward substitution on a strip, eight rows at a step. It is the left-looking update of LU and, mirrored or not,
// either half of a solve.
#pragma once
#include "block/accumulator.cuh"
#include "block/strip.cuh"
#include "block/team.cuh"
#include "solve/sweeps.cuh"

namespace magma {

// Solves eight unknowns in registers. `lower(i)` points to row i of the triangle, in shared memory.
template <Diagonal D, class T, class Lower> DEVICE void solve_eight(T (&x)[8], Lower lower, const Divisor<T>* divisors = nullptr) {
  UNROLL for (int i = 0; i < 8; i++) {
    UNROLL for (int j = 0; j < i; j += Pack<T>::size) {
      const Pack<T> pack = Pack<T>::in(lower(i) + j);
      UNROLL for (int e = 0; e < pack.size; e++) if (j + e < i) x[i] = subtract_product(x[i], pack.at[e], x[j + e]);
    }
    if constexpr (D == Diagonal::Stored) x[i] = divisors[i].divide(x[i]);
  }
}

// Where the warp that owns a step spreads out the triangle's 8 x 8 block on the diagonal.
template <class T> struct alignas(16) DiagonalBlock {
  static constexpr int bytes = 80 * sizeof(T);
  T lower[8][8];
  Divisor<T> divisors[8];

  // Past the matrix, the diagonal is padded with ones.
  template <Diagonal D> DEVICE void spread(Pair<T> fragment, bool has_row) {
    static_assert(sizeof(DiagonalBlock) <= bytes);
    const int row = Fragment<T>::row(), column = Fragment<T>::column();
    Pair<T>::in(&lower[row][column]) = fragment;
    if constexpr (D == Diagonal::Stored) {
      const Divisor<T> divisor(choose(has_row, choose(row % 2 == 0, fragment.at[0], fragment.at[1]), from_real<T>(1)));
      if (row / 2 == column / 2) divisors[row] = divisor;
    }
  }

  // Solves the eight rows at `x`, a column to each lane.
  template <Diagonal D, int Width, class Rows> DEVICE void solve(Rows x) const {
    const int lane = lane_index();
    sync_warp();
    if (lane >= Width) return;
    T unknowns[8];
    UNROLL for (int i = 0; i < 8; i++) unknowns[i] = x.row(i)[lane];
    solve_eight<D>(unknowns, [&](int i) { return lower[i]; }, divisors);
    UNROLL for (int i = 0; i < 8; i++) x.row(i)[lane] = unknowns[i];
  }
};

// Solves for the groups of rows from `first` to `last` of the strip `x`, and updates the groups from there to `end`.
// `first` is the first group of a warp.
// Every warp of the block calls it, once it can see its own rows, and can see them again after a `sync_warp`.
//
// The lower trapezoid comes from device memory straight into fragments, through `left`:
//   left.seek(row, step)    goes to the first step, where `row` is this lane's row in the warp's first group
//   left.advance(row, step) goes on to the next
//   left.has_row(group)     whether the lane's row of a group is inside the matrix
//   left.read(group, pair, wanted)  if `wanted`, overwrites the entries of the lane's fragment that lie inside the matrix
template <class Shape, Diagonal D, class T, int Direction, class Left>
DEVICE void substitute(Strip<T, Shape::width, Direction> x, DiagonalBlock<T>& block, Left left, int first, int last, int end) {
  constexpr int G = Shape::groups;
  const int top = warp_index() * G, warps = block_threads() / 32;
  const int row = 8 * top + Fragment<T>::row();
  if (first >= min(last, top + G)) return;

  using Fragments = Pair<T>[G];
  const auto fetch = [&](Fragments& fragments, int from, int to, bool wanted) {
    UNROLL for (int g = from; g < to; g++) left.read(g, fragments[g], wanted);
  };
  Fragments now = {};
  left.seek(row, first);
  fetch(now, 0, G, true);
  Accumulator<T, G, Shape::width, Shape::tensor> tile;
  tile.load(x.from(8 * top), end - top);

  // The steps of the warps above. While their owner solves one, this warp is still subtracting the one before.
  ROLLED for (int step = first; step < min(top, last); step++) {
    // Registers hold one fragment ahead. It is the one that this warp's first own step starts with.
    Fragments next = {};
    left.advance(row, step + 1);
    fetch(next, 0, 1, step + 1 < last);
    sync_warps(warps - unsigned(step) / G);
    tile.subtract(now, x.from(8 * step), 0, end - top);
    fetch(now, 1, G, step + 1 < last);
    now[0] = next[0];
  }

  // Its own steps. They are unrolled so that the registers of solved rows serve the solves and the next fragments.
  UNROLL for (int g = 0; g < G; g++) {
    const int step = top + g;
    if (step >= last) return tile.store(x.from(8 * top), [&](int group) { return group >= g && top + group < end; });
    tile.store(x.from(8 * top), [&](int group) { return group == g; });
    block.template spread<D>(now[g], left.has_row(g));
    Fragments next = {};
    if (g + 1 < G) left.advance(row, step + 1);
    const bool roomy = g > 0 && sizeof(T) < 16;
    if (roomy) fetch(next, g + 1, G, step + 1 < last);
    block.template solve<D, Shape::width>(x.from(8 * step));
    if (!roomy) fetch(next, g + 1, min(g + 2, G), step + 1 < last);
    meet(warps - top / G);
    tile.subtract(now, x.from(8 * step), g + 1);
    if (!roomy) fetch(next, g + 2, G, step + 1 < last);
    UNROLL for (int later = g + 1; later < G; later++) now[later] = next[later];
  }
}

}  // namespace magma
