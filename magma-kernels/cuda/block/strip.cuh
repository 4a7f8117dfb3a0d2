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

  DEVICE static constexpr int bytes(int rows) { return rows * pitch * sizeof(T); }
  DEVICE T* row(int i) const { return origin + i * (Direction * pitch); }
  DEVICE Strip from(int i, int column = 0) const { return {row(i) + column}; }
};

// The entries of a row in device memory. If `Packed`, they are contiguous and aligned to 16 bytes.
template <class T, bool Packed> struct Run {
  T* start;
  long long stride;  // in bytes

  DEVICE T* at(int column) const { return Packed ? start + column : add_bytes(start, column * stride); }
  DEVICE Run from(int column) const { return {at(column), stride}; }

  // Starts to copy the vector at `column` to shared memory, with zeros for the entries from `columns` on.
  template <class V, Use U> DEVICE void fetch(T* to, int column = 0, int columns = V::size) const {
    if constexpr (Packed) fetch_value<U>(&V::in(to), &V::in(at(column)), min(max(columns - column, 0), V::size) * int(sizeof(T)));
    else UNROLL for (int i = 0; i < V::size; i++) fetch_value<U>(to + i, at(column + i), column + i < columns ? sizeof(T) : 0);
  }
  // The entries from `columns` on are not written.
  template <Use U, class V> DEVICE void write(int column, int columns, V vector) const {
    if (Packed && column + V::size <= columns) store_value<U>(&V::in(at(column)), vector);
    else UNROLL for (int i = 0; i < V::size; i++) if (column + i < columns) store_value<U>(at(column + i), vector.at[i]);
  }
};

// `Aligned` promises that each column of `a`, or each row in row-major order, is aligned to 16 bytes.
template <bool Aligned = false, class T, Order O> DEVICE Run<T, Aligned && O == Order::RowMajor> row_of(Matrix<T, O> a, int row) {
  return {&a(row, 0), a.column_stride()};
}

// A warp's rows of a strip. Its lanes go along whichever way is contiguous in device memory.
template <class T, class Shape, Order O> struct Slab {
  static constexpr int packs_per_row = Shape::width / Pack<T>::size, packs = Shape::rows * packs_per_row;
  int top;         // the warp's first row
  int begin, end;  // the rows that take part
  int columns;

  DEVICE int row(int i) const {
    return top + (O == Order::ColumnMajor ? i / packs_per_row * 32 + lane_index() : i * 32 / packs_per_row + lane_index() / packs_per_row);
  }
  DEVICE int column(int i) const { return (O == Order::ColumnMajor ? i : lane_index()) % packs_per_row * Pack<T>::size; }

  // `from(row)` is a `Run` and `to(row)` a row of a strip. Past the last row and column, the strip gets zeros.
  template <Use U, class From, class To> DEVICE void load(From from, To to) const {
    // A few rows' addresses at a time, because the compiler moves no look-up across a copy.
    constexpr int rows = packs / same_row, batch = rows < 8 ? rows : 8;
    const auto copy_all = [&](auto copy_row) {
      UNROLL for (int first = 0; first < rows; first += batch) {
        decltype(from(0)) runs[batch];
        T* places[batch];
        UNROLL for (int r = 0; r < batch; r++) runs[r] = from(row((first + r) * same_row)), places[r] = to(row((first + r) * same_row));
        UNROLL for (int r = 0; r < batch; r++) UNROLL for (int j = 0; j < same_row; j++) {
          const int i = (first + r) * same_row + j;
          copy_row(row(i), [&](int columns) { runs[r].template fetch<Pack<T>, U>(places[r] + column(i), column(i), columns); });
        }
      }
    };
    if (is_whole()) copy_all([](int, auto copy) { copy(Shape::width); });
    else copy_all([&](int row, auto copy) { if (row >= begin) copy(row < end ? columns : 0); });
    wait_for_copies();
  }

  // `from(row)` is a row of a strip and `to(row)` a `Run`.
  template <Use U, class From, class To> DEVICE void store(From from, To to) const {
    const auto copy = [&](int i, int columns) {
      const T* const source = from(row(i));
      const auto run = to(row(i));
      UNROLL for (int j = i; j < i + same_row; j++) run.template write<U>(column(j), columns, Pack<T>::in(source + column(j)));
    };
    if (is_whole()) UNROLL for (int i = 0; i < packs; i += same_row) copy(i, Shape::width);
    else if (top + Shape::height > begin && top < end) {
      UNROLL for (int i = 0; i < packs; i += same_row) if (row(i) >= begin && row(i) < end) copy(i, columns);
    }
  }

 private:
  static constexpr int same_row = O == Order::ColumnMajor ? packs_per_row : 1;

  // A whole slab needs no guards.
  DEVICE bool is_whole() const { return top >= begin && top + Shape::height <= end && columns >= Shape::width; }
};

}  // namespace magma
