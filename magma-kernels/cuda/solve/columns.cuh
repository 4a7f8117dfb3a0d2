// Substitution for very many right-hand sides, shaped like a matrix product. Each warp has its own columns of X and
// goes down them a tile at a time: it subtracts what the solved rows contribute, reading them back from device memory,
// and then solves the tile. So no warp waits for another's solve, and neither registers nor shared memory grow with the
// order. The warps of a block share the stream of the triangle.
#pragma once
#include "block/pieces.cuh"
#include "block/substitute.cuh"
#include "pivot.cuh"

namespace magma {

// `Packed` is as for `StripSolve`. Rows can be swapped only after a solve with the identity, whose rows then live in
// their final places from the start.
template <class T, class Shape, int Warps, class S, Order OrderA, Order OrderX, bool Packed> struct ColumnSolve {
  using Args = SolveArgs;
  static_assert(!S::pivots || (S::pivots_after && S::identity));
  static constexpr int Width = Shape::width, G = Shape::groups;
  static constexpr int stages = 4, ahead = stages - 1;
  template <Order O> static constexpr int piece = Packed && O == Order::RowMajor ? Pack<T>::size : 1;

  // As `TileShape::columns_bytes` counts it. Two tables of rows follow if there are pivots.
  struct alignas(16) Shared {
    T triangle[stages][8 * G][8];
    T x[Warps][stages][8 * Strip<T, Width>::pitch];
    Divisor<T> divisors[Warps][8];
  };
  DEVICE static Shared& shared() { return *reinterpret_cast<Shared*>(shared_memory()); }
  // Where each row of X lives, as `near_row_of` takes it.
  DEVICE static int* places() { return reinterpret_cast<int*>(&shared() + 1); }

  DEVICE static void run(const Args& args, long long block) {
    const int n = args.shape.m;
    const Job job(block, divide_up(args.shape.n, Warps * Width));
    if constexpr (S::pivots) {
      int* const swaps = places() + round_up(n, 8);
      const int* const pivots = args.pivots.start<int>(job.matrix);
      for (int row = thread_index(); row < n; row += 32 * Warps) swaps[row] = read_pivot(pivots, row, n);
      sync_block();
      for (int row = thread_index(); row < round_up(n, 8); row += 32 * Warps) {
        places()[row] = (row < n ? source_row(swaps, n, row) : row) * sizeof(T);
      }
    }
    const Matrix<T, OrderA> a = args.triangles.at<T, OrderA>(job.matrix);
    const Matrix<T, OrderX> x = args.x.at<T, OrderX>(job.matrix);
    if constexpr (S::lower != Diagonal::NoSweep) sweep<S::lower, true>(a, x, n, args.shape.n, job.part * Warps * Width);
    if constexpr (S::upper != Diagonal::NoSweep)
      sweep<S::upper, false>(a, x, n, args.shape.n, job.part * Warps * Width);
  }

  // One sweep of a warp. A step joins the tile from group `top` on with the eight unknowns of group `step`. A tile's
  // steps go from `start`, the same for all tiles, through its own groups.
  template <Diagonal D, bool Forward> struct Sweep {
    static constexpr int direction = Forward ? 1 : -1;
    Matrix<T, OrderA> a;
    Matrix<T, OrderX> x;  // from the warp's first column on
    int n, groups, warp, first_column, columns, start;
    int next_top, next_step;  // what to fetch next
    unsigned stage;

    DEVICE static int last_step(int top) { return Forward ? top + G - 1 : top; }
    // Above its diagonal the identity stays zero in the forward sweep, and those rows are neither written nor read.
    DEVICE bool is_above_diagonal(int step) const { return S::identity && 8 * step < first_column; }
    DEVICE bool takes_part(int step) const {
      return columns > 0 && (Forward ? step >= 0 && !is_above_diagonal(step) : step < groups);
    }
    DEVICE bool starts_unwritten(int step) const { return Forward ? S::identity : is_above_diagonal(step); }

    DEVICE void run() {
      const int first_top = next_top;
      ROLLED for (stage = 0; stage < ahead; stage++) {
        if (stage > 0) wait_for_copies<ahead>();
        fetch(stage);
      }
      ROLLED for (int top = first_top; Forward ? top < groups : top >= 0; top += direction * G) {
        Accumulator<T, G, Width, Shape::tensor> tile = {};
        int step = start;
        ROLLED for (; Forward ? step < top : step >= top + G; step += direction) {
          arrive();
          fetch(stage + ahead);
          if (takes_part(step)) subtract(tile, 0, G);
        }
        ROLLED for (; Forward ? step < top + G : step >= top; step += direction) {
          arrive();
          if (takes_part(step)) solve(tile, step, step - top);
          fetch(stage + ahead);
          const int begin = Forward ? step - top + 1 : 0, end = Forward ? G : step - top;
          if (takes_part(step) && begin < end) subtract(tile, begin, end);
        }
      }
    }

    DEVICE void arrive() {
      stage = (stage + 1) % stages;
      wait_for_copies<ahead - 1>();
      sync_block();
    }

    // Unless `guarded`, all of the step's entries exist.
    template <class Visit> DEVICE void for_each_piece_of_x(int step, unsigned stage, bool guarded, Visit visit) const {
      const Strip<T, Width> rows{shared().x[warp][stage % stages]};
      const auto for_each = [](auto visit) {
        for_each_piece<8, Width, piece<OrderX>, OrderX, 32>(lane_index(), visit);
      };
      // All look-ups come first, as none may pass a copy.
      int places_of[divide_up(8 * Width / piece<OrderX>, 32)], next = 0;
      for_each([&](int i, int further, int) {
        places_of[next++] = S::pivots ? (places() + 8 * step + i)[further] : (8 * step + i + further) * sizeof(T);
      });
      next = 0;
      for_each([&](int i, int further, int column) {
        const int given = !guarded ? Width : Packed || 8 * step + i + further < n ? columns - column : 0;
        visit(near_row_of<Packed>(x.from_column(column), places_of[next++]), rows.from(i).row(further) + column, given);
      });
    }

    DEVICE void fetch(unsigned stage) {
      const int top = next_top, step = next_step;
      next_top += step == last_step(top) ? direction * G : 0;
      next_step = step == last_step(top) ? start : step + direction;
      if (Forward ? top >= groups || step < 0 : top < 0 || step >= groups) return;
      // Rows outside the matrix only ever affect one another, so they need zeros only in their own step.
      const auto fetch_step = [&](bool is_ragged) {
        for_each_piece<8 * G, 8, piece<OrderA>, OrderA, 32 * Warps>(
            thread_index(), [&](unsigned i, int further, int j) {
              const int row = 8 * top + i;
              const auto run = OrderA == Order::RowMajor
                                   ? near_row_of<Packed>(a.from(0, j).from(0, 8 * step), (row + further) * sizeof(T))
                                   : row_of<Packed>(a.from(row, j).from(0, 8 * step).from(further, 0), 0);
              T* const to = &shared().triangle[stage % stages][i / 8 * 8 + Fragment<T>::slot(i % 8)][j] + 8 * further;
              const bool has_row = unsigned(row + further) < n;
              if (is_ragged || has_row)
                run.template fetch<piece<OrderA>>(to, !is_ragged || (has_row && 8 * step + j < n) ? 8 : 0);
            });
        if (!takes_part(step) || (unsigned(step - top) < G && starts_unwritten(step))) return;
        const auto fetch_x = [](auto run, T* to, int given) { run.template fetch<piece<OrderX>>(to, given); };
        // With one piece to a thread, the guards cost less than the choice.
        if (Packed || is_ragged || columns < Width) for_each_piece_of_x(step, stage, true, fetch_x);
        else for_each_piece_of_x(step, stage, false, fetch_x);
      };
      if (Packed || 8 * step + 8 <= n) fetch_step(false);
      else fetch_step(true);
    }

    template <class Tile> DEVICE void subtract(Tile& tile, int begin, int end) const {
      Pair<T> fragments[G];
      UNROLL for (int g = 0; g < G; g++) {
        const Pair<T> pair = Pair<T>::in(&shared().triangle[stage][8 * g + lane_index() / 4][Fragment<T>::column()]);
        fragments[g] = {{conjugate_if<S::conjugate>(pair.at[0]), conjugate_if<S::conjugate>(pair.at[1])}};
      }
      tile.subtract(fragments, Strip<T, Width>{shared().x[warp][stage]}, begin, end);
    }

    // Adds group `own` of the tile to its right-hand sides, solves it and writes it out.
    template <class Tile> DEVICE void solve(const Tile& tile, int step, int own) const {
      const Strip<T, Width> unknowns{shared().x[warp][stage]};
      if (starts_unwritten(step)) {
        const int diagonal = 8 * step + Fragment<T>::row() - first_column - Fragment<T>::column();
        UNROLL for (int column = 0; column < Width; column += 8) {
          Fragment<T>::in(unknowns, 0,
                          column) = {{from_real<T>(diagonal == column), from_real<T>(diagonal == column + 1)}};
        }
      }
      tile.visit_group(own, [&](int column, Pair<T> sums) {
        const Pair<T> b = Fragment<T>::in(unknowns, 0, column);
        Fragment<T>::in(unknowns, 0, column) = {{add(b.at[0], sums.at[0]), add(b.at[1], sums.at[1])}};
      });
      solve_group<D, Forward>(shared().triangle[stage] + 8 * own, unknowns, shared().divisors[warp], n - 8 * step);
      for_each_piece_of_x(step, stage, true, [](auto run, const T* from, int given) {
        run.template write<piece<OrderX>, 1, Use::Again>(from, given);
      });
      sync_warp();
    }
  };

  template <Diagonal D, bool Forward>
  OUTLINED static void sweep(Matrix<T, OrderA> a, Matrix<T, OrderX> x, int n, int columns, int block_column) {
    const int warp = warp_index(), first = block_column + warp * Width, groups = divide_up(n, 8);
    // A tile that is not full comes first, where it has the fewest steps. It has at least `ahead`, if need be empty
    // ones, so that no row is fetched before it is solved.
    const int first_step = Forward && S::identity ? block_column / 8 : 0;
    const int top = Forward ? groups - round_up(groups - first_step, G) : (groups - 1) / G * G;
    const int start = Forward ? min(first_step, top + G - ahead) : max(groups, top + ahead) - 1;
    sync_block();
    Sweep<D, Forward>{a.traced(), x.traced().from_column(first), n, groups, warp, first, columns - first, start, top,
                      start}
        .run();
  }

  // Solves `unknowns` with the 8 x 8 block on the diagonal, of which `rows` are inside the matrix.
  template <Diagonal D, bool Forward>
  DEVICE static void solve_group(const T (*block)[8], Strip<T, Width> unknowns, Divisor<T>* divisors, int rows) {
    if constexpr (D == Diagonal::Stored) {
      const int i = lane_index() % 8;
      const T diagonal = conjugate_if<S::conjugate>(block[Fragment<T>::slot(i)][i]);
      const auto divisor = Divisor<T>::of(choose(i < rows, diagonal, from_real<T>(1)));
      if (lane_index() < 8) divisors[i] = divisor;
    }
    sync_warp();
    EightRows<T, Width> eight;
    if (eight.has_lane(0)) {
      eight.load([&](int i) { return unknowns.row(i); });
      solve_eight<D, Forward, S::conjugate>(eight.x, [&](int i) { return block[Fragment<T>::slot(i)]; }, divisors);
      eight.store([&](int i) { return unknowns.row(i); });
    }
    sync_warp();
  }
};

}  // namespace magma
