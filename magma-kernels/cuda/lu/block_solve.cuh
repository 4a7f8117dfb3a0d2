// `gesv` in one launch: the block that has factored a matrix solves with it while it is still in the cache.
#pragma once
#include "lu/block.cuh"
#include "solve/vector.cuh"

namespace magma {

template <class T, class Shape, Order OrderA, bool Packed, int Rhs, Order OrderX> struct BlockLuSolve {
  using Args = FactorArgs;
  static_assert(Shape::rows == 1, "the solve needs a thread for each row");
  // As many registers as the accumulators had.
  static constexpr int columns_in_registers = Shape::width * (Shape::tensor && !is_double<T> ? 2 : 1);
  using Solve = VectorSolve<T, (columns_in_registers < 32 ? columns_in_registers : 32), false, Rhs,
                            Sweeps<Diagonal::Unit, Diagonal::Stored, Pivoting::Before, false, false>, OrderA, OrderX>;

  DEVICE static void run(const Args& args, long long k) {
    BlockLu<T, Shape, OrderA, Packed, false, false>::run(args, k);
    sync_block();
    const Matrix<T, OrderX> x = args.x.at<T, OrderX>(k);
    const int n = args.shape.n, row = thread_index();
    if (*args.info.start<int>(k) == 0) solve(args.factors.at<T, OrderA>(k), args.pivots.start<int>(k), x, n);
    else if (row < n) UNROLL for (int c = 0; c < Rhs; c++) x(row, c) = not_a_number<T>();
  }

  OUTLINED static void solve(Matrix<T, OrderA> a, int* pivots, Matrix<T, OrderX> x, int n) {
    Solve::solve(a.traced(), in_device_memory(pivots), x.traced(), n, Rhs);
  }
};

}  // namespace magma
