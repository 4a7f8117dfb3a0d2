// C -= A B in any orders and alignment, with A conjugated or not. A block per tile of C.
#pragma once
#include "block/accumulator.cuh"
#include "block/strip.cuh"

namespace magma {

template <class T, class Shape, bool Conjugate, Order OrderA, Order OrderB, Order OrderC> struct Product {
  using Args = ProductArgs;
  static constexpr int Width = Shape::width;

  DEVICE static void run(const Args& args, long long block) {
    const int height = Shape::block_height(), top = warp_index() * Shape::height;
    const Job strips(block, divide_up(args.shape.m, height)), job(strips.matrix, divide_up(args.shape.n, Width));
    const int first_row = strips.part * height, first_column = job.part * Width, columns = args.shape.n - first_column;
    const Matrix<T, OrderA> a = args.a.at<T, OrderA>(job.matrix);
    const Matrix<T, OrderB> b = args.b.at<T, OrderB>(job.matrix).from_column(first_column);
    const Matrix<T, OrderC> c = args.c.at<T, OrderC>(job.matrix).from_column(first_column);

    // The strip holds C on its way in and out, and B in between.
    const Strip<T, Width> strip{reinterpret_cast<T*>(shared_memory())};
    const auto in_strip = [&](int row) { return strip.row(row); };
    const auto in_c = [&](int row) { return row_of(c, first_row + row); };
    const Slab<T, Shape, OrderC> slab{top, 0, args.shape.m - first_row, columns};
    slab.load(in_c, in_strip);
    sync_warp();
    Accumulator<T, Shape::groups, Width, Shape::tensor> tile;
    tile.load(strip.from(top));
    sync_warp();

    for (int first = 0; first < args.k; first += height) {
      Slab<T, Shape, OrderB>{top, 0, args.k - first, columns}.load([&](int row) { return row_of(b, first + row); },
                                                                   in_strip);
      sync_block();
      for (int k = 0; k < min(height, args.k - first); k += 8) {
        Pair<T> left[Shape::groups] = {};
        UNROLL for (int g = 0; g < Shape::groups; g++) {
          const int row = first_row + top + 8 * g + Fragment<T>::row();
          UNROLL for (int i = 0; i < 2; i++) {
            const int column = first + k + Fragment<T>::column() + i;
            if (row < args.shape.m && column < args.k) left[g].at[i] = conjugate_if<Conjugate>(a(row, column));
          }
        }
        tile.subtract(left, strip.from(k));
      }
      sync_block();
    }
    tile.store(strip.from(top), [](int) { return true; });
    sync_warp();
    slab.template store<Use::Once>(in_strip, in_c);
  }
};

}  // namespace magma
