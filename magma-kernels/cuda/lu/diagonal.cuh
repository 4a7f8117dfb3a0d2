// What the diagonal of U tells: the determinant, and the first zero pivot. A group of lanes per matrix.
#pragma once
#include "lu/determinant.cuh"
#include "pivot.cuh"

namespace magma {

template <class T, int Lanes> struct ScanDiagonal {
  using Args = ScanArgs;

  DEVICE static void run(const Args& args, long long block) {
    const long long job = (block * block_threads() + thread_index()) / Lanes, k = min(job, args.shape.count - 1);
    const int n = args.shape.n, lane = lane_index() % Lanes;
    Determinant<T> determinant;
    unsigned columns_from_failure = 0;
    for (int j = lane; j < n; j += Lanes) {
      // The diagonal is in the same place in either order.
      const T pivot = args.factors.at<T, Order::ColumnMajor>(k)(j, j);
      if (is_zero(pivot)) columns_from_failure = max(columns_from_failure, unsigned(n - j));
      if (!args.signs.is_given()) continue;
      determinant.multiply_by(choose(read_pivot(args.pivots.start<int>(k), j, n) == j, pivot, negate(pivot)));
    }
    determinant.template combine<Lanes>();
    columns_from_failure = group_max<Lanes>(columns_from_failure);
    const int failed = columns_from_failure ? n + 1 - columns_from_failure : 0;
    if (job != k || lane != 0) return;
    if (args.info.is_given()) *args.info.start<int>(k) = failed;
    if (args.signs.is_given()) determinant.store(args.signs, args.logarithms, k, failed);
  }
};

}  // namespace magma
