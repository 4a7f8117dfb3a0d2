// `geadd`, `lacpy` and `laset` on column-major matrices. The pieces of all their columns are numbered in one sequence,
// so threads are as busy on tiny matrices as on large ones.
#pragma once
#include "blas/update.cuh"

namespace magma {

enum class Walk { Flat, Columns, Crossed };

// A `Flat` batch is one column of `shape.count` entries, and a `Crossed` source is row-major. `Packed` promises aligned
// columns. `Constant` writes alpha off the diagonal and beta on it.
template <class T, Walk W, bool Packed, bool Constant> struct Elementwise {
  using Args = ElementwiseArgs;
  static constexpr int N = Packed ? Pack<T>::size : 1, in_flight = N * sizeof(T) == 4 ? 8 : 4;
  static constexpr Order from_order = W == Walk::Crossed ? Order::RowMajor : Order::ColumnMajor;

  struct Piece {
    const T* from;
    T* to;
    int entries;  // that exist, or any larger number
    int below;    // the first one's row minus its column
  };

  // Gives the piece that is some way after piece `first`. Only this function divides in 64 bits.
  DEVICE static auto pieces_from(const Args& args, long long first) {
    if constexpr (W == Walk::Flat) {
      const int left = int(min(args.shape.count - first * N, 1ll << 30));
      const T* const from = in_device_memory(reinterpret_cast<T*>(args.from.address + first * N * sizeof(T)));
      T* const to = in_device_memory(reinterpret_cast<T*>(args.to.address + first * N * sizeof(T)));
      return [=](unsigned after) { return Piece{from + after * N, to + after * N, left - int(after) * N, 0}; };
    } else {
      const unsigned per_column = divide_up(args.shape.m, N), n = args.shape.n;
      const Job down(first, per_column), across(down.matrix, n);
      return [=, &args](unsigned after) {
        const unsigned piece = down.part + after, columns = across.part + piece / per_column;
        const int row = piece % per_column * N, column = columns % n;
        const long long k = across.matrix + columns / n, known = min(k, args.shape.count - 1);
        return Piece{Constant ? nullptr : &args.from.at<T, from_order>(known)(row, column),
                     &args.to.at<T, Order::ColumnMajor>(known)(row, column), k == known ? args.shape.m - row : 0,
                     row - column};
      };
    }
  }

  DEVICE static void run(const Args& args, long long block) {
    Update<T> update(args.update);
    if constexpr (W == Walk::Flat) update.side = 0, update.hermitian = false;
    const auto piece_at = pieces_from(args, block * block_threads() * in_flight);
    Piece pieces[in_flight];
    const auto for_each = [&](auto visit) {
      UNROLL for (int p = 0; p < in_flight; p++) {
        const int entries = pieces[p].entries, below = pieces[p].below;
        visit(p, entries >= N && update.writes_all(below, below + N - 1),
              [&](int i) { return i < entries && update.writes(below + i); });
      }
    };
    UNROLL for (int p = 0; p < in_flight; p++) pieces[p] = piece_at(p * block_threads() + thread_index());

    T x[in_flight][N] = {}, y[in_flight][N] = {};
    if (!Constant && update.reads_x())
      for_each([&](int p, bool whole, auto wanted) { load_piece(x[p], pieces[p].from, whole, wanted); });
    if (!Constant && update.reads_y())
      for_each([&](int p, bool whole, auto wanted) { load_piece(y[p], pieces[p].to, whole, wanted); });
    for_each([&](int p, bool whole, auto wanted) {
      UNROLL for (int i = 0; i < N; i++) {
        const int below = pieces[p].below + i;
        y[p][i] = Constant ? update.settle(choose(below == 0, update.beta, update.alpha), below)
                           : update.combine(conjugate_when(args.conjugate, x[p][i]), y[p][i], below);
      }
      store_piece(pieces[p].to, y[p], whole, wanted);
    });
  }
};

}  // namespace magma
