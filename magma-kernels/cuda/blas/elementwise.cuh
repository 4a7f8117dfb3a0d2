// Overwrites column-major matrices entry by entry. A team of threads per patch.
#pragma once
#include "args.cuh"
#include "scalar.cuh"

namespace magma {

enum class Write { Copy, Zero, Identity, NanWhereFailed };

template <class T, Write W> struct Elementwise {
  using Args = ElementwiseArgs;
  static constexpr Order O = Order::ColumnMajor;

  DEVICE static void run(const Args& args, long long block) {
    const long long patch = block * (block_threads() / args.team) + thread_index() / args.team;
    const Job down(patch, divide_up(args.shape.m, args.patch_rows)),
        across(down.matrix, divide_up(args.shape.n, args.patch_columns));
    const long long k = across.matrix;
    if (k >= args.shape.count || (W == Write::NanWhereFailed && *args.from.start<int>(k) == 0)) return;

    const Matrix<T, O> from = W == Write::Copy ? args.from.at<T, O>(k) : Matrix<T, O>{}, to = args.to.at<T, O>(k);
    const int first_row = down.part * args.patch_rows, end_row = min(args.shape.m, first_row + args.patch_rows);
    const int first_column = across.part * args.patch_columns,
              end_column = min(args.shape.n, first_column + args.patch_columns);
    const auto value = [&](int row, int column) {
      if constexpr (W == Write::Copy) return from(row, column);
      else if constexpr (W == Write::NanWhereFailed) return not_a_number<T>();
      else return from_real<T>(W == Write::Identity && row == column);
    };
    constexpr int in_flight = 8;
    for (int row = first_row + thread_index() % args.team; row < end_row; row += args.team) {
      for (int column = first_column; column < end_column; column += in_flight) {
        T values[in_flight];
        UNROLL for (int c = 0; c < in_flight; c++) if (column + c < end_column) values[c] = value(row, column + c);
        UNROLL for (int c = 0; c < in_flight; c++) if (column + c < end_column) to(row, column + c) = values[c];
      }
    }
  }
};

}  // namespace magma
