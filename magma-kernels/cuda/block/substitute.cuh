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

  // Solves the eight rows at `x`, a column to each lane.
  template <Diagonal D, int Width, class Rows> DEVICE void solve(Pair<T> fragment, Rows x) {
    static_assert(sizeof(DiagonalBlock) <= bytes);
    const int row = Fragment<T>::row(), column = Fragment<T>::column(), lane = lane_index();
    Pair<T>::in(&lower[row][column]) = fragment;
    if constexpr (D == Diagonal::Stored) {
      const Divisor<T> divisor(choose(row % 2 == 0, fragment.at[0], fragment.at[1]));
      if (row / 2 == column / 2) divisors[row] = divisor;
    }
    sync_warp();
    if (lane >= Width) return;
    T unknowns[8];
    UNROLL for (int i = 0; i < 8; i++) unknowns[i] = x.row(i)[lane];
    solve_eight<D>(unknowns, [&](int i) { return lower[i]; }, divisors);
    UNROLL for (int i = 0; i < 8; i++) x.row(i)[lane] = unknowns[i];
  }
};

// Solves for the groups of rows from `first` to `last` of the strip `x`, and updates the groups from there to `end`.
// Every warp of the block calls it, once it can see its own rows, and can see them again after a `sync_warp`.
//
// The lower trapezoid comes from device memory straight into fragments, through `left`:
//   left.seek(row, step)    goes to the first step, where `row` is this lane's row in the warp's first group
//   left.advance(row, step) goes on to the next
//   left.read(group, pair)  overwrites the entries of the lane's fragment that lie inside the matrix
template <class Shape, Diagonal D, class T, int Direction, class Left>
DEVICE void substitute(Strip<T, Shape::width, Direction> x, DiagonalBlock<T>& block, Left left, int first, int last, int end) {
  constexpr int G = Shape::groups;
  const int top = warp_index() * G, warps = block_threads() / 32, stop = min(last, top + G);
  const int row = 8 * top + Fragment<T>::row();
  if (first >= stop) return;

  Pair<T> below[G] = {}, diagonal;
  const auto fetch_diagonal = [&](int step) {
    if (step < top) return;
    // Past the matrix, the diagonal is padded with ones.
    UNROLL for (int i = 0; i < 2; i++) diagonal.at[i] = from_real<T>(D == Diagonal::Stored && row % 8 == Fragment<T>::column() + i);
    UNROLL for (int g = 0; g < G; g++) if (top + g == step) left.read(g, diagonal);
  };
  const auto fetch_below = [&](int step) {
    UNROLL for (int g = 0; g < G; g++) if (top + g > step) left.read(g, below[g]);
  };
  left.seek(row, first);
  fetch_diagonal(first);
  fetch_below(first);
  Accumulator<T, G, Shape::width, Shape::tensor> tile;
  tile.load(x.from(8 * top));

  // While the owner of a step solves, the others are still subtracting the step before, or fetching.
  ROLLED for (int step = first; step < stop; step++) {
    if (step >= top) {
      tile.store(x.from(8 * top), [&](int g) { return top + g == step; });
      block.template solve<D, Shape::width>(diagonal, x.from(8 * step));
    }
    meet(warps - step / G);
    if (step + 1 < stop) left.advance(row, step + 1), fetch_diagonal(step + 1);
    tile.subtract(below, x.from(8 * step), step + 1 - top, end - top);
    if (step + 1 < stop) fetch_below(step + 1);
  }
  tile.store(x.from(8 * top), [&](int g) { return top + g >= last; });
}

}  // namespace magma
