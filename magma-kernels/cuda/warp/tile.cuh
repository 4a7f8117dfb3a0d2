// Small matrices in registers: a group of lanes for each, a few rows for each lane.
#pragma once
#include "args.cuh"
#include "scalar.cuh"

namespace magma {

enum class Staging { None, Store, Both };

// Room for M x N on `Lanes` lanes. Lane i has rows i, i + Lanes, and so on.
template <int Lanes, int M, int N, bool Exact, Staging S> struct WarpTile {
  static constexpr int lanes = Lanes, max_m = M, max_n = N, rows = divide_up(M, Lanes), groups = 32 / Lanes;
  static constexpr int column_pitch = M;  // on a stage
  static constexpr bool exact = Exact, staged_load = S == Staging::Both, staged_store = S != Staging::None;

  DEVICE static int m(int given) { return Exact ? M : given; }
  DEVICE static int n(int given) { return Exact ? N : given; }
  DEVICE static int lane() { return thread_index() % unsigned(Lanes); }
  DEVICE static int row(int r) { return r * Lanes + lane(); }
  // Whether this lane's row r is one of the first m.
  DEVICE static bool has(int r, int m) { return (Exact && (r + 1) * Lanes <= M) || row(r) < m; }
};

// This group's share of a launch. The groups past the end repeat the last job, because a whole warp must take part in
// each shuffle, and write nothing.
template <class Tile> struct GroupJob {
  long long index;
  bool is_real, warp_has_work;
  int warp;

  DEVICE GroupJob(long long block, long long jobs) : warp(warp_index()) {
    const long long first = (block * (block_threads() / 32) + warp) * Tile::groups;
    index = first + lane_index() / Tile::lanes;
    is_real = index < jobs;
    warp_has_work = first < jobs;
    index = min(index, jobs - 1);
  }
};

// One value for each step of an elimination, spread over a group like the rows.
template <class Tile> struct PerStep {
  int at[Tile::rows] = {};

  DEVICE void set(int step, int value) {
    UNROLL for (int r = 0; r < Tile::rows; r++) at[r] = Tile::row(r) == step ? value : at[r];
  }
  // `set` for a step that is known at compile time.
  DEVICE void set_unrolled(int step, int value) {
    if (Tile::lane() == step % Tile::lanes) at[step / Tile::lanes] = value;
  }
  DEVICE int get(int step) const { return shuffle<Tile::lanes>(at[step / Tile::lanes], step % Tile::lanes); }
};

}  // namespace magma
