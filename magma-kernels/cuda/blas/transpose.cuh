// `geadd` and `lacpy` from row-major to column-major matrices. A block per patch, which turns in shared memory.
#pragma once
#include "blas/patch.cuh"
#include "blas/update.cuh"

namespace magma {

template <class T> struct Transpose {
  using Args = ElementwiseArgs;
  static constexpr int in_flight = sizeof(T) == 16 ? 4 : 8;

  // A thread's way through a patch whose lines have `length` entries, without a division for each step.
  struct Cursor {
    int length, line = thread_index() / length, along = thread_index() % length;
    int line_step = block_threads() / length, along_step = block_threads() % length;

    DEVICE void advance() {
      line += line_step, along += along_step;
      if (along >= length) line++, along -= length;
    }
  };

  DEVICE static void run(const Args& args, long long block) {
    const Patch patch(args, block);
    const Update<T> update(args.update);
    if (!update.writes_any(patch.below(0, patch.columns - 1), patch.below(patch.rows - 1, 0))) return;
    const auto from = patch.of<T, Order::RowMajor>(args.from);
    const auto to = patch.of<T, Order::ColumnMajor>(args.to);
    const auto staged = [&](int row, int column) {
      return reinterpret_cast<T*>(shared_memory()) + row * (patch.columns | 1) + column;
    };
    for (Cursor at{patch.columns}; at.line < patch.rows; at.advance())
      fetch_value(staged(at.line, at.along), &from(at.line, at.along));
    wait_for_copies();
    sync_block();

    ROLLED for (Cursor next{patch.rows}; next.line < patch.columns;) {
      const auto for_each = [&](Cursor& at, auto visit) {
        UNROLL for (int i = 0; i < in_flight; i++, at.advance()) {
          if (at.line < patch.columns && update.writes(patch.below(at.along, at.line))) visit(i, at.along, at.line);
        }
      };
      T y[in_flight] = {};
      if (Cursor ahead = next; update.reads_y())
        for_each(ahead, [&](int i, int row, int column) { y[i] = to(row, column); });
      for_each(next, [&](int i, int row, int column) {
        to(row, column) =
            update.combine(conjugate_when(args.conjugate, *staged(row, column)), y[i], patch.below(row, column));
      });
    }
  }
};

}  // namespace magma
