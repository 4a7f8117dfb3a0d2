// `laswp` in parallel: a block works out where a run of swaps takes each row, then moves all of them at once.
#pragma once
#include "pivot.cuh"

namespace magma {

template <class T, Order O> struct SwapRows {
  using Args = SwapArgs;
  static constexpr int Columns = 8;  // in flight at once

  DEVICE static void run(const Args& args, long long block) {
    const Job job(block, divide_up(args.shape.n, args.block_columns));
    const int first_column = job.part * args.block_columns,
              columns = min(args.block_columns, args.shape.n - first_column);
    const Matrix<T, O> a = args.a.at<T, O>(job.matrix).from_column(first_column);
    const int me = thread_index(), threads = block_threads(), runs = divide_up(args.steps, threads);
    int* const swaps = reinterpret_cast<int*>(shared_memory());
    // A swap touches its own row and one more, so there are two moves for each thread.
    int *const sources = swaps + threads, *const destinations = sources + 2 * threads;

    for (int run = 0; run < runs; run++) {
      const int first = (args.reverse ? runs - 1 - run : run) * threads, steps = min(threads, args.steps - first);
      const int other =
          me < steps ? read_pivot(args.pivots.start<int>(job.matrix), first + me, args.shape.m, args.first) - first : 0;
      swaps[me] = other;
      sync_block();
      UNROLL for (int i = 0; i < 2; i++) {
        // Where two swaps name the same row, both threads write it, with the same values.
        const int row = i == 0 ? me : other;
        const int source = me < steps && (i == 0 || other >= steps) ? source_row(swaps, steps, row) : row;
        (args.reverse ? destinations : sources)[i * threads + me] = first + source;
        (args.reverse ? sources : destinations)[i * threads + me] = first + row;
      }
      sync_block();
      for (int column = 0; column < columns; column += Columns)
        move(a.from_column(column), columns - column, sources, destinations);
      sync_block();
    }
  }

  DEVICE static void move(Matrix<T, O> a, int columns, const int* sources, const int* destinations) {
    const auto for_each_entry = [&](auto visit) {
      UNROLL for (int i = 0; i < 2 * Columns; i++) {
        const unsigned at = i * block_threads() + thread_index();
        const int move = O == Order::ColumnMajor ? i % 2 * block_threads() + thread_index() : at / Columns;
        const int column = O == Order::ColumnMajor ? i / 2 : at % Columns;
        if (column < columns && sources[move] != destinations[move]) visit(i, move, column);
      }
    };
    T held[2 * Columns];
    for_each_entry([&](int i, int move, int column) { held[i] = a(sources[move], column); });
    sync_block();
    for_each_entry([&](int i, int move, int column) { a(destinations[move], column) = held[i]; });
  }
};

}  // namespace magma
