// `geqrf` of a panel that is no wider than tall, in the shared memory of a team. Eight columns at a time are factored,
// at once if their Gram matrix allows it, and then applied to the rest. `pivots` stands for tau.
#pragma once
#include "qr/block_reflector.cuh"
#include "qr/gram.cuh"
#include "qr/window.cuh"

namespace magma {

template <class T, int R, bool Cluster, bool Tensor, Order O> struct TeamQr {
  using Args = Teamed<FactorArgs>;

  // The rows of a `QrWindow`.
  struct InRegisters {
    WindowRows<R> mine;
    int top;
    T a[R][8];

    template <class Visit> DEVICE void read(int, Visit visit) {
      UNROLL for (int r = 0; r < R; r++) visit(a[r], mine.has(r) ? top + mine.row(r) : -1);
    }
    template <class Visit> DEVICE void change(int columns, bool, Visit visit) { read(columns, visit); }
    DEVICE int holder(int row) const { return unsigned(row - top) < unsigned(mine.rows) ? (row - top) / (32 * R) : -1; }
  };

  const FactorArgs& args;
  SharedParts parts;
  Team<Cluster> team;
  const WindowRows<R> mine;
  const int top = team.rank * mine.rows, m = args.shape.m, n = args.shape.n;
  QrWindow<T, Cluster> window{team, parts, mine.warps, mine.post_alone(team)};
  BlockReflector<T, 8, Cluster, Tensor> reflector{team, parts, n, true};
  GramWindow<T>& gram = *parts.take<GramWindow<T>>(1);
  // Row j has the negated products of reflector j with those before it, and then its tau.
  T* const triangle = parts.take<T>(64);
  const Slice<T> slice = Slice<T>::take(parts, mine.rows, n);

  DEVICE TeamQr(const Args& all, long long block) : args(all.own), team(all.team, block, parts), mine(all.team.rows) {
    window.take_rest(parts), reflector.take_rest(parts, n);
  }

  DEVICE static void run(const Args& args, long long block) {
    TeamQr self(args, block);
    ROLLED for (long long k = self.team.first_job; k < args.own.shape.count; k += self.team.teams) self.factor(k);
  }

  DEVICE void factor(long long k) {
    T* const taus = args.pivots.template start<T>(k);
    const auto exists = [&](int i, int j) { return i < m - top && j < n; };
    slice.fetch(mine.rows, n, args.source.template at<T, O>(k).from(top, 0), exists);
    wait_for_copies();
    ROLLED for (int first = 0; first < n; first += 8) {
      sync_block();
      // The rows above `first` are finished. They take no part, so that an infinity in them does not spread.
      const bool at_once = first + 8 <= n && factor_at_once(first, taus);
      if (!at_once) {
        if (!window.alone || mine.warp < mine.warps) factor_eight(first, taus);
        sync_block();
        if (first + 8 < n) find_multiples(first);
      }
      if (first + 8 >= n) break;
      const auto pair = [&](int i, int j) { return Pair<T>{{v(first, i, j), v(first, i, j + 1)}}; };
      reflector.update(slice.from(0, first + 8), mine.rows, n - first - 8, pair, first + 8 * at_once - top);
    }
    slice.store(mine.rows, n, args.factors.template at<T, O>(k).from(top, 0), exists);
    sync_block();
  }

  DEVICE T v(int first, int i, int j) const { return reflector_entry(slice.row(i)[first + j], top + i, first + j); }

  // Factors eight columns, finishes their rows and makes `reflector.w`, or else changes nothing. All blocks decide on
  // the same bits.
  DEVICE bool factor_at_once(int first, T* taus) {
    const int columns = n - first, diagonal = first - top, holder = unsigned(first) / unsigned(mine.rows);
    const Slice<T> own = slice.from(0, first);
    typename decltype(reflector)::Band band = {};
    reflector.add(
        band, max(diagonal, 0), mine.rows, columns, [&](int j) { return own.from(0, j); },
        [&](int i, int j) { return own.row(i)[j]; });
    reflector.sum(team, band, columns, holder, own.from(diagonal));
    const T *const products = reflector.products, *const rows = products + 8 * columns;
    bool is_accepted = true;
    if (mine.warp == 0) is_accepted = gram.factor(products, rows);
    else ROLLED for (int i = 32 + thread_index(); i < 8 * columns; i += block_threads() - 32) {
      is_accepted &= gram.takes(products[i], -real_part(products[i % 8 * 9]));
    }
    if (sync_block_any(!is_accepted)) return false;

    if (team.rank == 0 && thread_index() < 8) taus[first + thread_index()] = gram.taus[thread_index()];
    // The first threads take rows, and the last ones columns.
    ROLLED for (int i = max(diagonal, 0) + thread_index(); i < mine.rows; i += block_threads()) {
      T row[8];
      read_packs(row, i < diagonal + 8 ? gram.factors[i - diagonal] : own.row(i));
      if (i >= diagonal + 8) gram.finish_row(row);
      write_packs(own.row(i), row);
    }
    ROLLED for (int c = 8 + block_threads() - 1 - thread_index(); c < columns; c += block_threads()) {
      T r[8], w[8];
      read_packs(r, products + 8 * c), read_packs(w, rows + 8 * c);
      gram.finish_column(r, w);
      UNROLL for (int i = 0; i < 8; i++) reflector.w.row(i)[c - 8] = w[i];
      if (team.rank == holder) UNROLL for (int i = 0; i < 8; i++) own.row(diagonal + i)[c] = r[i];
    }
    sync_block();
    return true;
  }

  DEVICE void factor_eight(int first, T* taus) {
    const int count = min(8, n - first);
    InRegisters rows{mine, top, {}};
    UNROLL for (int r = 0; r < R; r++) if (mine.has(r)) read_packs(rows.a[r], slice.row(mine.row(r)) + first);
    window.factor(team, rows, first, count, m, [&](int j, T tau, T product) {
      const int column = (lane_index() / 4 + j) % 8;
      if (mine.warp == 0) triangle[8 * j + column] = choose(column == j, conjugate_if<true>(tau), negate(product));
      if (thread_index() == 0 && team.rank == 0) taus[first + j] = tau;
    });
    UNROLL for (int r = 0; r < R; r++) UNROLL for (int c = 0; c < 8; c++) {
      if (mine.has(r)) slice.row(mine.row(r))[first + (c + count) % 8] = rows.a[r][c];
    }
  }

  // Makes `reflector.w` from the reflectors themselves.
  DEVICE void find_multiples(int first) {
    const int columns = n - first - 8;
    typename decltype(reflector)::Band band = {};
    reflector.add(
        band, max(first - top, 0), mine.rows, columns, [&](int j) { return slice.from(0, first + 8 + j); },
        [&](int i, int j) { return v(first, i, j); });
    reflector.sum(team, band, columns);
    reflector.solve(
        0, columns, [&](int j) { return triangle[9 * j]; }, [&](int j, int i) { return triangle[8 * j + i]; });
  }
};

}  // namespace magma
