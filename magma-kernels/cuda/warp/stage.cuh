// The way between device memory and the lanes of a `WarpTile`. Where lanes would reach their rows in pieces of less
// than a sector, the whole warp copies each matrix in memory order, through a stage in shared memory.
#pragma once
#include "warp/tile.cuh"

namespace magma {

// For matrices of up to N columns. Unless `Exact`, their size is only known at run time, and each group may have its
// own number of columns. With `Lower`, only that triangle is copied.
template <class T, class Tile, int N, Order O, bool Exact, bool StagedLoad, bool StagedStore, bool Lower = false>
class Stage {
  static constexpr int M = Tile::max_m;
  // Odd pitches keep the transposing copy, and the groups of a warp, in different banks.
  static constexpr int ld = O == Order::RowMajor ? M | 1 : Tile::column_pitch;
  static constexpr int pitch = (divide_up(ld * N, Tile::lanes) | 1) * Tile::lanes;

  T* all;
  Matrix<T, O> matrix;
  int m, n;

  DEVICE T& staged(int group, int row, int column) const { return all[group * pitch + column * ld + row]; }
  DEVICE T& staged(int row, int column) const { return staged(lane_index() / Tile::lanes, row, column); }

  static constexpr unsigned minor = O == Order::ColumnMajor ? M : N;
  DEVICE static int row_at(unsigned at) { return O == Order::ColumnMajor ? at % minor : at / minor; }
  DEVICE static int column_at(unsigned at) { return O == Order::ColumnMajor ? at / minor : at % minor; }

  template <int Lanes> DEVICE static T* start_in(int lane, T* start) {
    const unsigned long long address = reinterpret_cast<unsigned long long>(start);
    const unsigned long long high = shuffle<Lanes>(int(address >> 32), lane);
    return in_device_memory(reinterpret_cast<T*>(high << 32 | unsigned(shuffle<Lanes>(int(address), lane))));
  }

  // Calls `copy(entry in device memory, entry on the stage)` for the matrices of all groups that take part.
  template <class Copy> DEVICE void for_each_entry(bool takes_part, Copy copy) const {
    T* const first = start_in<32>(0, matrix.start);
    const bool follows_on = takes_part && m == M && n >= N &&
                            matrix.start == first + lane_index() / Tile::lanes * (M * N) &&
                            (M * N == minor || matrix.pitch == minor * sizeof(T));
    if (warp_any(!follows_on)) return for_each_scattered_entry(takes_part ? matrix.start : nullptr, copy);

    // The warp's matrices are one stretch of memory, as they usually are.
    constexpr int entries = Tile::groups * M * N;
    UNROLL for (int base = 0; base < entries; base += 32) {
      const unsigned at = base + lane_index(), within = at % (M * N);
      if ((base + 32 <= entries || at < entries) && (!Lower || row_at(within) >= column_at(within)))
        copy(first[at], staged(at / (M * N), row_at(within), column_at(within)));
    }
  }

  // A team of lanes takes one matrix at a time.
  template <class Copy> DEVICE void for_each_scattered_entry(T* start, Copy copy) const {
    constexpr int covering = power_of_two_above(M * N), team = covering > 32            ? 32
                                                               : covering < Tile::lanes ? Tile::lanes
                                                                                        : covering;
    ROLLED for (int group = lane_index() / team; group < Tile::groups; group += 32 / team) {
      const Matrix<T, O> theirs{start_in<32>(group * Tile::lanes, start), matrix.pitch};
      const int columns = Exact ? N : shuffle<32>(n, group * Tile::lanes);
      UNROLL for (int base = 0; base < M * N; base += team) {
        const unsigned at = base + lane_index() % team;
        const int row = row_at(at), column = column_at(at);
        if (theirs.start && at < M * N && row < m && column < columns && (!Lower || row >= column))
          copy(theirs(row, column), staged(group, row, column));
      }
    }
  }

 public:
  static constexpr int bytes =
      N > 0 && (StagedLoad || StagedStore) ? round_up(Tile::groups * pitch * sizeof(T), 16) : 0;

  DEVICE Stage(char* memory, Matrix<T, O> matrix, int m, int n)
      : all(reinterpret_cast<T*>(memory)), matrix(matrix), m(m), n(n) {}

  // Reading is `fetch`, `wait` and `get`.
  DEVICE void fetch() const {
    if constexpr (StagedLoad) for_each_entry(true, [](const T& from, T& to) { fetch_value(&to, &from); });
  }
  DEVICE void wait() const {
    if constexpr (StagedLoad) wait_for_copies(), sync_warp();
  }
  // Zero for a row that does not `exist` and past the last column.
  DEVICE T get(int row, int column, bool exists) const {
    if (!exists || (!Exact && column >= n)) return T{};
    return StagedLoad ? staged(row, column) : matrix(row, column);
  }

  // Writing is `put` and `flush`, after a `sync_warp` if the lanes have read from here.
  DEVICE void put(int row, int column, bool exists, T value) const {
    if (!exists || (!Exact && column >= n)) return;
    if constexpr (StagedStore) staged(row, column) = value;
    else matrix(row, column) = value;
  }
  DEVICE void flush(bool is_real) const {
    if constexpr (StagedStore) {
      sync_warp();
      for_each_entry(is_real, [](T& to, const T& from) { to = from; });
    }
  }
};

// The stage of A, as the tile says, and that of right-hand sides, whose few columns always take the staged way.
template <class T, class Tile, Order O, bool Lower = false> using MatrixStage =
    Stage<T, Tile, Tile::max_n, O, Tile::exact, Tile::staged_load, Tile::staged_store, Lower>;
template <class T, class Tile, int N, Order O, bool Exact> using RhsStage = Stage<T, Tile, N, O, Exact, true, true>;

}  // namespace magma
