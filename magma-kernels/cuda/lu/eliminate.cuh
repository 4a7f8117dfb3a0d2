// One column of Gaussian elimination on rows in registers, for a group of lanes or a whole block.
#pragma once
#include "pivot.cuh"

namespace magma {

// A thread's R rows of C columns. They never move: each keeps track of the position that the swaps have given it, and
// goes there when it is stored.
template <class T, int R, int C> struct Rows {
  static constexpr int absent = -1;  // the position of a row past the end of the matrix
  T a[R][C];
  int position[R];

  // The claims in column j of the rows that `step` may still choose.
  DEVICE Claims<R> claims(int j, int step) const {
    Claims<R> all;
    UNROLL for (int r = 0; r < R; r++) all.of[r] = Claim::of(a[r][j], position[r], position[r] >= step);
    return all;
  }

  DEVICE void swap_positions(int step, int pivot) {
    UNROLL for (int r = 0; r < R; r++) {
      position[r] = position[r] == pivot ? step : position[r] == step ? pivot : position[r];
    }
  }

  // Eliminates column j with the row at `pivot_position`, whose later entries `pivot_row(column)` gives.
  template <class PivotRow>
  DEVICE void eliminate(int j, int step, int pivot_position, Divisor<T> divisor, PivotRow pivot_row) {
    swap_positions(step, pivot_position);
    UNROLL for (int r = 0; r < R; r++) if (position[r] > step) a[r][j] = divisor.divide(a[r][j]);
    UNROLL for (int c = 0; c < C; c++) {
      if (c <= j) continue;
      const T u = pivot_row(c);
      // Finished rows are skipped, not multiplied by zero, which would spread an infinity into them.
      UNROLL for (int r = 0; r < R; r++) subtract_product_if(position[r] > step, a[r][c], a[r][j], u);
    }
  }
};

// Row r * Lanes + lane of a group of lanes.
template <int Lanes, int R> struct Winner {
  int id;

  // The value that `of_row(r)` has for that row, in its own lane.
  template <class OfRow> DEVICE auto pick(OfRow of_row) const {
    auto value = of_row(0);
    UNROLL for (int r = 1; r < R; r++) value = choose(id >= r * Lanes, of_row(r), value);
    return value;
  }
  // The same, in every lane of the group.
  template <class OfRow> DEVICE auto share(OfRow of_row) const { return shuffle<Lanes>(pick(of_row), id); }
};

}  // namespace magma
