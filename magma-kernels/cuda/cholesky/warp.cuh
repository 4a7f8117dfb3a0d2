// `potrf`, or `posv` with `Rhs` right-hand sides, for matrices that fit in the registers of part of a warp. A lane's
// rows end at the diagonal's block, so the entries above it take no registers.
#pragma once
#include "root.cuh"
#include "warp/stage.cuh"

namespace magma {

// With `Conjugate`, the system is that of the conjugate matrix.
template <class T, class Tile, int Rhs, bool Conjugate, Order OrderA, Order OrderX> struct WarpCholesky {
  using Args = FactorArgs;
  static constexpr int Lanes = Tile::lanes, R = Tile::rows, N = Tile::max_n;
  using StageA = MatrixStage<T, Tile, OrderA, true>;
  using StageX = RhsStage<T, Tile, Rhs, OrderX, true>;

  // Whether this lane's row r has an entry of the lower triangle in column c.
  DEVICE static bool has(int r, int c, int n) {
    return c < (r + 1) * Lanes && (c <= r * Lanes || c <= Tile::row(r)) && Tile::has(r, n);
  }
  DEVICE static bool is_below(int r, int j) { return r > j / Lanes || Tile::row(r) > j; }

  DEVICE static void run(const Args& args, long long block) {
    const GroupJob<Tile> job(block, args.shape.count);
    if (!job.warp_has_work) return;
    const int n = Tile::n(args.shape.n);
    char* const memory = shared_memory() + job.warp * (StageA::bytes + StageX::bytes);
    const auto stage_x = [&] { return StageX(memory + StageA::bytes, args.x.at<T, OrderX>(job.index), n, Rhs); };

    T a[R][N];
    const StageA source(memory, args.source.at<T, OrderA>(job.index), n, n);
    source.fetch();
    if constexpr (Rhs > 0) stage_x().fetch();
    source.wait();
    UNROLL for (int r = 0; r < R; r++) UNROLL for (int c = 0; c < N; c++) a[r][c] =
        source.get(Tile::row(r), c, has(r, c, n));

    Real<T> inverses[R] = {};  // of the diagonal
    int failed = 0;
    UNROLL for (int j = 0; j < N; j++) {
      if (j >= n) break;
      const int own = j / Lanes;
      const Real<T> pivot = shuffle<Lanes>(real_part(a[own][j]), j % Lanes);
      const auto root = Root<Real<T>>::of(pivot);
      if (!(pivot > 0) && !failed) failed = j + 1;
      UNROLL for (int r = own; r < R; r++) a[r][j] = scale(a[r][j], root.inverse);
      if (Tile::row(own) == j) a[own][j] = from_real<T>(root.root), inverses[own] = root.inverse;
      // What this leaves above the diagonal is never used.
      UNROLL for (int c = j + 1; c < N; c++) {
        const T l = conjugate_if<true>(shuffle<Lanes>(a[c / Lanes][j], c % Lanes));
        UNROLL for (int r = c / Lanes; r < R; r++) a[r][c] = subtract_product(a[r][c], a[r][j], l);
      }
    }

    sync_warp();
    const StageA factors(memory, args.factors.at<T, OrderA>(job.index), n, n);
    UNROLL for (int r = 0; r < R; r++) UNROLL for (int c = 0; c < N; c++) {
      factors.put(Tile::row(r), c, job.is_real && has(r, c, n), a[r][c]);
    }
    if (job.is_real && Tile::lane() == 0) args.report(job.index, failed);
    factors.flush(job.is_real);

    if constexpr (Rhs > 0) {
      const StageX b = stage_x();
      b.wait();
      ROLLED for (int c = 0; c < Rhs; c++) {
        T x[R];
        UNROLL for (int r = 0; r < R; r++) x[r] = conjugate_if<Conjugate>(b.get(Tile::row(r), c, Tile::has(r, n)));
        solve(a, inverses, x, n);
        UNROLL for (int r = 0; r < R; r++) {
          b.put(Tile::row(r), c, Tile::has(r, n), choose(failed, not_a_number<T>(), conjugate_if<Conjugate>(x[r])));
        }
      }
      b.flush(job.is_real);
    }
  }

  DEVICE static void solve(const T (&l)[R][N], const Real<T> (&inverses)[R], T (&x)[R], int n) {
    UNROLL for (int j = 0; j < N - 1; j++) {
      if (j >= n) break;
      const T known = shuffle<Lanes>(scale(x[j / Lanes], inverses[j / Lanes]), j % Lanes);
      UNROLL for (int r = j / Lanes; r < R; r++) subtract_product_if(is_below(r, j), x[r], l[r][j], known);
    }
    UNROLL for (int r = 0; r < R; r++) x[r] = scale(x[r], inverses[r]);
    // A row of the adjoint is spread over the lanes, so each unknown takes a sum.
    UNROLL for (int j = N - 1; j >= 0; j--) {
      if (j >= n) continue;
      const int own = j / Lanes;
      T sum = choose(Tile::row(own) == j, x[own], T{});
      UNROLL for (int r = R - 1; r >= own; r--) {
        subtract_product_if(is_below(r, j) && Tile::has(r, n), sum, conjugate_if<true>(l[r][j]), x[r]);
      }
      x[own] = choose(Tile::row(own) == j, scale(group_sum<Lanes>(sum), inverses[own]), x[own]);
    }
  }
};

}  // namespace magma
