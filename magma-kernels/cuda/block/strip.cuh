// A strip of a few columns in shared memory, and its way to and from device memory.
#pragma once
#include "args.cuh"
#include "scalar.cuh"

namespace magma {

// Each warp has `height` consecutive rows of a strip, in `groups` of eight.
template <int Width, int RowsPerThread, bool Tensor> struct TileShape {
  static constexpr int width = Width, rows = RowsPerThread, height = 32 * rows, groups = height / 8;
  static constexpr bool tensor = Tensor;

  DEVICE static int block_height() { return block_threads() * rows; }
};

// Rows are contiguous. A `Direction` of -1 counts them from the bottom, which makes an upper triangle a lower one.
template <class T, int Width, int Direction = 1> struct Strip {
  // An odd number of packs, so that a thread per row meets no bank conflict.
  static constexpr int pitch = Width + Pack<T>::size;
  T* origin;

  DEVICE T* row(int i) const { return origin + i * (Direction * pitch); }
  DEVICE Strip from(int i, int column = 0) const { return {row(i) + column}; }
};

// The entries of a row in device memory. If `Packed`, they are contiguous and aligned to 16 bytes.
template <class T, bool Packed> struct Run {
  T* start;
  long long stride;  // in bytes

  DEVICE T* at(int column) const { return Packed ? start + column : add_bytes(start, column * stride); }
  DEVICE Run from(int column) const { return {at(column), stride}; }

  // These copy `N` entries to or from a row in shared memory: neighbours if `Packed`, else every `Step`-th. The run has
  // `given` entries, and past them shared memory gets zeros.
  template <int N, int Step = 1> DEVICE void fetch(T* to, int given) const {
    using V = Vector<T, N>;
    if constexpr (Packed) fetch_value(&V::in(to), &V::in(start), min(max(given, 0), N) * int(sizeof(T)));
    else UNROLL for (int i = 0; i < N * Step; i += Step) fetch_value(to + i, at(i), i < given ? sizeof(T) : 0);
  }
  template <int N, int Step, Use U> DEVICE void write(const T* from, int given) const {
    using V = Vector<T, N>;
    V vector;
    if constexpr (Step == 1) vector = V::in(from);
    else UNROLL for (int i = 0; i < N; i++) vector.at[i] = from[i * Step];
    if (Packed && given >= N) store_value<U>(&V::in(start), vector);
    else UNROLL for (int i = 0; i < N; i++) if (i * Step < given) store_value<U>(at(i * Step), vector.at[i]);
  }
};

// `Aligned` promises that each column of `a`, or each row in row-major order, is aligned to 16 bytes.
template <bool Aligned = false, class T, Order O>
DEVICE Run<T, Aligned && O == Order::RowMajor> row_of(Matrix<T, O> a, int row) {
  return {&a(row, 0), a.column_stride()};
}

// The same with one multiplication in place of three, for a row below 2^28. It comes times `sizeof(T)`.
template <bool Aligned = false, class T, Order O>
DEVICE Run<T, Aligned && O == Order::RowMajor> near_row_of(Matrix<T, O> a, unsigned scaled_row) {
  return {add_bytes(a.start, scaled_row, (unsigned long long)a.row_stride() / sizeof(T)), a.column_stride()};
}

// A warp's rows of a strip. Its lanes go along whichever way is contiguous in device memory, and each moves as many
// entries at a time as a pack has. `Packed` is that of the `Run`s, if they are rows of a row-major matrix.
template <class T, class Shape, Order O, bool Packed = false> struct Slab {
  int top;         // the warp's first row
  int begin, end;  // the rows that take part
  int columns;

  // `from(row)` is a `Run` and `to(row)` a row of a strip. Past the last row and column, the strip gets zeros.
  template <class From, class To> DEVICE void load(From from, To to) const {
    for_each_move(from, to, [](auto run, T* place, int given) { run.template fetch<N, step>(place, given); });
    wait_for_copies();
  }

  // `from(row)` is a row of a strip and `to(row)` a `Run`.
  template <Use U, class From, class To> DEVICE void store(From from, To to) const {
    if (top + Shape::height <= begin || top >= end) return;
    for_each_move(to, from, [](auto run, const T* place, int given) { run.template write<N, step, U>(place, given); });
  }

 private:
  static constexpr bool along_rows = O == Order::RowMajor;
  static constexpr int N = Pack<T>::size, per_row = Shape::width / N, moves = Shape::rows * per_row;
  // Lanes that share a row but cannot move packs interleave, so that each instruction covers whole sectors.
  static constexpr int step = along_rows && !Packed ? per_row : 1;

  DEVICE int row(unsigned move) const {
    return top + (along_rows ? move * 32 / per_row + lane_index() / per_row : move / per_row * 32 + lane_index());
  }
  DEVICE static int column(unsigned move) { return (along_rows ? lane_index() : move) % per_row * (step > 1 ? 1 : N); }

  // Calls `visit(run, place in the strip, entries that exist)` for this lane's moves in the rows from `begin` on.
  template <class InMemory, class InStrip, class Visit>
  DEVICE void for_each_move(InMemory in_memory, InStrip in_strip, Visit visit) const {
    // A few at a time keep the code short. Their addresses come first, as no look-up may pass a copy.
    constexpr int batch = per_row < 4 ? per_row : 4, same_row = along_rows ? 1 : batch;
    const auto loop = [&](bool guarded) {
      ROLLED for (unsigned first = 0; first < moves; first += batch) {
        decltype(in_memory(0)) runs[batch / same_row];
        T* places[batch / same_row];
        UNROLL for (int i = 0; i < batch; i += same_row) {
          runs[i / same_row] = in_memory(row(first + i)), places[i / same_row] = in_strip(row(first + i));
        }
        UNROLL for (int i = 0; i < batch; i++) {
          const int its_row = row(first + i / same_row * same_row), its_column = column(first) + i % same_row * N;
          const int given = !guarded ? Shape::width : its_row < end ? columns - its_column : 0;
          if (!guarded || its_row >= begin)
            visit(runs[i / same_row].from(its_column), places[i / same_row] + its_column, given);
        }
      }
    };
    if (top >= begin && top + Shape::height <= end && columns >= Shape::width) loop(false);
    else loop(true);
  }
};

}  // namespace magma
