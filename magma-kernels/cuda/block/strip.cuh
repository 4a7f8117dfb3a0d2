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

// The entries of a row in device memory.
template <class T> struct Run {
  T* start;
  int stride;
  bool is_packed;  // contiguous, and aligned to 16 bytes

  // Entries from `columns` on read as zero, and are not written.
  template <class V> DEVICE V read(int column, int columns) const {
    if (V::size > 1 && is_packed && column + V::size <= columns) return V::in(start + column);
    V vector;
    UNROLL for (int i = 0; i < V::size; i++) vector.at[i] = column + i < columns ? start[(long long)(column + i) * stride] : T{};
    return vector;
  }
  template <class V> DEVICE void write(int column, int columns, V vector) const {
    if (V::size > 1 && is_packed && column + V::size <= columns) V::in(start + column) = vector;
    else UNROLL for (int i = 0; i < V::size; i++) if (column + i < columns) start[(long long)(column + i) * stride] = vector.at[i];
  }
};

template <class T, Order O> DEVICE bool has_aligned_lines(Matrix<T, O> a) {
  return (reinterpret_cast<unsigned long long>(a.start) | a.ld * sizeof(T)) % 16 == 0;
}

template <class T, Order O> DEVICE Run<T> row_of(Matrix<T, O> a, int row) {
  return {&a(row, 0), O == Order::RowMajor ? 1 : a.ld, O == Order::RowMajor && has_aligned_lines(a)};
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
  DEVICE bool takes_part(int i) const { return row(i) >= begin && row(i) < end; }

  // `from(row)` is a `Run` and `to(row)` a row of a strip. All the warp's rows are written, the others with zeros.
  template <class From, class To> DEVICE void load(From from, To to) const {
    Pack<T> loaded[packs] = {};
    T* places[packs];
    UNROLL for (int i = 0; i < packs; i++) {
      if (takes_part(i)) loaded[i] = from(row(i)).template read<Pack<T>>(column(i), columns);
    }
    UNROLL for (int i = 0; i < packs; i++) places[i] = to(row(i)) + column(i);
    UNROLL for (int i = 0; i < packs; i++) Pack<T>::in(places[i]) = loaded[i];
  }

  // `from(row)` is a row of a strip and `to(row)` a `Run`.
  template <class From, class To> DEVICE void store(From from, To to) const {
    if (top + Shape::height <= begin || top >= end) return;
    constexpr int same_row = O == Order::ColumnMajor ? packs_per_row : 1;
    UNROLL for (int i = 0; i < packs; i += same_row) {
      if (!takes_part(i)) continue;
      const T* const source = from(row(i));
      const Run<T> run = to(row(i));
      UNROLL for (int j = i; j < i + same_row; j++) run.write(column(j), columns, Pack<T>::in(source + column(j)));
    }
  }
};

}  // namespace magma
