// `potrf` of a few large matrices in one launch, with a block for each square tile. A tile takes in the columns on its
// left as they are finished, so the next diagonal tile is ready but for one short product when its turn comes.
//
// Blocks draw their tiles column by column, and announce them in parts.
#pragma once
#include "cholesky/chunked.cuh"
#include "team/order.cuh"
#include "team/slice.cuh"

namespace magma {

template <class T, class Shape, Order O, bool Packed> struct FlowCholesky {
  using Args = Teamed<FactorArgs>;
  using Chunked = ChunkedCholesky<T, Shape, O, Packed>;
  using R = Real<T>;
  static constexpr int Side = Shape::width, Part = Side / 2, parts = Side / Part;
  static_assert(Shape::height == 16 && Shape::warps * 16 == Side, "tiles are square");

  // As `FlowShape::shared_bytes` counts it. The stream is where `Chunked` has it.
  struct alignas(16) Shared {
    union {
      typename Stream<T, Shape>::Shared stream;
      T diagonal[Side * Slice<T>::pitch_for(Part)];  // a part of the diagonal tile above
    };
    T tile[Side * Slice<T>::pitch_for(Side)];
    int spare;
  };
  DEVICE static Shared& shared() { return *reinterpret_cast<Shared*>(shared_memory()); }
  DEVICE static Slice<T> tile() { return {shared().tile, Slice<T>::pitch_for(Side)}; }

  DEVICE static void run(const Args& all, long long) {
    const FactorArgs& args = all.own;
    const int n = args.shape.n, tiles = divide_up(n, Side);
    const Ticket ticket(all.team, args.shape.count, shared().spare);
    int i = ticket.step, j = 0;
    ROLLED while (i >= tiles) j++, i -= tiles - j;
    const long long k = ticket.job;
    unsigned* const finished = ticket.progress + k * tiles;  // the parts of each row of tiles
    const int top = i * Side, left = j * Side, rows = n - top;
    const Matrix<T, O> a = args.factors.at<T, O>(k);

    const auto exists = [&](int row, int column) { return (row < rows) & (top + row >= left + column); };
    tile().fetch(Side, Side, args.source.at<T, O>(k).from(top, left), exists);
    // The products are summed apart, or each would be rounded to the size of a large diagonal.
    typename Chunked::Tile sums = {};
    ROLLED for (int taken = 0, ready; taken < j * parts; taken = ready) {
      ready = from_first_thread(shared().spare, [&] {
        const unsigned own = min(wait_for_count(finished + i, taken + 1), unsigned(j * parts));
        return i == j ? own : min(own, wait_for_count(finished + j, taken + 1));
      });
      Chunked::update(sums, a, top + 16 * warp_index(), left, n, taken * Part, ready * Part);
    }
    wait_for_copies();
    sync_block();
    UNROLL for (int g = 0; g < 2; g++) UNROLL for (int b = 0; b < Shape::blocks; b++) {
      Pair<T>& pair = Fragment<T>::in(tile().from(16 * warp_index()), g, 8 * b);
      const Pair<T> given = pair, sum = sums.fragment(g, b);
      pair = {{add(given.at[0], sum.at[0]), add(given.at[1], sum.at[1])}};
    }

    int failed = 0;
    ROLLED for (int first = 0; first < Side; first += Part) {
      if (i == j) {
        factor_part(rows, first, failed);
        if (first + Part == Side && thread_index() == block_threads() - 1) {
          failed = failed && failed <= rows ? left + failed : 0;
          if (j == 0 || failed) args.report(k, failed, j > 0);
        }
      } else {
        if (thread_index() == 32) wait_for_count(finished + j, j * parts + first / Part + 1);
        sync_block();
        solve_part(first, a.from(left, left));
      }
      sync_block();
      tile().from(0, first).store(Side, Part, a.from(top, left + first),
                                  [&](int row, int column) { return exists(row, first + column); });
      sync_block();
      if (thread_index() == 0) count_up(finished + i);
    }
  }

  // Two lanes have each row.
  DEVICE static int own_row() { return 16 * warp_index() + lane_index() % 16; }
  DEVICE static void keep(const T (&x)[8], int first, bool is_wanted) {
    T* const place = tile().row(own_row()) + first;
    sync_warp();
    if (lane_index() < 16 && is_wanted) write_packs(place, x);
  }

  // Every lane factors each 8 x 8 block on the diagonal for itself, which is quicker than any sharing, and solves its
  // row on the way.
  DEVICE static void factor_part(int rows, int part, int& failed) {
    const int row = own_row(), end = 16 * warp_index() + 16;
    ROLLED for (int first = part; first < min(part + Part, rows); first += 8) {
      sync_block();
      T x[8] = {};
      if (first < end) {
        T l[8][8];
        UNROLL for (int i = 0; i < 8; i++) read_packs(l[i], tile().row(first + i) + first);
        read_packs(x, tile().row(row) + first);
        UNROLL for (int j = 0; j < 8; j++) {
          const R pivot = real_part(l[j][j]);
          const auto root = Root<R>::of_quickly(pivot);
          if (!(pivot > 0) && !failed) failed = first + j + 1;
          UNROLL for (int i = j + 1; i < 8; i++) l[i][j] = scale(l[i][j], root.inverse);
          x[j] = choose(row == first + j, from_real<T>(root.root), scale(x[j], root.inverse));
          UNROLL for (int c = j + 1; c < 8; c++) {
            const T u = conjugate_if<true>(l[c][j]);
            UNROLL for (int i = c; i < 8; i++) l[i][c] = subtract_product(l[i][c], l[i][j], u);
            x[c] = subtract_product(x[c], x[j], u);
          }
        }
        keep(x, first, row >= first + 8);
      }
      sync_block();
      update_right(first, tile().from(0, first), end);
      // The block on the diagonal was being read before the barrier.
      keep(x, first, unsigned(row - first) < 8);
    }
  }

  // There is a tile below the `diagonal` one, so that is whole. Each warp then goes its own way.
  DEVICE static void solve_part(int part, Matrix<T, O> diagonal) {
    const Slice<T> l{shared().diagonal, Slice<T>::pitch_for(Part)};
    l.fetch(Side, Part, diagonal.from(0, part), [&](int i, int j) { return i >= part + j; });
    wait_for_copies();
    sync_block();
    const R inverse = reciprocal(real_part(l.row(part + lane_index() % Part)[lane_index() % Part]));
    ROLLED for (int first = part; first < part + Part; first += 8) {
      const Slice<T> block = l.from(first, first - part);
      T x[8];
      read_packs(x, tile().row(own_row()) + first);
      UNROLL for (int j = 0; j < 8; j++) {
        T row[8];
        read_packs(row, block.row(j));
        UNROLL for (int c = 0; c < j; c++) x[j] = subtract_product(x[j], x[c], conjugate_if<true>(row[c]));
        x[j] = scale(x[j], shuffle<32>(inverse, first - part + j));
      }
      keep(x, first, true);
      sync_warp();
      update_right(first, l.from(0, first - part), Side);
      sync_warp();
    }
  }

  // Applies the eight columns from `first` on to the warp's rows, up to column `end`. `l` has them in the diagonal
  // tile.
  DEVICE static void update_right(int first, Slice<T> l, int end) {
    const Slice<T> own = tile().from(16 * warp_index());
    if (first + 8 >= end) return;
    const Pair<T> left[2] = {Fragment<T>::in(own, 0, first), Fragment<T>::in(own, 1, first)};
    const auto update = [&](auto block, int column) {
      constexpr int count = sizeof(block) / sizeof(Accumulator<T, 2, 8, Shape::tensor>);
      T right[count][2];
      UNROLL for (int b = 0; b < count; b++) {
        const Pair<T> pair = Pair<T>::in(l.row(column + 8 * b + lane_index() / 4) + Fragment<T>::column());
        UNROLL for (int e = 0; e < 2; e++) right[b][e] = conjugate_if<true>(pair.at[e]);
      }
      block.load(own.from(0, column));
      block.subtract_fragments(left, right);
      block.store(own.from(0, column), [](int) { return true; });
    };
    // In wide pieces, whose products overlap.
    int column = first + 8;
    ROLLED for (; Side > 32 && column + 32 <= end; column += 32) update(Accumulator<T, 2, 32, Shape::tensor>{}, column);
    if ((end - column) & 16) update(Accumulator<T, 2, 16, Shape::tensor>{}, column), column += 16;
    if ((end - column) & 8) update(Accumulator<T, 2, 8, Shape::tensor>{}, column);
  }
};

}  // namespace magma
