// `gemm` for tiny matrices and a column-major C, which is bound by memory. Each lane of a group holds a few rows of A,
// and all of them read B from shared memory.
#pragma once
#include "blas/update.cuh"
#include "warp/stage.cuh"

namespace magma {

// `Tile` is that of A, and C has `N` columns. `Whole` promises that all of C is written.
template <class T, class Tile, int N, Order OrderA, Order OrderB, bool Whole> struct WarpProduct {
  using Args = ProductArgs;
  static constexpr int M = Tile::max_m, K = Tile::max_n, R = Tile::rows;
  using StageA = MatrixStage<T, Tile, OrderA>;
  using StageB = RhsStage<T, WarpTile<Tile::lanes, K, N, true, Staging::Both>, N, OrderB, true>;
  // The old C is always staged, so that it arrives with the others.
  using StageC = Stage<T, Tile, N, Order::ColumnMajor, true, true, Tile::staged_load && Whole>;

  DEVICE static void run(const Args& args, long long block) {
    const GroupJob<Tile> job(block, args.shape.count);
    if (!job.warp_has_work) return;
    char* const memory = shared_memory() + job.warp * (StageA::bytes + StageB::bytes + StageC::bytes);
    const StageA a(memory, args.a.at<T, OrderA>(job.index), M, K);
    const StageB b(memory + StageA::bytes, args.b.at<T, OrderB>(job.index), K, N);
    const StageC c(memory + StageA::bytes + StageB::bytes, args.c.at<T, Order::ColumnMajor>(job.index), M, N);
    Update<T> update(args.update);
    if constexpr (Whole) update.side = 0, update.hermitian = false;

    a.fetch(), b.fetch();
    if (update.reads_y()) c.fetch();
    a.wait();
    T rows[R][K];
    UNROLL for (int k = 0; k < K; k++) UNROLL for (int r = 0; r < R; r++) {
      // A conj(B) is the conjugate of conj(A) B.
      rows[r][k] = conjugate_when(args.conjugate_a != args.conjugate_b, a.get(Tile::row(r), k, Tile::has(r, M)));
    }
    b.wait();

    // A few columns at a time give independent sums, and keep the code short.
    constexpr int together = N < 4 ? N : R * sizeof(T) > 16 ? 2 : 4;
    ROLLED for (int first = 0; first < N; first += together) {
      T sums[together][R] = {};
      UNROLL for (int k = 0; k < K; k++) UNROLL for (int j = 0; j < together; j++) {
        const T factor = b.get(k, N % together == 0 ? first + j : min(first + j, N - 1), true);
        UNROLL for (int r = 0; r < R; r++) sums[j][r] = subtract_product(sums[j][r], rows[r][k], factor);
      }
      UNROLL for (int j = 0; j < together; j++) UNROLL for (int r = 0; r < R; r++) {
        const int row = Tile::row(r), column = first + j;
        const bool wanted = job.is_real && Tile::has(r, M) && column < N && update.writes(row - column);
        const T old = c.get(row, column, wanted && update.reads_y());
        c.put(row, column, wanted,
              update.finish_product(conjugate_when(args.conjugate_b, sums[j][r]), old, row - column));
      }
    }
    c.flush(job.is_real);
  }
};

}  // namespace magma
