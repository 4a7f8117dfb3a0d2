// The LU of a strip in shared memory, by the warps that still have unfinished rows. Eight columns at a time are
// eliminated in registers and then applied to the rest of the strip, which keeps the pivot rows short to share.
#pragma once
#include "block/substitute.cuh"
#include "lu/eliminate.cuh"

namespace magma {

// A pivot as the block remembers it. Rows of the strip do not move while it is factored.
struct alignas(4) Step {
  unsigned short row;       // of the strip
  unsigned short position;  // LAPACK's pivot, from 0
};

// A warp's best row for a step. In place of the pivot it has the inverse of a `Divisor`.
template <class T> struct alignas(16) Candidate {
  T entries[8];
  struct Header {
    // As one pack, because the compiler would move the fields of a structure one by one.
    Pack<unsigned> words;

    DEVICE static Header of(Claim claim, int row, Real<T> power) {
      return {{{claim.high, claim.low, unsigned(row << 16 | (claim.position & 0xffff)), high_word(power)}}};
    }
    DEVICE Claim claim() const { return {words.at[0], words.at[1], int(words.at[2] & 0xffff)}; }
    DEVICE int row() const { return words.at[2] >> 16; }
    DEVICE Divisor<T> divisor(T inverse) const {
      Divisor<T> divisor;
      divisor.inverse = inverse, set_words(divisor.power, words.at[3], 0);
      return divisor;
    }
  } header;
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
        const Pivot pivot = Alone ? eliminate_alone(rows, j, step) : eliminate_across_warps(rows, j, step);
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

  // A step takes as long as its chain of dependent instructions. So each lane inverts its own best entry while the
  // election runs, and everything goes ahead with the favourite until a recount says otherwise.
  DEVICE static T entry_of(const Eight& rows, int id, int column) {
    return Winner<32, R>{id}.pick([&](int r) { return rows.a[r][column]; });
  }

  DEVICE Pivot eliminate_alone(Eight& rows, int j, int step) const {
    Pivot pivot;
    Divisor<T> divisor;
    const auto adopt = [&](int id, Divisor<T> own) {
      const T entry = shuffle<32>(entry_of(rows, id, j), id);
      divisor.inverse = shuffle<32>(own.inverse, id), divisor.power = Normaliser<T>(entry).power();
      pivot = {id, Winner<32, R>{id}.share([&](int r) { return rows.position[r]; }), is_zero(entry)};
    };
    const Election<32, R> election(rows.claims(j, step));
    adopt(election.favourite(), Divisor<T>(entry_of(rows, election.own_favourite(), j)));
    if (election.is_close()) {
      const int id = election.recount();
      adopt(id, Divisor<T>(entry_of(rows, id, j)));
    }
    rows.eliminate(j, step, pivot, divisor, [&](int c) { return shuffle<32>(entry_of(rows, pivot.id, c), pivot.id); });
    return {warp * Shape::height + pivot.id, pivot.position, pivot.is_zero};
  }

  // Each warp offers its best row, and then each elects among the offers: one barrier per step. Offers alternate
  // between two sets, so that a fast warp cannot overwrite one that a slow warp is reading.
  DEVICE Pivot eliminate_across_warps(Eight& rows, int j, int step) const {
    using Header = typename Candidate<T>::Header;
    const int lane = lane_index();
    Candidate<T>* const offers = candidates + j % 2 * warps;
    const Claims<R> claims = rows.claims(j, step);
    const auto offer = [&](int id, Divisor<T> own) {
      UNROLL for (int r = 0; r < R; r++) {
        T entries[8];
        UNROLL for (int c = 0; c < 8; c++) entries[c] = choose(c == j, own.inverse, rows.a[r][c]);
        const Header header = Header::of(claims.of[r], row(r), own.power);
        if (id == 32 * r + lane) offers[warp].header = header, write_packs(offers[warp].entries, entries, j);
      }
    };
    const Election<32, R> in_warp(claims);
    offer(in_warp.favourite(), computed_here(Divisor<T>(entry_of(rows, in_warp.own_favourite(), j))));
    if (in_warp.is_close()) {
      const int id = in_warp.recount();
      sync_warp();
      offer(id, Divisor<T>(entry_of(rows, id, j)));
    }
    wait<false>();

    T pivot_row[8];
    Header header = {};
    if (lane >= first_warp && lane < warps) header = offers[lane].header;
    const Election<32, 1> in_block(Claims<1>{{header.claim()}});
    const auto adopt = [&](int id) { header = offers[id].header, read_packs(pivot_row, offers[id].entries, j); };
    adopt(in_block.favourite());
    if (in_block.is_close()) adopt(in_block.recount());
    const Pivot pivot{header.row(), header.claim().position, header.claim().is_zero()};
    rows.eliminate(j, step, pivot, header.divisor(pivot_row[j]), [&](int c) { return pivot_row[c]; });
    return pivot;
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
