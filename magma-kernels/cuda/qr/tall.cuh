// `geqrf` of up to eight columns that are too tall for the shared memory of any team. They stay in device memory. Eight
// take two passes if their Gram matrix allows it; otherwise each step is a pass over those that are left.
// `pivots` stands for tau.
#pragma once
#include "qr/gram.cuh"
#include "qr/window.cuh"

namespace magma {

template <class T, Order O> struct TallQr {
  using Args = Teamed<FactorArgs>;

  // The rows of a `QrWindow`.
  struct InMemory {
    static constexpr int in_flight = sizeof(T) == 4 ? 8 : sizeof(T) == 8 ? 4 : 2;
    Matrix<T, O> source, factors;
    int top, rows;
    int done = 0;
    bool is_copied = false, backward = false;

    template <class Visit> DEVICE void read(int columns, Visit visit) {
      pass(columns, [&](T(&a)[8], int row) { visit(a, row); });
    }
    template <class Visit> DEVICE void change(int columns, bool rotates, Visit visit) {
      pass(columns, [&](T(&a)[8], int row) {
        visit(a, row);
        UNROLL for (int c = 0; c < 8; c++) if (c < columns) factors(row, done + c) =
            choose(rotates, a[(c + 7) % 8], a[c]);
      });
      is_copied = true, done += rotates;
    }
    DEVICE int holder(int row) const { return unsigned(row - top) < unsigned(rows) ? 0 : -1; }

    // A thread keeps its rows, and starts with those that it had last, which are the likeliest to be in the cache.
    template <class Visit> DEVICE void pass(int columns, Visit visit) {
      const Matrix<T, O> from = (is_copied ? factors : source).from_column(done);
      const int threads = block_threads(), rounds = divide_up(rows, in_flight * threads);
      ROLLED for (int round = 0; round < rounds; round++) {
        const int first = (backward ? rounds - 1 - round : round) * in_flight * threads + thread_index();
        T a[in_flight][8] = {};
        UNROLL for (int r = 0; r < in_flight; r++) UNROLL for (int c = 0; c < 8; c++) {
          if (c < columns && first + r * threads < rows) a[r][c] = from(top + first + r * threads, c);
        }
        UNROLL for (int r = 0; r < in_flight; r++) if (first + r * threads < rows)
            visit(a[r], top + first + r * threads);
      }
      backward = !backward;
    }
  };

  static constexpr int packs = 64 / Pack<T>::size;
  const FactorArgs& args;
  SharedParts parts;
  Team<false> team;
  QrWindow<T, false> window{team, parts, block_threads() / 32, false};
  T* const totals = parts.take<T>(2 * 64);  // the negated Gram matrix, and the first rows
  Pack<T>* const inbox = parts.take<Pack<T>>(team.inbox_packs(packs, true));
  T* const of_warps = parts.take<T>(block_threads() / 32 * 64);
  GramWindow<T>& gram = *parts.take<GramWindow<T>>(1);

  DEVICE TallQr(const Args& all, long long block) : args(all.own), team(all.team, block, parts) {
    window.take_rest(parts);
  }

  DEVICE static void run(const Args& all, long long block) {
    TallQr self(all, block);
    const FactorArgs& args = all.own;
    Team<false>& team = self.team;
    const int top = team.rank * all.team.rows;
    ROLLED for (long long k = team.first_job; k < args.shape.count; k += team.teams) {
      InMemory rows{args.source.at<T, O>(k), args.factors.at<T, O>(k), top, min(all.team.rows, args.shape.m - top)};
      T* const taus = args.pivots.start<T>(k);
      if (args.shape.n < 8 || !self.factor_at_once(rows, taus)) {
        self.window.factor(team, rows, 0, args.shape.n, args.shape.m, [&](int j, T tau, T) {
          if (thread_index() == 0 && team.rank == 0) taus[j] = tau;
        });
      }
      sync_block();
    }
  }

  // Or else it changes nothing.
  DEVICE bool factor_at_once(InMemory& rows, T* taus) {
    T sums[8][8] = {};
    rows.read(8, [&](const T(&a)[8], int) {
      UNROLL for (int c = 0; c < 8; c++) UNROLL for (int i = 0; i <= c; i++) {
        sums[c][i] = subtract_product(sums[c][i], conjugate_if<true>(a[i]), a[c]);
      }
    });
    T* const own = of_warps + warp_index() * 64;
    UNROLL for (int c = 0; c < 8; c++) {
      const int i = lane_index() / 4;
      const T total = window.warp_total(sums[c]);
      if (i <= c && lane_index() % 4 == 0) own[8 * i + c] = conjugate_if<true>(total), own[8 * c + i] = total;
    }
    sync_block();
    team.sum(
        &Pack<T>::in(totals), packs, inbox,
        [&](int i) { return team.sum_of_packs(&Pack<T>::in(of_warps) + i, block_threads() / 32, packs); }, 0,
        [&](int i) {
          Pack<T> pack;
          UNROLL for (int e = 0; e < pack.size; e++) pack.at[e] = rows.source(i * pack.size % 8 + e, i * pack.size / 8);
          return pack;
        });
    if (sync_block_any(warp_index() == 0 && !gram.factor(totals, totals + 64))) return false;
    if (team.rank == 0 && thread_index() < 8) taus[thread_index()] = gram.taus[thread_index()];
    rows.change(8, false, [&](T(&a)[8], int row) {
      gram.finish_row(a);
      if (row < 8) read_packs(a, gram.factors[row]);
    });
    return true;
  }
};

}  // namespace magma
