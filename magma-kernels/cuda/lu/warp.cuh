// `getrf`, or `gesv` with `Rhs` right-hand sides, for matrices that fit in the registers of part of a warp.
#pragma once
#include "lu/eliminate.cuh"
#include "warp/stage.cuh"

namespace magma {

template <class T, class Tile, int Rhs, Order OrderA, Order OrderX> struct WarpLu {
  using Args = FactorArgs;
  static constexpr int R = Tile::rows, N = Tile::max_n, Steps = Tile::max_m < N ? Tile::max_m : N;
  // Right-hand sides ride along as more columns, which makes the elimination their forward substitution too.
  using Augmented = Rows<T, R, N + Rhs>;
  using StageA = MatrixStage<T, Tile, OrderA>;
  using StageX = RhsStage<T, Tile, Rhs, OrderX, true>;

  DEVICE static void run(const Args& args, long long block) {
    const GroupJob<Tile> job(block, args.shape.count);
    if (!job.warp_has_work) return;
    const int m = Tile::m(args.shape.m), n = Tile::n(args.shape.n), steps = min(m, n);
    char* const memory = shared_memory() + job.warp * (StageA::bytes + StageX::bytes);
    const auto stage_x = [&] { return StageX(memory + StageA::bytes, args.x.at<T, OrderX>(job.index), m, Rhs); };

    Augmented rows;
    const StageA source(memory, args.source.at<T, OrderA>(job.index), m, n);
    source.fetch();
    if constexpr (Rhs > 0) stage_x().fetch();
    source.wait();
    UNROLL for (int r = 0; r < R; r++) {
      rows.position[r] = Tile::has(r, m) ? Tile::row(r) : rows.absent;
      UNROLL for (int c = 0; c < N; c++) rows.a[r][c] = source.get(Tile::row(r), c, Tile::has(r, m));
    }
    if constexpr (Rhs > 0) {
      const StageX b = stage_x();
      b.wait();
      UNROLL for (int r = 0; r < R; r++) UNROLL for (int c = 0; c < Rhs; c++) {
        rows.a[r][N + c] = b.get(Tile::row(r), c, Tile::has(r, m));
      }
    }

    PerStep<Tile> pivots, pivot_ids;
    int failed = 0;
    UNROLL for (int j = 0; j < Steps; j++) {
      if (j >= steps) break;
      const Winner<Tile::lanes, R> winner{elect<Tile::lanes>(rows.claims(j, j))};
      const auto pivot_row = [&](int c) { return winner.share([&](int r) { return rows.a[r][c]; }); };
      const int position = winner.share([&](int r) { return rows.position[r]; });
      const T pivot = pivot_row(j);
      rows.eliminate(j, j, position, Divisor<T>::of_pivot(pivot), pivot_row);
      pivots.set_unrolled(j, position);
      pivot_ids.set_unrolled(j, winner.id);
      if (is_zero(pivot) && !failed) failed = j + 1;
    }

    sync_warp();
    const StageA factors(memory, args.factors.at<T, OrderA>(job.index), m, n);
    int* const ipiv = args.pivots.start<int>(job.index);
    UNROLL for (int r = 0; r < R; r++) {
      UNROLL for (int c = 0; c < N; c++) factors.put(rows.position[r], c, job.is_real && Tile::has(r, m), rows.a[r][c]);
      if (job.is_real && Tile::row(r) < steps) ipiv[Tile::row(r)] = args.pivot_number(pivots.at[r]);
    }
    if (job.is_real && Tile::lane() == 0) args.report(job.index, failed);

    if constexpr (Rhs > 0) {
      substitute_backward(rows, pivot_ids, n);
      const StageX x = stage_x();
      UNROLL for (int r = 0; r < R; r++) UNROLL for (int c = 0; c < Rhs; c++) {
        x.put(rows.position[r], c, Tile::has(r, m), choose(failed, not_a_number<T>(), rows.a[r][N + c]));
      }
      x.flush(job.is_real);
    }
    factors.flush(job.is_real);
  }

  DEVICE static void substitute_backward(Augmented& rows, const PerStep<Tile>& pivot_ids, int n) {
    Divisor<T> divisors[R];
    UNROLL for (int r = 0; r < R; r++) {
      T diagonal = rows.a[r][0];
      UNROLL for (int j = 1; j < N; j++) diagonal = choose(rows.position[r] == j, rows.a[r][j], diagonal);
      divisors[r] = Divisor<T>::of(diagonal);
    }
    UNROLL for (int j = N - 1; j > 0; j--) {
      if (j >= n) continue;
      const Winner<Tile::lanes, R> winner{pivot_ids.get(j)};
      UNROLL for (int c = N; c < N + Rhs; c++) {
        const T x = winner.share([&](int r) { return divisors[r].divide(rows.a[r][c]); });
        UNROLL for (int r = 0; r < R; r++) subtract_product_if(rows.position[r] < j, rows.a[r][c], rows.a[r][j], x);
      }
    }
    UNROLL for (int r = 0; r < R; r++) UNROLL for (int c = N; c < N + Rhs; c++) {
      rows.a[r][c] = divisors[r].divide(rows.a[r][c]);
    }
  }
};

}  // namespace magma
