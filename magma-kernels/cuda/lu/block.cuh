// `getrf` in one launch with a block per matrix, left-looking. Each panel is loaded once with its rows in their present
// order, updated by all the panels before it, and factored in shared memory.
//
// Swapping the rows of finished panels again and again would cost more than the rest. So a panel's L is parked as it
// lies, in the panel's own memory, with each row contiguous. Later panels gather the rows that they need, and at the end
// every row moves once.
#pragma once
#include "lu/panel.cuh"

namespace magma {

template <class T, class Shape, Order O> struct BlockLu {
  using Args = FactorArgs;
  using A = Matrix<T, O>;
  static constexpr int Width = Shape::width;

  // The block's shared memory, as `TileShape::lu_bytes` counts it.
  struct Shared {
    int height = Shape::block_height(), warps = block_threads() / 32;
    DiagonalBlock<T>* diagonal = reinterpret_cast<DiagonalBlock<T>*>(shared_memory());
    Strip<T, Width> solved{reinterpret_cast<T*>(shared_memory() + DiagonalBlock<T>::bytes)}, strip = solved.from(8);
    Candidate<T>* candidates = reinterpret_cast<Candidate<T>*>(strip.row(height));
    Step* steps = reinterpret_cast<Step*>(candidates + 2 * warps);
    unsigned short* origins = reinterpret_cast<unsigned short*>(steps + height);  // by position: the row of the input
    unsigned short* positions = origins + height;                                 // the inverse of that
    // By origin: the row of the strip that it was in while the panel at `column` was factored, and so parked as.
    DEVICE unsigned short* slots(int column) const { return positions + height + column / unsigned(Width) * height; }
  };

  // The parked panels, and the `left` of `substitute`.
  struct Parked {
    A a;
    int m;
    Shared shared;

    // In column-major order each square tile is transposed. The rows past the last whole tile cannot be.
    DEVICE Run<T> slot(int slot, int column) const {
      if constexpr (O == Order::RowMajor) return row_of(a.from_column(column), slot);
      const int inside = slot % unsigned(Width);
      const bool transposed = slot - inside + Width <= m;
      return {&a(transposed ? slot - inside : slot, transposed ? column + inside : column), transposed ? 1 : a.ld, transposed && has_aligned_lines(a)};
    }
    DEVICE Run<T> row(int origin, int column) const { return slot(shared.slots(column)[origin], column); }

    DEVICE int locate(int position) const { return shared.origins[position]; }
    DEVICE Pair<T> pair(int origin, int step) const {
      if (origin >= m) return {};
      const int column = 8 * step % unsigned(Width);
      return row(origin, 8 * step - column).template read<Pair<T>>(column + Fragment<T>::column(), 1 << 30);
    }
    DEVICE Pair<T> diagonal(int position, int step) const { return pair(locate(position), step); }
  };

  DEVICE static void run(const Args& args, long long k) {
    const int m = args.shape.m, n = args.shape.n, rank = min(m, n), warp = warp_index();
    const A a = args.factors.at<T, O>(k);
    const Shared shared;
    UNROLL for (int r = 0; r < Shape::rows; r++) {
      const unsigned short row = warp * Shape::height + 32 * r + lane_index();
      shared.origins[row] = shared.positions[row] = row;
      shared.steps[row] = {row, row};
    }
    sync_warp();

    int failed = 0, column = 0;
    ROLLED for (;; column += Width) {
      const int columns = min(Width, n - column);
      load(args.source.at<T, O>(k).from_column(column), m, columns);
      sync_block();
      if (column > 0) update(a, m, divide_up(min(column, m), 8));
      sync_warp();
      if (column < m && warp >= column / Shape::height) {
        const bool alone = column / Shape::height == shared.warps - 1;
        const int zero_pivot = alone ? factor<true>(m, column, rank, columns) : factor<false>(m, column, rank, columns);
        if (!failed) failed = zero_pivot;
      }
      if (column + Width >= n) break;
      store(a, column, 0, min(column, m), Width, false);
      park(a, m, column);
      sync_block();
    }
    sync_block();
    store(a, column, 0, m, n - column, true);

    int* const pivots = args.pivots.start<int>(k);
    for (int step = thread_index(); step < rank; step += block_threads()) pivots[step] = args.pivot_number(shared.steps[step].position);
    // The last warp has seen every step.
    if (thread_index() == block_threads() - 1) args.report(k, failed);

    sync_block();
    // The latest first, as they are the likeliest to be in the cache still.
    ROLLED for (column = min(column, round_up(m, Width)) - Width; column >= 0; column -= Width) {
      unpark(a, m, column);
      sync_block();
      store(a, column, column, m, Width, false);
      sync_warp();
    }
  }

  // The phases are outlined because each fills the registers by itself.
  DEVICE static int top() { return warp_index() * Shape::height; }
  DEVICE static A global(A a) { return {in_device_memory(a.start), a.ld}; }

  OUTLINED static void load(A panel, int m, int columns) {
    const Shared shared;
    Slab<T, Shape, O>{top(), 0, m, columns}.load([&](int row) { return row_of(global(panel), row); },
                                                 [&](int row) { return shared.strip.row(shared.positions[row]); });
  }

  OUTLINED static void update(A a, int m, int steps) {
    const Shared shared;
    substitute<Shape, Diagonal::Unit>(shared.strip, *shared.diagonal, Parked{global(a), m, shared}, 0, steps, divide_up(m, 8));
  }

  template <bool Alone> OUTLINED static int factor(int m, int column, int rank, int columns) {
    const Shared shared;
    const int first_warp = column / Shape::height;
    const Panel<T, Shape> panel{shared.strip, shared.solved, shared.candidates, shared.steps, warp_index(), first_warp, shared.warps};
    typename Panel<T, Shape>::Eight rows;
    UNROLL for (int r = 0; r < Shape::rows; r++) rows.position[r] = panel.row(r) < m ? panel.row(r) : rows.absent;
    const int failed = panel.template factor<Alone>(rows, column, rank, columns);

    int origins[Shape::rows];
    UNROLL for (int r = 0; r < Shape::rows; r++) origins[r] = shared.origins[panel.row(r)];
    meet(shared.warps - first_warp);
    UNROLL for (int r = 0; r < Shape::rows; r++) {
      if (rows.position[r] < column) continue;
      shared.origins[rows.position[r]] = origins[r];
      shared.positions[origins[r]] = rows.position[r];
      shared.slots(column)[origins[r]] = panel.row(r);
    }
    return failed;
  }

  // Writes the positions from `begin` to `end` to their final places. If the strip was `just_factored`, the rows from
  // `column` on are still in their slots.
  OUTLINED static void store(A a, int column, int begin, int end, int columns, bool just_factored) {
    const Shared shared;
    const auto in_strip = [&](int row) {
      return shared.strip.row(just_factored && row >= column ? shared.slots(column)[shared.origins[row]] : row);
    };
    Slab<T, Shape, O>{top(), begin, end, columns}.store(in_strip, [&](int row) { return row_of(global(a).from_column(column), row); });
  }

  OUTLINED static void park(A a, int m, int column) {
    const Parked parked{global(a), m};
    Slab<T, Shape, Order::RowMajor>{top(), column, m, Width}.store([&](int row) { return parked.shared.strip.row(row); },
                                                                    [&](int row) { return parked.slot(row, column); });
  }

  OUTLINED static void unpark(A a, int m, int column) {
    const Parked parked{global(a), m};
    if (top() + Shape::height <= column) return;
    Slab<T, Shape, Order::RowMajor>{top(), column, m, Width}.load([&](int row) { return parked.row(parked.locate(row), column); },
                                                                   [&](int row) { return parked.shared.strip.row(row); });
  }
};

}  // namespace magma
