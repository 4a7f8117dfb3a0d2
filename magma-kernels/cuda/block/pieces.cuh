// Deals a small block of a matrix to threads, for its way to shared memory.
#pragma once
#include "args.cuh"

namespace magma {

// Calls `visit(row, rows further, column)` for this thread's pieces of a block of Rows x Columns, which have `N`
// entries of a row. Neighbouring threads get neighbours in memory. Where it can be, `row` is the same for all of them,
// so that their addresses differ by constants.
template <int Rows, int Columns, int N, Order O, int Threads, class Visit>
DEVICE void for_each_piece(unsigned thread, Visit visit) {
  constexpr int per_row = Columns / N, pieces = Rows * per_row;
  constexpr int period = Rows > 8 || O == Order::ColumnMajor ? 8 * per_row : per_row;
  UNROLL for (int first = 0; first < pieces; first += Threads) {
    if (first + Threads > pieces && first + thread >= pieces) break;
    const unsigned at = first % period + thread;
    const int further = first / period * period / per_row;
    if constexpr (O == Order::RowMajor) visit(at / per_row, further, at % per_row * N);
    else visit(at / (8 * per_row) * 8 + at % 8, further, at / 8 % per_row);
  }
}

}  // namespace magma
