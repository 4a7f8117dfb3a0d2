// Substitution with matrices that fit in the registers of part of a warp, for `Rhs` right-hand sides per job.
#pragma once
#include "pivot.cuh"
#include "solve/sweeps.cuh"
#include "warp/stage.cuh"

namespace magma {

template <class T, class Tile, int Rhs, class S, Order OrderA, Order OrderX> struct WarpSolve {
  using Args = SolveArgs;
  static constexpr int Lanes = Tile::lanes, R = Tile::rows, N = Tile::max_n;
  using StageA = MatrixStage<T, Tile, OrderA, S::adjoint>;
  using StageX = RhsStage<T, Tile, Rhs, OrderX, Rhs == 1>;

  DEVICE static void run(const Args& args, long long block) {
    const int n = Tile::n(args.shape.m), parts = divide_up(args.shape.n, Rhs);
    const GroupJob<Tile> group(block, args.shape.count * parts);
    if (!group.warp_has_work) return;
    const Job job(group.index, parts);
    const int first_column = job.part * Rhs;
    char* const memory = shared_memory() + group.warp * (StageA::bytes + StageX::bytes);
    const StageA triangles(memory, args.triangles.at<T, OrderA>(job.matrix), n, n);
    const StageX b(memory + StageA::bytes, args.x.at<T, OrderX>(job.matrix).from_column(first_column), n,
                   args.shape.n - first_column);

    triangles.fetch();
    if constexpr (!S::identity) b.fetch();
    PerStep<Tile> swaps;
    UNROLL for (int r = 0; r < R; r++) {
      swaps.at[r] =
          S::pivots && Tile::has(r, n) ? read_pivot(args.pivots.start<int>(job.matrix), Tile::row(r), n) : Tile::row(r);
    }
    T a[R][N], diagonal[R], x[R][Rhs];
    triangles.wait();
    UNROLL for (int r = 0; r < R; r++) {
      const auto entry = [&](int c) {
        const int row = Tile::row(r);
        if constexpr (!S::adjoint) return conjugate_if<S::conjugate>(triangles.get(row, c, Tile::has(r, n)));
        const bool mirrored = c >= (r + 1) * Lanes || (c >= r * Lanes && c > row);
        const T stored = triangles.get(mirrored ? c : row, mirrored ? row : c, Tile::has(r, n) && c < n);
        return conjugate_when(mirrored != S::conjugate, stored);
      };
      UNROLL for (int c = 0; c < N; c++) a[r][c] = entry(c);
      diagonal[r] = entry(Tile::row(r));
    }
    const PerStep<Tile> sources = S::pivots ? source_rows(swaps) : swaps;
    b.wait();
    UNROLL for (int r = 0; r < R; r++) UNROLL for (int c = 0; c < Rhs; c++) {
      if constexpr (S::identity) x[r][c] = from_real<T>(Tile::row(r) == first_column + c);
      else x[r][c] = b.get(S::pivots_before ? sources.at[r] : Tile::row(r), c, Tile::has(r, n));
    }

    sweep<S::lower, true>(a, diagonal, x, n);
    UNROLL for (int r = 0; r < R; r++) diagonal[r] = conjugate_if<S::adjoint>(diagonal[r]);
    sweep<S::upper, false>(a, diagonal, x, n);

    sync_warp();
    UNROLL for (int r = 0; r < R; r++) UNROLL for (int c = 0; c < Rhs; c++) {
      b.put(S::pivots_after ? sources.at[r] : Tile::row(r), c, Tile::has(r, n), x[r][c]);
    }
    b.flush(group.is_real);
  }

  // `source_row` with the swaps in registers.
  DEVICE static PerStep<Tile> source_rows(const PerStep<Tile>& swaps) {
    PerStep<Tile> sources = swaps;
    UNROLL for (int step = N - 2; step >= 0; step--) {
      const int swapped = swaps.get(step);
      UNROLL for (int r = step / Lanes; r < R; r++) {
        if (Tile::row(r) > step && sources.at[r] == swapped) sources.at[r] = step;
      }
    }
    return sources;
  }

  template <Diagonal D, bool Forward>
  DEVICE static void sweep(const T (&a)[R][N], const T (&diagonal)[R], T (&x)[R][Rhs], int n) {
    if constexpr (D == Diagonal::NoSweep) return;
    Divisor<T> divisors[R];
    UNROLL for (int r = 0; r < R; r++) divisors[r] = Divisor<T>::of(diagonal[r]);
    const auto solved = [&](int r, int c) { return D == Diagonal::Stored ? divisors[r].divide(x[r][c]) : x[r][c]; };
    UNROLL for (int step = 0; step < N - 1; step++) {
      const int j = Forward ? step : N - 1 - step;
      if (j >= n) continue;
      UNROLL for (int c = 0; c < Rhs; c++) {
        const T known = shuffle<Lanes>(solved(j / Lanes, c), j % Lanes);
        UNROLL for (int r = 0; r < R; r++) {
          const bool is_later =
              r == j / Lanes ? (Forward ? Tile::row(r) > j : Tile::row(r) < j) : Forward == (r > j / Lanes);
          subtract_product_if(is_later, x[r][c], a[r][j], known);
        }
      }
    }
    UNROLL for (int r = 0; r < R; r++) UNROLL for (int c = 0; c < Rhs; c++) x[r][c] = solved(r, c);
  }
};

}  // namespace magma
