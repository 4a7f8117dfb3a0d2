// The inverse of matrices that fit in the registers of part of a warp, by Gauss-Jordan elimination in place with
// partial pivoting. The rows below each pivot see the arithmetic of `getrf`, so pivots and `info` are the same.
#pragma once
#include "lu/determinant.cuh"
#include "lu/eliminate.cuh"
#include "warp/stage.cuh"

namespace magma {

template <class T, class Tile, Order OrderA, Order OrderX> struct WarpInverse {
  using Args = InvertArgs;
  static constexpr int Lanes = Tile::lanes, R = Tile::rows, N = Tile::max_n;
  using StageA = MatrixStage<T, Tile, OrderA>;
  using StageX = MatrixStage<T, Tile, OrderX>;

  DEVICE static void run(const Args& args, long long block) {
    const GroupJob<Tile> job(block, args.shape.count);
    if (!job.warp_has_work) return;
    const int n = Tile::n(args.shape.n);
    char* const memory = shared_memory() + job.warp * max(StageA::bytes, StageX::bytes);

    Rows<T, R, N> rows;
    const StageA source(memory, args.source.at<T, OrderA>(job.index), n, n);
    source.fetch();
    source.wait();
    T pivots[R];  // that of each row, negated if it took a swap
    UNROLL for (int r = 0; r < R; r++) {
      rows.position[r] = Tile::has(r, n) ? Tile::row(r) : rows.absent;
      pivots[r] = from_real<T>(1);
      UNROLL for (int c = 0; c < N; c++) rows.a[r][c] = source.get(Tile::row(r), c, Tile::has(r, n));
    }

    // Each step shifts the columns left by one and appends its column of the inverse, so the loop need not be unrolled.
    // After n steps, that of step j is at N - n + j, and belongs in the column that is numbered like the pivot's row.
    PerStep<Tile> destinations;
    int failed = 0;
    ROLLED for (int j = 0; j < n; j++) {
      const Winner<Lanes, R> winner{elect<Lanes>(rows.claims(0, j))};
      const int position = winner.share([&](int r) { return rows.position[r]; });
      const T pivot = winner.share([&](int r) { return rows.a[r][0]; });
      const auto divisor = Divisor<T>::of(pivot);
      rows.swap_positions(j, position);
      destinations.set(N - n + j, winner.id);
      if (is_zero(pivot) && !failed) failed = j + 1;

      T multipliers[R];
      UNROLL for (int r = 0; r < R; r++) {
        const bool won = rows.position[r] == j;
        multipliers[r] = divisor.divide(choose(won, from_real<T>(-1), rows.a[r][0]));
        pivots[r] = choose(won, choose(position == j, pivot, negate(pivot)), pivots[r]);
      }
      UNROLL for (int c = 1; c < N; c++) {
        const T u = winner.share([&](int r) { return rows.a[r][c]; });
        UNROLL for (int r = 0; r < R; r++) {
          rows.a[r][c - 1] = subtract_product(choose(rows.position[r] == j, T{}, rows.a[r][c]), multipliers[r], u);
        }
      }
      UNROLL for (int r = 0; r < R; r++) rows.a[r][N - 1] = negate(multipliers[r]);
    }

    sync_warp();
    const StageX inverse(memory, args.inverse.at<T, OrderX>(job.index), n, n);
    UNROLL for (int c = 0; c < N; c++) {
      const int column = destinations.get(c);
      UNROLL for (int r = 0; r < R; r++) {
        const bool exists = job.is_real && Tile::has(r, n) && c >= N - n;
        inverse.put(rows.position[r], column, exists, choose(failed, not_a_number<T>(), rows.a[r][c]));
      }
    }
    inverse.flush(job.is_real);

    const bool reports = job.is_real && Tile::lane() == 0;
    if (reports) *args.info.start<int>(job.index) = failed;
    if (!args.signs.is_given()) return;
    Determinant<T> determinant;
    UNROLL for (int r = 0; r < R; r++) determinant.multiply_by(pivots[r]);
    determinant.template combine<Lanes>();
    if (reports) determinant.store(args.signs, args.logarithms, job.index, failed);
  }
};

}  // namespace magma
