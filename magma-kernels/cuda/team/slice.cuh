// A block's rows of a panel in shared memory, whose width is known only at run time, and the products on them.
#pragma once
#include "block/accumulator.cuh"
#include "team/team.cuh"

namespace magma {

// As a `Strip`. It has whole groups of 32 rows and of 8 columns.
template <class T> struct Slice {
  T* origin;
  int pitch;

  DEVICE static constexpr int pitch_for(int columns) { return round_up(columns, 8) + Pack<T>::size; }
  DEVICE static Slice take(SharedParts& parts, int rows, int columns) {
    return {parts.take<T>(rows * pitch_for(columns)), pitch_for(columns)};
  }
  DEVICE T* row(int i) const { return origin + i * pitch; }
  DEVICE Slice from(int i, int column = 0) const { return {row(i) + column, pitch}; }

  // Deals out tiles of 32 x 8 to the warps, whose lanes go to neighbours in a matrix of order `O`. `visit(i, j, down,
  // across)` gets a lane's first place in a tile, and a constant step from there.
  template <Order O, class Visit> DEVICE static void for_each(int rows, int columns, Visit visit) {
    const int warps = block_threads() / 32, lane = lane_index(), height = round_up(rows, 32);
    if (rows <= 0) return;
    ROLLED for (int top = 32 * warp_index(), left = 0;; top += 32 * warps) {
      ROLLED while (top >= height) top -= height, left += 8;
      if (left >= columns) break;
      UNROLL for (int e = 0; e < 8; e++) {
        O == Order::ColumnMajor ? visit(top + lane, left, 0, e) : visit(top + lane / 8, left + lane % 8, 4 * e, 0);
      }
    }
  }

  // Starts to fill the tiles of `rows` x `columns` with the entries of `a` that `exist(i, j)`, and zeros. Column j goes
  // to `j ^ flip`.
  template <Order O, class Exist>
  DEVICE void fetch(int rows, int columns, Matrix<T, O> a, Exist exist, int flip = 0) const {
    for_each<O>(rows, columns, [&](int i, int j, int down, int across) {
      fetch_value(row(i + down) + ((j + across) ^ flip), a.from(i, j).from(down, across).start,
                  exist(i + down, j + across) ? sizeof(T) : 0);
    });
  }

  // Stores the entries that are `wanted(i, j)`, in the tiles of `rows` x `columns`.
  template <Order O, class Wanted> DEVICE void store(int rows, int columns, Matrix<T, O> a, Wanted wanted) const {
    for_each<O>(rows, columns, [&](int i, int j, int down, int across) {
      store_value_if(wanted(i + down, j + across), a.from(i, j).from(down, across).start, row(i + down)[j + across]);
    });
  }

  // Subtracts a left factor of `Depth` columns times `right`, from `columns` columns of the rows that are `wanted(i)`.
  // `left(i, k)` is the pair from column k on.
  template <int Depth, bool Tensor, class Left, class Wanted>
  DEVICE void subtract(int rows, int columns, Left left, Slice right, Wanted wanted) const {
    constexpr int G = Depth * sizeof(T) > 128 ? 2 : 4;
    const int warps = block_threads() / 32, slabs = rows / (8 * G), shares = max(unsigned(warps) / slabs, 1u);
    ROLLED for (unsigned job = warp_index(); job < unsigned(slabs * shares); job += warps) {
      const int top = job % slabs * 8 * G;
      Pair<T> fragments[Depth / 8][G];
      T* places[G];
      bool is_wanted[G];
      UNROLL for (int g = 0; g < G; g++) {
        const int i = top + 8 * g + Fragment<T>::row();
        is_wanted[g] = wanted(i), places[g] = row(i) + Fragment<T>::column();
        UNROLL for (int k = 0; k < Depth; k += 8) fragments[k / 8][g] = left(i, k + Fragment<T>::column());
      }
      ROLLED for (int column = job / slabs * 8; column < columns; column += 8 * shares) {
        // The products are summed apart, so an entry is rounded once for all of them.
        Accumulator<T, G, 8, Tensor> sums = {};
        Pair<T> pairs[G];
        UNROLL for (int g = 0; g < G; g++) pairs[g] = Pair<T>::in(places[g] + column);
        UNROLL for (int k = 0; k < Depth; k += 8) sums.subtract(fragments[k / 8], right.from(k, column));
        UNROLL for (int g = 0; g < G; g++) {
          UNROLL for (int i = 0; i < 2; i++) pairs[g].at[i] = add(pairs[g].at[i], sums.fragment(g, 0).at[i]);
          if (is_wanted[g]) Pair<T>::in(places[g] + column) = pairs[g];
        }
      }
    }
  }
};

// Where a thread's R rows are while eight columns of a slice are in registers. The first `warps` warps have some.
template <int R> struct WindowRows {
  int rows, warp, warps;

  DEVICE explicit WindowRows(int rows) : rows(rows), warp(warp_index()), warps(divide_up(rows, 32 * R)) {}
  DEVICE int row(int r) const { return 32 * (R * warp + r) + lane_index(); }
  DEVICE bool has(int r) const { return 32 * (R * warp + r) < rows; }

  // Up to 32 warps of a cluster post for themselves, which spares a barrier. More would flood one another, so then each
  // block posts for all its warps.
  template <bool Cluster> DEVICE bool post_alone(const Team<Cluster>& team) const {
    return Cluster && warps * team.blocks <= 32;
  }
};

}  // namespace magma
