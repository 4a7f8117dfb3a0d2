// Forward substitution on a strip, eight rows at a step. It is the left-looking update of LU and, mirrored or not,
// either half of a solve.
#pragma once
#include "block/accumulator.cuh"
#include "block/strip.cuh"
#include "block/team.cuh"
#include "solve/sweeps.cuh"

namespace magma {

// Solves eight unknowns of K columns in registers. `row(i)` points to row i of the triangle, in shared memory.
template <Diagonal D, bool Forward = true, bool Conjugate = false, class T, int K, class Row>
DEVICE void solve_eight(T (&x)[8][K], Row row, const Divisor<T>* divisors = nullptr) {
  constexpr int N = Pack<T>::size;
  UNROLL for (int step = 0; step < 8; step++) {
    const int i = Forward ? step : 7 - step;
    // The unknown that was solved last comes last.
    UNROLL for (int first = 0; first < step; first += N) {
      const Pack<T> pack = Pack<T>::in(row(i) + (Forward ? first : 8 - N - first));
      UNROLL for (int known = first; known < first + N; known++) UNROLL for (int k = 0; k < K; k++) {
        const int j = Forward ? known : 7 - known;
        if (known < step) x[i][k] = subtract_product(x[i][k], conjugate_if<Conjugate>(pack.at[j % N]), x[j][k]);
      }
    }
    if constexpr (D == Diagonal::Stored) UNROLL for (int k = 0; k < K; k++) x[i][k] = divisors[i].divide(x[i][k]);
  }
}

// The eight rows `row(i)` of a strip, with one or two columns to each lane.
template <class T, int Width> struct EightRows {
  static constexpr int K = divide_up(Width, 32);
  T x[8][K];

  DEVICE static bool has_lane(int first) { return K * lane_index() >= first && K * lane_index() < Width; }
  template <class Row> DEVICE void load(Row row) {
    UNROLL for (int i = 0; i < 8; i++) {
      const Vector<T, K> vector = Vector<T, K>::in(row(i) + K * lane_index());
      UNROLL for (int k = 0; k < K; k++) x[i][k] = vector.at[k];
    }
  }
  template <class Row> DEVICE void store(Row row, int from = 0) const {
    UNROLL for (int i = 0; i < 8; i++) {
      Vector<T, K> vector;
      UNROLL for (int k = 0; k < K; k++) vector.at[k] = x[i][k];
      if (i >= from) Vector<T, K>::in(row(i) + K * lane_index()) = vector;
    }
  }
};

// Where the warp that owns a step spreads out the triangle's 8 x 8 block on the diagonal.
template <class T> struct alignas(16) DiagonalBlock {
  static constexpr int bytes = 96 * sizeof(T);  // keeps what follows aligned to 128
  T lower[8][8];
  Divisor<T> divisors[8];

  // Past the matrix, the diagonal is padded with ones.
  template <Diagonal D> DEVICE void spread(Pair<T> fragment, bool has_row) {
    static_assert(sizeof(DiagonalBlock) <= bytes);
    const int row = Fragment<T>::row(), column = Fragment<T>::column();
    Pair<T>::in(&lower[row][column]) = fragment;
    if constexpr (D == Diagonal::Stored) {
      const auto divisor =
          Divisor<T>::of(choose(has_row, choose(row % 2 == 0, fragment.at[0], fragment.at[1]), from_real<T>(1)));
      if (row / 2 == column / 2) divisors[row] = divisor;
    }
  }

  // Solves the eight rows at `x`.
  template <Diagonal D, int Width, class Rows> DEVICE void solve(Rows x) const {
    EightRows<T, Width> unknowns;
    sync_warp();
    if (!unknowns.has_lane(0)) return;
    unknowns.load([&](int i) { return x.row(i); });
    solve_eight<D>(unknowns.x, [&](int i) { return lower[i]; }, divisors);
    unknowns.store([&](int i) { return x.row(i); }, D == Diagonal::Unit);
  }
};

// The four lanes that have the same row copy its eight entries of a step together, each sector in one instruction.
template <class T, bool Packed> struct Share {
  static constexpr int size = Packed && sizeof(T) < 16 ? 2 : 1;

  DEVICE static int column() { return lane_index() % 4 * size; }
  // `run` starts at `column()`, and has `columns` entries.
  DEVICE static void fetch(Run<T, Packed> run, T* to, int columns = 8) {
    UNROLL for (int at = 0; at < 8; at += 4 * size) run.from(at).template fetch<size>(to + column() + at, columns - at);
  }
};

// Solves for the groups of rows from `first` to `last` of the strip `x`, and updates the groups from there to `end`.
// `first` is the first group of a warp. Every warp of the block calls it, once it can see its own rows, and can see
// them again after a `sync_warp`.
//
// While a warp's rows are in accumulators, their place in the strip is a queue for its rows of the lower trapezoid,
// several steps deep. `left` works out each address afresh: ptxas 13.0 miscompiles a conditional step of a 64-bit
// pointer that it has spilled, by guarding the spill with the predicate that the addition's carry has overwritten.
//   left.seek(row, step)                 comes before each fetch; `row` is the lane's in the warp's first group
//   left.has_row(group)                  whether the lane's row of a group is inside the matrix
//   left.fetch<G>(step, begin, end, to)  starts to copy the lane's `Share` of eight entries in some groups' rows
//   left.fragment(entries)               the lane's fragment of eight entries that were copied so
template <class Shape, Diagonal D, class T, int Direction, class Left>
DEVICE void substitute(Strip<T, Shape::width, Direction> x, DiagonalBlock<T>& block, Left left, int first, int last,
                       int end) {
  constexpr int G = Shape::groups;
  constexpr unsigned depth = Shape::width / 8 < 4 ? Shape::width / 8 : 4;
  const int top = warp_index() * G, stop = min(last, top + G);
  const int shared_steps = min(last, (block_threads() / 32 - 1) * G);  // those that end in a barrier
  const int row = 8 * top + Fragment<T>::row(), groups = end - top;
  if (first >= stop) return keep_up(shared_steps - first);

  Accumulator<T, G, Shape::width, Shape::tensor> tile;
  tile.load(x.from(8 * top), groups);
  sync_warp();

  // A step of a group is dense and aligned, which `copy_async` needs to be quick.
  T* const queue = x.row(8 * top + (Direction > 0 ? 0 : 7)) + lane_index() / 4 * 8;
  const auto queued = [&](int step, int g) { return queue + g * 8 * Direction * x.pitch + 64 * (step % depth); };
  const auto fetch = [&](int step) {
    if (step >= stop) return;
    left.seek(row, step);
    left.template fetch<G>(step, step - top, groups, [&](int g) { return queued(step, g); });
  };
  ROLLED for (int step = first; step < first + int(depth); step++) {
    if (step > first) wait_for_copies<depth>();
    fetch(step);
  }

  const auto subtract = [&](int step, int begin, bool alone) {
    // The groups past the end repeat the last one.
    Pair<T> fragments[G];
    UNROLL for (int g = 0; g < G; g++) fragments[g] = left.fragment(queued(step, min(g, groups - 1)));
    if (depth == 1) sync_warp(), fetch(step + 1);
    meet(alone);
    tile.subtract(fragments, x.from(8 * step), begin, groups);
  };

  // The steps of the warps above. While their owner solves one, this warp is still subtracting the one before.
  ROLLED for (int step = first; step < min(top, last); step++) {
    wait_for_copies<depth - 1>();
    sync_warp();
    subtract(step, 0, false);
    if (depth > 1) fetch(step + depth);
  }

  // Its own steps. Unrolled, they would not fit in the instruction cache, and every other warp waits for them.
  ROLLED for (int step = top; step < stop; step++) {
    const int own = step - top;
    wait_for_copies<depth - 1>();
    sync_warp();
    block.template spread<D>(left.fragment(queued(step, own)), left.has_row(own));
    sync_warp();
    tile.visit_group(own, [&](int column, Pair<T> pair) { Fragment<T>::in(x, step, column) = pair; });
    block.template solve<D, Shape::width>(x.from(8 * step));
    sync_warp();
    if (step + 1 == end) return;
    subtract(step, own + 1, step >= shared_steps);
    if (depth > 1 && depth < G) fetch(step + depth);
  }
  if (last < end) tile.store(x.from(8 * top), [&](int g) { return top + g >= last && g < groups; });
  keep_up(shared_steps - stop);
}

}  // namespace magma
