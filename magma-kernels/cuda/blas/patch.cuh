// A launch that cuts each matrix into patches.
#pragma once
#include "args.cuh"

namespace magma {

struct Patch {
  long long matrix;  // perhaps past the batch
  int top, left, rows, columns;

  DEVICE Patch(const ElementwiseArgs& args, long long index) {
    const Job down(index, divide_up(args.shape.m, args.patch_rows)),
        across(down.matrix, divide_up(args.shape.n, args.patch_columns));
    matrix = across.matrix, top = down.part * args.patch_rows, left = across.part * args.patch_columns;
    rows = min(args.patch_rows, args.shape.m - top), columns = min(args.patch_columns, args.shape.n - left);
  }

  template <class T, Order O> DEVICE Matrix<T, O> of(const Matrices& matrices) const {
    return {&matrices.at<T, O>(matrix)(top, left), matrices.pitch};
  }
  // The row minus the column, in the whole matrix.
  DEVICE int below(int row, int column) const { return top - left + row - column; }
};

}  // namespace magma
