// NaN in the column-major matrices whose `info`, which is `from`, is not 0. A thread per patch.
#pragma once
#include "blas/patch.cuh"
#include "blas/update.cuh"

namespace magma {

template <class T> struct FillFailed {
  using Args = ElementwiseArgs;

  DEVICE static void run(const Args& args, long long block) {
    const Patch patch(args, block * block_threads() + thread_index());
    if (patch.matrix >= args.shape.count || *args.from.start<int>(patch.matrix) == 0) return;
    const Update<T> update(args.update);
    const auto to = patch.of<T, Order::ColumnMajor>(args.to);
    ROLLED for (int column = 0; column < patch.columns; column++) ROLLED for (int row = 0; row < patch.rows; row++) {
      const int below = patch.below(row, column);
      if (update.writes(below)) to(row, column) = update.settle(not_a_number<T>(), below);
    }
  }
};

}  // namespace magma
