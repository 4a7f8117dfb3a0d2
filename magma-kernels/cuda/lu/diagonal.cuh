// What the diagonal of a factor tells: the determinant, and the first zero. A group of lanes per matrix.
// Without pivots, the determinant is that of the factor times its adjoint.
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
      if (!args.logarithms.is_given()) continue;
      const bool swapped = args.pivots.is_given() && read_pivot(args.pivots.start<int>(k), j, n) != j;
      determinant.multiply_by(choose(swapped, negate(pivot), pivot));
    }
    determinant.template combine<Lanes>();
    columns_from_failure = group_max<Lanes>(columns_from_failure);
    const int failed = columns_from_failure ? n + 1 - columns_from_failure : 0;
    if (job != k || lane != 0) return;
    if (args.info.is_given()) *args.info.start<int>(k) = failed;
    if (args.logarithms.is_given())
      determinant.store(args.signs, args.logarithms, k, failed, args.pivots.is_given() ? 1 : 2);
  }
};

}  // namespace magma
