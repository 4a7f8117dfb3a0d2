// `gemm` for a row-major C. A block per tile of C, whose warps keep their shares in accumulators while slices of A and
// B stream through shared memory.
#pragma once
#include "blas/update.cuh"
#include "block/accumulator.cuh"
#include "block/pieces.cuh"
#include "block/strip.cuh"

namespace magma {

// `Down` x `Across` warps, each with `Height` x `Width` entries.
template <int Height, int Width, int Down, int Across, bool Tensor> struct ProductShape {
  static constexpr int height = Height, width = Width, across = Across, groups = Height / 8;
  static constexpr int rows = Down * Height, columns = Across * Width, threads = 32 * Down * Across;
  static constexpr bool tensor = Tensor;
};

// `Packed` promises aligned rows in the operands that are row-major.
template <class T, class Shape, Order OrderA, Order OrderB, bool Packed> struct Product {
  using Args = ProductArgs;
  static constexpr int G = Shape::groups, Depth = sizeof(T) == 16 ? 8 : 16, stages = 3, ahead = stages - 1;
  using Left = Strip<T, Depth>;
  using Right = Strip<T, Shape::columns>;
  using Tile = Accumulator<T, G, Shape::width, Shape::tensor>;

  // As `ProductShape::shared_bytes` counts it. A shallow product has fewer stages.
  struct Slices {
    T left[Shape::rows * Left::pitch], right[Depth * Right::pitch];
  };
  DEVICE static Slices& slices(unsigned step) { return reinterpret_cast<Slices*>(shared_memory())[step % stages]; }

  DEVICE static void run(const Args& args, long long block) {
    const Job across(block, divide_up(args.shape.n, Shape::columns)),
        down(across.matrix, divide_up(args.shape.m, Shape::rows));
    const int top = down.part * Shape::rows, left = across.part * Shape::columns;
    const int rows = args.shape.m - top, columns = args.shape.n - left;
    const Update<T> update(args.update);
    if (!update.writes_any(top - left - (Shape::columns - 1), top - left + Shape::rows - 1)) return;

    const int warp = warp_index(), my_top = warp / Shape::across * Shape::height,
              my_left = warp % Shape::across * Shape::width;
    const int below = top + my_top - left - my_left;
    const bool has_work =
        my_top < rows && my_left < columns && update.writes_any(below - (Shape::width - 1), below + Shape::height - 1);
    const Matrix<T, OrderA> a = args.a.at<T, OrderA>(down.matrix);
    const Matrix<T, OrderB> b = args.b.at<T, OrderB>(down.matrix);

    Tile tile = {};
    ROLLED for (int step = -ahead; step * Depth < args.k; step++) {
      // The copies of this step have arrived, and no warp still reads the stage that is filled next.
      wait_for_copies<ahead - 1>();
      if (step >= 0) sync_block();
      if (const int first = (step + ahead) * Depth; first < args.k) {
        fetch<Shape::rows, Depth>(a, top, first, rows, args.k - first, Left{slices(step + ahead).left});
        fetch<Depth, Shape::columns>(b, first, left, args.k - first, columns, Right{slices(step + ahead).right});
      }
      if (step < 0 || !has_work) continue;
      UNROLL for (int k = 0; k < Depth; k += 8) {
        if (k > 0 && step * Depth + k >= args.k) break;
        Pair<T> fragments[G];
        UNROLL for (int g = 0; g < G; g++) {
          const Pair<T> pair = Fragment<T>::in(Left{slices(step).left}.from(my_top), g, k);
          // A conj(B) is the conjugate of conj(A) B.
          UNROLL for (int i = 0; i < 2; i++) fragments[g].at[i] =
              conjugate_when(args.conjugate_a != args.conjugate_b, pair.at[i]);
        }
        tile.subtract(fragments, Right{slices(step).right}.from(k, my_left), 0, divide_up(rows - my_top, 8));
      }
    }
    if (has_work) finish(args, tile, down.matrix, top + my_top, left + my_left);
  }

  // Starts to copy the block at (`top`, `left`), of which `rows` x `columns` exist. The rest becomes zeros.
  template <int Rows, int Columns, Order O, class To>
  DEVICE static void fetch(Matrix<T, O> from, int top, int left, int rows, int columns, To to) {
    constexpr int N = Packed && O == Order::RowMajor ? Pack<T>::size : 1;
    const Matrix<T, O> block{&from(top, left), from.pitch};
    for_each_piece<Rows, Columns, N, O, Shape::threads>(thread_index(), [&](int row, int further, int column) {
      const Matrix<T, O> mine{&block(row, column), from.pitch};
      row_of<Packed>(mine, further)
          .template fetch<N>(to.row(row + further) + column, row + further < rows ? columns - column : 0);
    });
  }

  // Four lanes have eight neighbours in a row of C, so they need no detour through shared memory.
  DEVICE static void finish(const Args& args, const Tile& tile, long long matrix, int top, int left) {
    const Update<T> update(args.update);
    const int first = left + Fragment<T>::column();
    UNROLL for (int g = 0; g < G; g++) {
      const int row = top + 8 * g + Fragment<T>::row(), columns = row < args.shape.m ? args.shape.n - first : 0;
      T* const c = &args.c.at<T, Order::RowMajor>(matrix)(row, first);
      const auto with_pair = [&](int column, auto move) {
        const int below = row - first - column;
        move(Packed && column + 2 <= columns && update.writes_all(below - 1, below),
             [&](int i) { return column + i < columns && update.writes(below - i); });
      };
      T pairs[Shape::width / 8][2] = {};
      if (update.reads_y()) UNROLL for (int column = 0; column < Shape::width; column += 8) {
          with_pair(column, [&](bool whole, auto wanted) { load_piece(pairs[column / 8], c + column, whole, wanted); });
        }
      tile.visit_group(g, [&](int column, Pair<T> sums) {
        T(&pair)[2] = pairs[column / 8];
        UNROLL for (int i = 0; i < 2; i++) pair[i] =
            update.finish_product(conjugate_when(args.conjugate_b, sums.at[i]), pair[i], row - first - column - i);
        with_pair(column, [&](bool whole, auto wanted) { store_piece(c + column, pair, whole, wanted); });
      });
    }
  }
};

}  // namespace magma
