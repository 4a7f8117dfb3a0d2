// The LU of a strip in shared memory, by the warps that still have unfinished rows. Eight columns at a time are
// eliminated in registers and then applied to the rest of the strip, which keeps the pivot rows short to share.
#pragma once
#include "block/substitute.cuh"
#include "lu/eliminate.cuh"

namespace magma {

// A warp's best row for a step.
template <class T> struct alignas(16) Candidate {
  T entries[8];
  struct alignas(16) Header {
    Claim claim;
    int row;
  } header;
};

// A pivot as the block remembers it. Rows of the strip do not move while it is factored.
struct alignas(4) Step {
  unsigned short row;       // of the strip
  unsigned short position;  // LAPACK's pivot, from 0
};

template <class T, class Shape> struct Panel {
  static constexpr int Width = Shape::width, R = Shape::rows;
  using Eight = Rows<T, R, 8>;

  Strip<T, Width> strip, solved;  // `solved` has eight rows
  Candidate<T>* candidates;       // two for each warp
  Step* steps;
  int warp, first_warp, warps;

  DEVICE int row(int r) const { return warp * Shape::height + 32 * r + lane_index(); }

  // Runs the steps from `first` to `last` on the strip, which has `columns` columns and holds those of `first` on.
  // Leaves the new positions in `rows`, and returns the first step with a zero pivot, from 1, or 0.
  template <bool Alone> DEVICE int factor(Eight& rows, int first, int last, int columns) const {
    int failed = 0;
    ROLLED for (int column = 0;; column += 8) {
      UNROLL for (int r = 0; r < R; r++) read_packs(rows.a[r], strip.row(row(r)) + column);
      UNROLL for (int j = 0; j < 8; j++) {
        const int step = first + column + j;
        if (step >= last) break;
        Pivot pivot;
        if constexpr (Alone) pivot = eliminate_in_group<32>(rows, j, step), pivot.id += warp * Shape::height;
        else pivot = eliminate_across_warps(rows, j, step);
        if (warp == first_warp && lane_index() == 0) steps[step] = {(unsigned short)pivot.id, (unsigned short)pivot.position};
        if (pivot.is_zero && !failed) failed = step + 1;
      }
      UNROLL for (int r = 0; r < R; r++) write_packs(strip.row(row(r)) + column, rows.a[r]);
      if (column + 8 >= columns) return failed;

      wait<Alone>();
      if (warp == first_warp) solve_pivot_rows(steps + first + column, column);
      wait<Alone>();
      if (first + column + 8 >= last) return failed;
      update_rows_below(rows, first + column + 8, column, columns);
    }
  }

 private:
  template <bool Alone> DEVICE void wait() const { Alone ? sync_warp() : sync_warps(warps - first_warp); }

  // Each warp offers its best row, and then each elects among the offers: one barrier per step. Offers alternate
  // between two sets, so that a fast warp cannot overwrite one that a slow warp is reading.
  DEVICE Pivot eliminate_across_warps(Eight& rows, int j, int step) const {
    const int lane = lane_index();
    Candidate<T>* const offers = candidates + j % 2 * warps;
    const Claims<R> claims = rows.claims(j, step);
    const int best = elect<32>(claims, lane);
    UNROLL for (int r = 0; r < R; r++) {
      if (best != 32 * r + lane) continue;
      write_packs(offers[warp].entries, rows.a[r], j);
      offers[warp].header = {claims.of[r], row(r)};
    }
    wait<false>();

    typename Candidate<T>::Header offered = {};
    if (lane >= first_warp && lane < warps) offered = offers[lane].header;
    const Candidate<T>& winner = offers[elect<32>(Claims<1>{{offered.claim}}, lane)];
    T pivot_row[8];
    read_packs(pivot_row, winner.entries, j);
    const int id = winner.header.row, position = winner.header.claim.position;
    return {id, position, rows.eliminate(j, step, position, [&](int c) { return pivot_row[c]; })};
  }

  // The eight pivot rows become rows of U on the right of their columns, a column to each lane.
  DEVICE void solve_pivot_rows(const Step* eight, int column) const {
    const int lane = lane_index();
    if (lane < column + 8 || lane >= Width) return;
    T *pivot_rows[8], x[8];
    UNROLL for (int i = 0; i < 8; i++) pivot_rows[i] = strip.row(eight[i].row), x[i] = pivot_rows[i][lane];
    solve_eight<Diagonal::Unit>(x, [&](int i) { return pivot_rows[i] + column; });
    UNROLL for (int i = 0; i < 8; i++) pivot_rows[i][lane] = solved.row(i)[lane] = x[i];
  }

  // Subtracts the multipliers in `rows` times `solved` from the rows at positions from `next` on.
  DEVICE void update_rows_below(const Eight& rows, int next, int column, int columns) const {
    if constexpr (Shape::tensor && is_double<T>) {
      const Strip<T, Width> mine = strip.from(warp * Shape::height);
      Pair<T> multipliers[Shape::groups];
      bool is_below[Shape::groups];
      UNROLL for (int g = 0; g < Shape::groups; g++) {
        multipliers[g] = Pair<T>::in(mine.row(8 * g + Fragment<T>::row()) + column + Fragment<T>::column());
        is_below[g] = shuffle<32>(rows.position[g / 4], 8 * g + Fragment<T>::row()) >= next;
      }
      ROLLED for (int right = column + 8; right < columns; right += 8) {
        Accumulator<T, Shape::groups, 8, true> tile;
        tile.load(mine.from(0, right));
        tile.subtract(multipliers, solved.from(0, right));
        tile.store(mine.from(0, right), [&](int g) { return is_below[g]; });
      }
      sync_warp();
    } else {
      // One product of rank 8 does not pay for a change of layout or precision.
      ROLLED for (int right = column + 8; right < columns; right += 8) {
        T sums[R][8], u[8];
        UNROLL for (int r = 0; r < R; r++) read_packs(sums[r], strip.row(row(r)) + right);
        UNROLL for (int k = 0; k < 8; k++) {
          read_packs(u, solved.row(k) + right);
          UNROLL for (int r = 0; r < R; r++) UNROLL for (int c = 0; c < 8; c++) sums[r][c] = subtract_product(sums[r][c], rows.a[r][k], u[c]);
        }
        UNROLL for (int r = 0; r < R; r++) if (rows.position[r] >= next) write_packs(strip.row(row(r)) + right, sums[r]);
      }
    }
  }
};

}  // namespace magma
