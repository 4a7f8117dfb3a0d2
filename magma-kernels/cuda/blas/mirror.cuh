// Transposes square matrices in place. A block exchanges a tile below the diagonal with its mirror image.
#pragma once
#include "args.cuh"
#include "scalar.cuh"

namespace magma {

// A block has eight warps.
template <class T> struct Mirror {
  using Args = ElementwiseArgs;
  static constexpr int Side = 32;

  DEVICE static void run(const Args& args, long long block) {
    // Tile row i has i + 1 tiles, so it shares a row of the launch with the one that is as far from the end.
    const int n = args.shape.n, tiles = divide_up(n, Side);
    const Job across(block, tiles + 1), down(across.matrix, divide_up(tiles, 2));
    const bool is_folded = across.part > down.part;
    const int i = is_folded ? tiles - 1 - down.part : down.part, j = across.part - is_folded * (down.part + 1);
    if (is_folded && i == down.part) return;

    const auto a = args.to.at<T, Order::ColumnMajor>(down.matrix);
    const auto staged = reinterpret_cast<T(*)[Side][Side + 1]>(shared_memory());
    const auto for_each = [&](auto visit) {
      UNROLL for (int t = 0; t < 2; t++) UNROLL for (int e = 0; e < Side; e += 8) {
        const int line = e + thread_index() / 32;
        const int row = (t ? j : i) * Side + lane_index(), column = (t ? i : j) * Side + line;
        if (row < n && column < n && (t == 0 || i != j)) visit(t, line, a(row, column));
      }
    };
    for_each([&](int t, int line, T& entry) { fetch_value(&staged[t][line][lane_index()], &entry); });
    wait_for_copies();
    sync_block();
    for_each([&](int t, int line, T& entry) { entry = staged[i == j ? 0 : 1 - t][lane_index()][line]; });
  }
};

}  // namespace magma
