// `laswp` in parallel: a block works out where a run of swaps takes each row, then moves all of them at once.
#pragma once
#include "pivot.cuh"

namespace magma {

template <class T, Order O> struct SwapRows {
  using Args = SwapArgs;
  // In flight at once, as in `swap_rows` of the lowering. A row's are a line of the cache.
  static constexpr int Columns = O == Order::ColumnMajor ? 8 : 128 / sizeof(T);

  // A swap touches its own row and one more. A thread traces one of them, and of equal rows each writes the same.
  DEVICE static void run(const Args& args, long long block) {
    const Job job(block, divide_up(args.shape.n, args.block_columns));
    const int first_column = job.part * args.block_columns,
              columns = min(args.block_columns, args.shape.n - first_column);
    const Matrix<T, O> a = args.a.at<T, O>(job.matrix).from_column(first_column);
    const int me = thread_index(), length = block_threads() / 2, runs = divide_up(args.steps, length);
    int* const swaps = reinterpret_cast<int*>(shared_memory());
    Pair<int>* const moves = reinterpret_cast<Pair<int>*>(swaps + length);  // from and to

    for (int run = 0; run < runs; run++) {
      const int first = (args.reverse ? runs - 1 - run : run) * length, steps = min(length, args.steps - first);
      const int step = me < length ? me : me - length, *const pivots = args.pivots.start<int>(job.matrix);
      const int other = step < steps ? read_pivot(pivots, first + step, args.shape.m, args.first) - first : 0;
      if (me < length) swaps[me] = other;
      sync_block();
      const int row = me < length ? me : other;
      const int source = step < steps && (me < length || other >= steps) ? source_row(swaps, steps, row) : row;
      moves[me] = {{first + (args.reverse ? row : source), first + (args.reverse ? source : row)}};
      if (O == Order::RowMajor) sync_block();
      ROLLED for (int column = 0; column < columns; column += Columns) {
        move(a.from_column(column), columns - column, moves);
      }
      sync_block();
    }
  }

  DEVICE static void move(Matrix<T, O> a, int columns, const Pair<int>* moves) {
    const auto for_each_entry = [&](auto visit) {
      const unsigned me = thread_index();
      UNROLL for (int i = 0; i < Columns; i++) {
        const Pair<int> move = moves[O == Order::ColumnMajor ? me : me / Columns * Columns + i];
        const int column = O == Order::ColumnMajor ? i : me % Columns;
        if ((column < columns) & (move.at[0] != move.at[1])) visit(i, move, column);
      }
    };
    T held[Columns];
    for_each_entry([&](int i, Pair<int> move, int column) { held[i] = a(move.at[0], column); });
    sync_block();
    for_each_entry([&](int i, Pair<int> move, int column) { a(move.at[1], column) = held[i]; });
  }
};

}  // namespace magma
