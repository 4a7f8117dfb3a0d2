// `gemv`, which is bound by reading A once. A job is a few rows, whose sums a few lanes share. The jobs of all matrices
// are numbered in one sequence, and neighbouring lanes read neighbours in memory in either order.
#pragma once
#include "blas/update.cuh"

namespace magma {

// `Packed` promises that the lines of A are aligned and are whole packs.
template <class T, Order O, bool Packed> struct Dots {
  using Args = DotsArgs;
  static constexpr bool by_columns = O == Order::ColumnMajor;
  // A lane has eight pieces in flight: `steps` along the depth, for each of `lines`.
  static constexpr int N = Packed ? Pack<T>::size : 1, lines = by_columns ? 1 : 4, steps = 8 / lines;
  static constexpr int Rows = by_columns ? N : lines, Columns = by_columns ? 1 : N;

  DEVICE static void run(const Args& dots, long long block) {
    const ProductArgs& args = dots.product;
    const unsigned lanes = dots.lanes, jobs = 32 / lanes, lane = lane_index();
    const int m = args.shape.m, share = by_columns ? lane / jobs : lane % lanes;
    const Job job((block * block_threads() + thread_index()) / 32 * jobs + (by_columns ? lane % jobs : lane / lanes),
                  divide_up(m, Rows));
    // The lanes past the batch have nothing to add, but the shuffles need them.
    const long long matrix = min(job.matrix, args.shape.count - 1);
    const int top = job.part * Rows, rows = job.matrix == matrix ? m - top : 0, k = rows > 0 ? args.k : 0;
    const Matrix<T, O> a = args.a.at<T, O>(matrix);
    T* const x = args.b.start<T>(matrix);
    T* const y = add_bytes(args.c.start<T>(matrix), top * dots.y_stride);
    const Update<T> update(args.update);

    T old[Rows] = {}, sums[Rows] = {};
    if (share == 0 && update.reads_y())
      UNROLL for (int r = 0; r < Rows; r++) if (r < rows) old[r] = *add_bytes(y, r * dots.y_stride);
    const int stride = lanes * Columns;
    ROLLED for (int first = share * Columns; first < k; first += steps * stride) {
      T entries[steps][lines][N] = {}, factors[steps][Columns] = {};
      UNROLL for (int s = 0; s < steps; s++) {
        const int column = first + s * stride;
        if (column >= k) break;
        UNROLL for (int l = 0; l < lines; l++)
            load_piece(entries[s][l], &a(min(top + l, m - 1), column), true, [](int) { return true; });
        UNROLL for (int c = 0; c < Columns; c++) factors[s][c] = *add_bytes(x, (column + c) * dots.x_stride);
      }
      // conj(A) x is the conjugate of A conj(x).
      UNROLL for (int s = 0; s < steps; s++) UNROLL for (int c = 0; c < Columns; c++) {
        const T factor = conjugate_when(args.conjugate_a != args.conjugate_b, factors[s][c]);
        UNROLL for (int r = 0; r < Rows; r++) sums[r] =
            subtract_product(sums[r], by_columns ? entries[s][0][r] : entries[s][r][c], factor);
      }
    }
    ROLLED for (unsigned apart = 1; apart < lanes; apart *= 2) UNROLL for (int r = 0; r < Rows; r++) {
      sums[r] = add(sums[r], shuffle<32>(sums[r], lane ^ (by_columns ? apart * jobs : apart)));
    }
    UNROLL for (int r = 0; r < Rows; r++) {
      if (share == 0 && r < rows)
        *add_bytes(y, r * dots.y_stride) = update.finish_product(conjugate_when(args.conjugate_a, sums[r]), old[r], 1);
    }
  }
};

}  // namespace magma
