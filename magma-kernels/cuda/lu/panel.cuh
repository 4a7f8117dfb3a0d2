// The LU of a strip in shared memory, by the warps that still have unfinished rows. Eight columns at a time are
// eliminated in registers and then applied to the rest of the strip, which keeps the pivot rows short to share.
#pragma once
#include "block/substitute.cuh"
#include "lu/eliminate.cuh"

namespace magma {

// A pivot as the block remembers it. Rows of the strip do not move while it is factored.
struct alignas(4) Step {
  unsigned short row;       // of the strip
  unsigned short position;  // LAPACK's pivot, from 0, and perhaps the flag
  static constexpr int is_zero = 1 << 15;
};

// What every row needs to know of a pivot, in as few 16-byte moves as it takes.
template <class T> struct Header {
  Pack<unsigned> words[sizeof(T) < 16 ? 1 : 2];

  // The power's high word has room for the position in its empty mantissa.
  DEVICE static Header of(Claim claim, Divisor<T> divisor) {
    Header header = {{{{claim.high, high_word(divisor.power) | (claim.position & 0xffff)}}}};
    header.set_inverse(divisor.inverse);
    return header;
  }
  DEVICE void set_inverse(T inverse) { memcpy(reinterpret_cast<char*>(this + 1) - sizeof(T), &inverse, sizeof(T)); }
  DEVICE unsigned high() const { return words[0].at[0]; }
  DEVICE int position() const { return words[0].at[1] & 0xffff; }
  DEVICE Divisor<T> divisor() const {
    Divisor<T> divisor;
    memcpy(&divisor.inverse, reinterpret_cast<const char*>(this + 1) - sizeof(T), sizeof(T));
    set_words(divisor.power, words[0].at[1] & ~0xffff, 0);
    return divisor;
  }
};

// A warp's best row for a step.
template <class T> struct alignas(16) Candidate {
  T entries[8];
  Header<T> header;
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
  // Leaves the new positions in `rows`.
  template <bool Alone> DEVICE void factor(Eight& rows, int first, int last, int columns) const {
    ROLLED for (int column = 0;; column += 8) {
      // A step takes as long as its chain of dependent instructions, branches included. So eight run on the leading
      // bits alone, and again with every bit if one of them was too close to call.
      const Eight before = rows;
      int chosen_from[R];
      if (first + column + 8 > last ||
          any<Alone>(eliminate_eight<Alone, false>(rows, chosen_from, first, column, last))) {
        rows = before;
        eliminate_eight<Alone, true>(rows, chosen_from, first, column, last);
      }
      // Each pivot's own thread does the bookkeeping, which keeps it out of the steps.
      UNROLL for (int r = 0; r < R; r++) {
        T* const entries = strip.row(row(r)) + column;
        write_packs(entries, rows.a[r]);
        const unsigned j = rows.position[r] - first - column;
        if (j >= unsigned(min(8, last - first - column))) continue;
        steps[rows.position[r]] = {(unsigned short)row(r),
                                   (unsigned short)(chosen_from[r] | (is_zero(entries[j]) ? Step::is_zero : 0))};
      }
      if (column + 8 >= columns) return;

      meet(Alone);
      if (warp == first_warp) solve_pivot_rows(steps + first + column, column);
      meet(Alone);
      if (first + column + 8 >= last) return;
      update_rows_below(rows, first + column + 8, column, columns);
    }
  }

  // The barriers of `factor`, for a warp whose rows are all finished.
  DEVICE static void keep_up_with(int first, int last, int columns) {
    ROLLED for (int column = 0;; column += 8) {
      const int steps = min(8, last - first - column);
      keep_up(steps);
      if (steps == 8 && sync_block_any(false)) keep_up(8);
      if (column + 8 >= columns) return;
      keep_up(2);
      if (first + column + 8 >= last) return;
    }
  }

  // Subtracts `multipliers` times the first `rank` rows of `solved` from this thread's `wanted` rows, in the columns
  // from `begin` to `end`.
  template <class Wanted>
  DEVICE void subtract_solved(const T (&multipliers)[R][8], int rank, int begin, int end, Wanted wanted) const {
    ROLLED for (int column = begin; column < end; column += 8) {
      T sums[R][8], u[8];
      UNROLL for (int r = 0; r < R; r++) read_packs(sums[r], strip.row(row(r)) + column);
      UNROLL for (int k = 0; k < 8; k++) {
        if (k >= rank) break;
        read_packs(u, solved.row(k) + column);
        UNROLL for (int r = 0; r < R; r++) UNROLL for (int c = 0; c < 8; c++) {
          sums[r][c] = subtract_product(sums[r][c], multipliers[r][k], u[c]);
        }
      }
      UNROLL for (int r = 0; r < R; r++) if (wanted(r)) write_packs(strip.row(row(r)) + column, sums[r]);
    }
  }

 private:
  template <bool Alone> DEVICE static bool any(bool x) { return Alone ? warp_any(x) : sync_block_any(x); }

  // Loads and eliminates eight columns. `chosen_from` becomes the position that a pivot had before its swap. Returns
  // whether one of this thread's rows came close to a pivot.
  template <bool Alone, bool Exact>
  DEVICE bool eliminate_eight(Eight& rows, int (&chosen_from)[R], int first, int column, int last) const {
    UNROLL for (int r = 0; r < R; r++) read_packs(rows.a[r], strip.row(row(r)) + column), chosen_from[r] = 0;
    bool close = false;
    UNROLL for (int j = 0; j < 8; j++) {
      const int step = first + column + j;
      if (Exact && step >= last) break;
      const Claims<R> claims = rows.claims(j, step);
      // Each lane inverts its own best entry while the warp compares them.
      const unsigned own = best_key<32>(claims);
      const Winner<32, R> best{Exact ? elect_exactly<32>(claims, lane_index()) : Key<32 * R>::id(warp_max(own))};
      const Winner<32, R> own_best{Exact ? best.id : Key<32 * R>::id(own)};
      const Claim claim{own_best.pick([&](int r) { return claims.of[r].high; }), 0,
                        own_best.pick([&](int r) { return rows.position[r]; })};
      auto header = Header<T>::of(claim, Divisor<T>::of_pivot(own_best.pick([&](int r) { return rows.a[r][j]; })));

      T pivot_row[8];
      if constexpr (Alone) share_in_warp(rows, j, best, header, pivot_row);
      else share_in_block<Exact>(rows, j, best, header, pivot_row);
      UNROLL for (int r = 0; r < R; r++) {
        const bool chosen = rows.position[r] == header.position();
        close |= !chosen && Key<32 * R>::lead_alike(claims.of[r].high, header.high());
        if (chosen) chosen_from[r] = header.position();
      }
      rows.eliminate(j, step, header.position(), header.divisor(), [&](int c) { return pivot_row[c]; });
    }
    return close;
  }

  // These two turn the `header` of each lane into that of the pivot, and get its entries after column j.
  DEVICE static void share_in_warp(const Eight& rows, int j, Winner<32, R> best, Header<T>& header, T (&pivot_row)[8]) {
    const Divisor<T> own = header.divisor();
    UNROLL for (int i = 0; i < 2; i++) header.words[0].at[i] = shuffle_word<32>(header.words[0].at[i], best.id);
    header.set_inverse(shuffle<32>(own.inverse, best.id));
    UNROLL for (int c = j + 1; c < 8; c++) pivot_row[c] = best.share([&](int r) { return rows.a[r][c]; });
  }

  // Each warp offers its best row, and then each elects among the offers: one barrier per step. Offers alternate
  // between two sets, so that a fast warp cannot overwrite one that a slow warp is reading.
  template <bool Exact>
  DEVICE void share_in_block(const Eight& rows, int j, Winner<32, R> best, Header<T>& header, T (&pivot_row)[8]) const {
    const int lane = lane_index();
    Candidate<T>* const offers = candidates + j % 2 * warps;
    UNROLL for (int r = 0; r < R; r++) {
      if (best.id == 32 * r + lane) write_packs(offers[warp].entries, rows.a[r], Exact ? j : j + 1);
    }
    if (best.id % 32u == lane) offers[warp].header = header;
    sync_block();

    // Spare lanes repeat an offer.
    const int source = min(first_warp + lane, warps - 1);
    const Candidate<T>& offer = offers[source];
    int winner;
    if constexpr (Exact) {
      const Claim claim = Claim::of(offer.entries[j], offer.header.position(), offer.header.high() != 0);
      winner = shuffle<32>(source, elect_exactly<32>(Claims<1>{{claim}}, lane));
    } else {
      winner = Key<32>::id(warp_max(Key<32>::of(offer.header.high(), source)));
    }
    header = offers[winner].header;
    read_packs(pivot_row, offers[winner].entries, j + 1);
  }

  // The eight pivot rows become rows of U on the right of their columns.
  DEVICE void solve_pivot_rows(const Step* eight, int column) const {
    EightRows<T, Width> u;
    if (!u.has_lane(column + 8)) return;
    T* pivot_rows[8];
    UNROLL for (int i = 0; i < 8; i++) pivot_rows[i] = strip.row(eight[i].row);
    u.load([&](int i) { return pivot_rows[i]; });
    solve_eight<Diagonal::Unit>(u.x, [&](int i) { return pivot_rows[i] + column; });
    u.store([&](int i) { return solved.row(i); });
    u.store([&](int i) { return pivot_rows[i]; }, 1);
  }

  // Subtracts the multipliers in `rows` times `solved` from the rows at positions from `next` on.
  DEVICE void update_rows_below(const Eight& rows, int next, int column, int columns) const {
    if constexpr (Shape::tensor && is_double<T>) {
      const Strip<T, Width> mine = strip.from(warp * Shape::height);
      Pair<T> multipliers[Shape::groups];
      bool is_below[Shape::groups];
      UNROLL for (int g = 0; g < Shape::groups; g++) {
        multipliers[g] = Fragment<T>::in(mine, g, column);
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
      subtract_solved(rows.a, 8, column + 8, columns, [&](int r) { return rows.position[r] >= next; });
    }
  }
};

}  // namespace magma
