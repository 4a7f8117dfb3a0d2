// `getrf` in one launch with a block per matrix, left-looking. Each panel is loaded once with its rows in their present
// order, updated by all the panels before it, and factored in shared memory.
//
// Swapping the rows of finished panels again and again would cost more than the rest. So a panel's L is parked as it
// lies, in the panel's own memory, with each row contiguous. Later panels gather the rows that they need, and at the
// end every row moves once.
#pragma once
#include "lu/panel.cuh"

namespace magma {

// `Packed` promises matrices with aligned lines and, in column-major order, a multiple of the width for rows.
// `OnePanel` promises no more columns than the width, which leaves out the update and its registers.
// A `Bordered` matrix is what lies past a factored panel of `first` columns, at most eight. The kernel also applies
// that panel, with its swaps and its rows of U, and then applies its own swaps to the panel.
template <class T, class Shape, Order O, bool Packed, bool OnePanel, bool Bordered> struct BlockLu {
  using Args = FactorArgs;
  using A = Matrix<T, O>;
  static constexpr int Width = Shape::width;

  // The block's shared memory, as `TileShape::lu_bytes` counts it.
  struct Shared {
    int height = Shape::block_height(), warps = block_threads() / 32;
    DiagonalBlock<T>* diagonal = reinterpret_cast<DiagonalBlock<T>*>(shared_memory());
    Strip<T, Width> solved{add_bytes(reinterpret_cast<T*>(diagonal), DiagonalBlock<T>::bytes)}, strip = solved.from(8);
    Candidate<T>* candidates = reinterpret_cast<Candidate<T>*>(strip.row(height));
    Step* steps = reinterpret_cast<Step*>(candidates + 2 * warps);
    unsigned short* origins = reinterpret_cast<unsigned short*>(steps + height);  // by position: the row of the input
    unsigned short* positions = origins + height;                                 // the inverse of that
    // By origin: the row of the strip that it was in while the panel at `column` was factored, and so parked as.
    DEVICE unsigned short* slots(int column) const { return positions + height + column / unsigned(Width) * height; }
  };

  // The parked panels. In column-major order each square tile is transposed, but the rows past the last whole tile
  // cannot be.
  struct Parked {
    A a;
    int m;
    Shared shared;

    DEVICE Run<T, Packed> slot(unsigned slot, int column) const {
      if constexpr (O == Order::RowMajor) return row_of<Packed>(a.from_column(column), slot);
      const bool transposed = Packed || slot < m - m % unsigned(Width);
      const unsigned inside = transposed ? slot % Width : 0;
      return {&a(slot - inside, column + inside), transposed ? (long long)sizeof(T) : a.pitch};
    }
    DEVICE Run<T, Packed> row(int position, int column) const {
      return slot(shared.slots(column)[shared.origins[position]], column);
    }
  };

  // The `left` of `substitute`. A row that was finished before a panel has no slot there, and is not read.
  struct ParkedFragments {
    Parked parked;
    int rows_left;
    T* starts[Shape::groups];
    unsigned strided;  // a bit for each group
    // More than eight starts spill anyway, and loops over them compile much faster rolled.
    static constexpr int unrolled = Shape::groups > 8 ? 2 : Shape::groups;

    // The rows past the matrix only ever affect one another, so they may repeat the last one.
    DEVICE void seek(int row, int step) {
      rows_left = parked.m - row;
      if (8 * step % unsigned(Width) != 0) return;
      strided = 0;
      UNROLL_BY(unrolled) for (int g = 0; g < Shape::groups; g++) {
        const Run<T, Packed> run = parked.row(min(row + 8 * g, parked.m - 1), 8 * step);
        starts[g] = run.at(Share<T, Packed>::column()), strided |= (run.stride != sizeof(T)) << g;
      }
    }
    DEVICE bool has_row(int group) const { return 8 * group < rows_left; }
    template <int G, class To> DEVICE void fetch(int step, int begin, int end, To to) const {
      const auto fetch_all = [&](unsigned strided) {
        UNROLL_BY(unrolled) for (int g = 0; g < G; g++) {
          const Run<T, Packed> run{starts[g], strided >> g & 1 ? parked.a.column_stride() : (long long)sizeof(T)};
          if (g >= begin && g < end) Share<T, Packed>::fetch(run.from(8 * step % unsigned(Width)), to(g));
        }
      };
      // Few rows are strided, and without any the addresses are much cheaper.
      if (Packed || O == Order::RowMajor || !warp_any(strided)) fetch_all(0);
      else fetch_all(strided);
    }
    DEVICE static Pair<T> fragment(const T* entries) { return Pair<T>::in(entries + Fragment<T>::column()); }
  };

  DEVICE static void run(const Args& args, long long k) {
    const int m = args.shape.m, n = args.shape.n, rank = min(m, n), warp = warp_index();
    const A source = args.source.at<T, O>(k), a = args.factors.at<T, O>(k);
    const Shared shared;
    UNROLL for (int r = 0; r < Shape::rows; r++) {
      const unsigned short row = warp * Shape::height + 32 * r + lane_index();
      shared.origins[row] = shared.positions[row] = row;
      shared.steps[row] = {row, row};
    }
    sync_warp();

    int column = 0;
    ROLLED for (;; column += Width) {
      const int columns = min(Width, n - column), steps = divide_up(min(column, m), 8);
      if constexpr (Bordered) fetch_border(a, args.pivots.start<int>(k), args.first, column, columns);
      load(source.from_column(column), m, columns);
      if constexpr (Bordered) apply_border(a, args.first, m, column, columns);
      else sync_block();
      if (column > 0) update(a, m, steps);
      sync_warp();
      if (column < m) {
        const int first_warp = column / Shape::height;
        // A second copy of the largest panels would take too long to compile.
        const bool alone = Shape::rows * (is_complex<T> ? 2 : 1) < 4 && first_warp == shared.warps - 1;
        if (warp >= first_warp)
          alone ? factor<true>(m, column, rank, columns) : factor<false>(m, column, rank, columns);
        else if (!alone) Panel<T, Shape>::keep_up_with(column, rank, columns), sync_block();
      }
      if (OnePanel || column + Width >= n) break;
      store(a, column, 0, min(column, m), Width, false);
      park(a, m, column);
      sync_block();
    }
    sync_block();
    store(a, column, 0, m, n - column, true);

    if (warp == 0) report(args, k, rank);
    if constexpr (Bordered) swap_border(a, args.first, m);

    if constexpr (OnePanel) return;
    sync_block();
    // The latest first, as they are the likeliest to be in the cache still.
    ROLLED for (column = min(column, round_up(m, Width)) - Width; column >= 0; column -= Width) {
      unpark(a, m, column);
      sync_block();
      store(a, column, column, m, Width, false);
      sync_warp();
    }
  }

  DEVICE static int top() { return warp_index() * Shape::height; }

  DEVICE static void report(const Args& args, long long k, int rank) {
    int* const pivots = args.pivots.start<int>(k);
    unsigned steps_from_failure = 0;
    for (int step = lane_index(); step < rank; step += 32) {
      const int position = Shared().steps[step].position;
      pivots[step] = args.pivot_number(position & ~Step::is_zero);
      if (position & Step::is_zero) steps_from_failure = max(steps_from_failure, unsigned(rank - step));
    }
    steps_from_failure = warp_max(steps_from_failure);
    if (lane_index() == 0) args.report(k, steps_from_failure ? rank + 1 - steps_from_failure : 0);
  }

  DEVICE static Panel<T, Shape> panel_at(int column) {
    const Shared shared;
    return {shared.strip, shared.solved,          shared.candidates, shared.steps,
            warp_index(), column / Shape::height, shared.warps};
  }

  // The phases are outlined because each fills the registers by itself.
  OUTLINED static void load(A panel, int m, int columns) {
    const Shared shared;
    Slab<T, Shape, O, Packed>{top(), 0, m, columns}.load(
        [&](int row) { return row_of<Packed>(panel.traced(), row); },
        [&](int row) { return shared.strip.row(shared.positions[row]); });
  }

  // Calls `visit(place in shared memory, entry, whether it exists)` for the `border` rows above a panel.
  template <class Visit> DEVICE static void for_each_above(A a, int border, int column, int columns, Visit visit) {
    const A above = a.from(-border, column).traced();
    ROLLED for (int row = warp_index(); row < border; row += Shared().warps) {
      UNROLL for (int first = 0; first < Width; first += 32) {
        const int j = first + lane_index();
        if (j < Width) visit(Shared().solved.row(row) + j, &above(row, j), j < columns);
      }
    }
  }

  DEVICE static int* border_pivots() { return reinterpret_cast<int*>(Shared().diagonal->divisors); }

  // Starts to copy the rows above a panel, and the border's triangle and pivots.
  OUTLINED static void fetch_border(A a, const int* pivots, int border, int column, int columns) {
    for_each_above(a, border, column, columns,
                   [](T* place, const T* entry, bool exists) { fetch_value(place, entry, exists ? sizeof(T) : 0); });
    const int i = thread_index();
    if (i >= border) return;
    fetch_value(border_pivots() + i, in_device_memory(pivots) - border + i);
    const A corner = a.from(-border, -border).traced();
    ROLLED for (int j = 0; j < i; j++) fetch_value(&Shared().diagonal->lower[i][j], &corner(i, j));
  }

  // The border's L, in the present order of this thread's rows.
  DEVICE static void read_border(T (&multipliers)[Shape::rows][8], A l, int border, int m) {
    UNROLL for (int r = 0; r < Shape::rows; r++) {
      const int origin = min(int(Shared().origins[panel_at(0).row(r)]), m - 1);
      UNROLL for (int k = 0; k < 8; k++) multipliers[r][k] = k < border ? l(origin, k) : T{};
    }
  }

  OUTLINED static void apply_border(A a, int border, int m, int column, int columns) {
    const Shared shared;
    T multipliers[Shape::rows][8];
    read_border(multipliers, a.from(0, -border).traced(), border, m);
    sync_block();
    if (warp_index() == 0) {
      ROLLED for (int step = 0; step < border; step++) {
        const int pivot = border_pivots()[step] - 1;
        T* const upper = shared.solved.row(step);
        T* const lower = pivot < border ? shared.solved.row(pivot) : shared.strip.row(shared.positions[pivot - border]);
        UNROLL for (int first = 0; first < Width; first += 32) {
          const int j = first + lane_index();
          if (j >= Width) break;
          const T held = upper[j];
          upper[j] = lower[j], lower[j] = held;
        }
      }
      if (border > 1) shared.diagonal->template solve<Diagonal::Unit, Width>(shared.solved);
    }
    sync_block();
    for_each_above(a, border, column, columns, [](const T* place, T* entry, bool exists) {
      if (exists) *entry = *place;
    });
    panel_at(0).subtract_solved(multipliers, border, 0, columns, [](int) { return true; });
    sync_warp();
  }

  OUTLINED static void swap_border(A a, int border, int m) {
    const A l = a.from(0, -border).traced();
    T multipliers[Shape::rows][8];
    read_border(multipliers, l, border, m);
    sync_block();
    UNROLL for (int r = 0; r < Shape::rows; r++) UNROLL for (int k = 0; k < 8; k++) {
      const int row = panel_at(0).row(r);
      if (k < border && row < m) l(row, k) = multipliers[r][k];
    }
  }

  OUTLINED static void update(A a, int m, int steps) {
    const Shared shared;
    const ParkedFragments left{{a.traced(), m}};
    substitute<Shape, Diagonal::Unit>(shared.strip, *shared.diagonal, left, 0, steps, divide_up(m, 8));
  }

  template <bool Alone> OUTLINED static void factor(int m, int column, int rank, int columns) {
    const Shared shared;
    const Panel<T, Shape> panel = panel_at(column);
    typename Panel<T, Shape>::Eight rows;
    UNROLL for (int r = 0; r < Shape::rows; r++) rows.position[r] = panel.row(r) < m ? panel.row(r) : rows.absent;
    panel.template factor<Alone>(rows, column, rank, columns);

    int origins[Shape::rows];
    UNROLL for (int r = 0; r < Shape::rows; r++) origins[r] = shared.origins[panel.row(r)];
    meet(Alone);
    UNROLL for (int r = 0; r < Shape::rows; r++) {
      if (rows.position[r] < column) continue;
      shared.origins[rows.position[r]] = origins[r];
      shared.positions[origins[r]] = rows.position[r];
      shared.slots(column)[origins[r]] = panel.row(r);
    }
  }

  // Writes the positions from `begin` to `end` to their final places. If the strip was `just_factored`, the rows from
  // `column` on are still in their slots.
  OUTLINED static void store(A a, int column, int begin, int end, int columns, bool just_factored) {
    const Shared shared;
    const auto in_strip = [&](int row) {
      return shared.strip.row(just_factored && row >= column && row < end ? shared.slots(column)[shared.origins[row]]
                                                                          : row);
    };
    Slab<T, Shape, O, Packed>{top(), begin, end, columns}.template store<Use::Once>(
        in_strip, [&](int row) { return row_of<Packed>(a.traced().from_column(column), row); });
  }

  OUTLINED static void park(A a, int m, int column) {
    const Parked parked{a.traced(), m};
    Slab<T, Shape, Order::RowMajor, Packed>{top(), column, m, Width}.template store<Use::Again>(
        [&](int row) { return parked.shared.strip.row(row); }, [&](int row) { return parked.slot(row, column); });
  }

  OUTLINED static void unpark(A a, int m, int column) {
    const Parked parked{a.traced(), m};
    if (top() + Shape::height <= column) return;
    Slab<T, Shape, Order::RowMajor, Packed>{top(), column, m, Width}.load(
        [&](int row) { return parked.row(row, column); }, [&](int row) { return parked.shared.strip.row(row); });
  }
};

}  // namespace magma
