// Substitution for many right-hand sides: a block for each strip of X. The blocks of a matrix run side by side and
// share it through L2.
#pragma once
#include "block/substitute.cuh"
#include "pivot.cuh"

namespace magma {

// The `left` of `substitute` for a square matrix. `Mirrored`, rows and columns count down from `mirror`.
// `Whole` promises an order that is a multiple of 8.
template <class T, Order O, bool Packed, bool Conjugate, bool Mirrored, bool Whole> struct Triangle {
  static constexpr int sign = Mirrored ? -1 : 1;
  Matrix<T, O> a;
  int n, mirror;
  int row;  // the lane's first; perhaps past the matrix

  DEVICE void seek(int first_row, int) { row = Mirrored ? mirror - first_row : first_row; }
  DEVICE bool has_row(int group) const { return row + sign * 8 * group < n; }
  template <int G, class To> DEVICE void fetch(int step, int begin, int end, To to) const {
    const int column = (Mirrored ? mirror - 7 - 8 * step : 8 * step) + Share<T, Packed>::column();
    UNROLL for (int g = 0; g < G; g++) {
      const Run<T, Packed> run{add_bytes(&a(row, column), sign * 8 * g * a.row_stride()), a.column_stride()};
      if (g >= begin && g < end) Share<T, Packed>::fetch(run, to(g), Whole ? 8 : has_row(g) ? n - column : 0);
    }
  }
  DEVICE static Pair<T> fragment(const T* entries) {
    const Pair<T> pair = Pair<T>::in(entries + (Mirrored ? 6 - Fragment<T>::column() : Fragment<T>::column()));
    return {{conjugate_if<Conjugate>(pair.at[Mirrored]), conjugate_if<Conjugate>(pair.at[!Mirrored])}};
  }
};

// `Packed` promises an order that is a multiple of 8, and aligned rows in the operands that are row-major.
template <class T, class Shape, class S, Order OrderA, Order OrderX, bool Packed> struct StripSolve {
  using Args = SolveArgs;
  static constexpr int Width = Shape::width;

  DEVICE static DiagonalBlock<T>& diagonal_block() { return *reinterpret_cast<DiagonalBlock<T>*>(shared_memory()); }
  DEVICE static Strip<T, Width> strip() { return {reinterpret_cast<T*>(shared_memory() + DiagonalBlock<T>::bytes)}; }

  DEVICE static void run(const Args& args, long long block) {
    const int n = args.shape.m, height = Shape::block_height(), top = warp_index() * Shape::height;
    const Job job(block, divide_up(args.shape.n, Width));
    const int first_column = job.part * Width;
    const Matrix<T, OrderA> a = args.triangles.at<T, OrderA>(job.matrix);
    const Matrix<T, OrderX> b = args.x.at<T, OrderX>(job.matrix).from_column(first_column);
    const Slab<T, Shape, OrderX, Packed> slab{top, 0, n, args.shape.n - first_column};
    const auto in_memory = [&](int row) { return row_of<Packed>(b, row); };

    // Where the swaps take each row.
    int* const swaps = reinterpret_cast<int*>(strip().row(height));
    int* const destinations = swaps + height;
    if constexpr (S::pivots) {
      for (int row = thread_index(); row < n; row += block_threads())
        swaps[row] = read_pivot(args.pivots.start<int>(job.matrix), row, n);
      sync_block();
      for (int row = thread_index(); row < height; row += block_threads())
        destinations[row < n ? source_row(swaps, n, row) : row] = row;
      if constexpr (S::pivots_before) sync_block();
    }

    if constexpr (S::identity) {
      UNROLL for (int r = 0; r < Shape::rows; r++) {
        const int row = top + 32 * r + lane_index();
        UNROLL for (int column = 0; column < Width; column += Pack<T>::size)
            Pack<T>::in(strip().row(row) + column) = {};
        if (unsigned(row - first_column) < Width) strip().row(row)[row - first_column] = from_real<T>(1);
      }
    } else {
      slab.load(in_memory, [&](int row) { return strip().row(S::pivots_before ? destinations[row] : row); });
    }
    sync_block();

    // Above its diagonal, the identity stays zero in the forward sweep.
    if constexpr (S::lower != Diagonal::NoSweep)
      sweep<S::lower, false>(a, n, S::identity ? first_column / Shape::height * Shape::groups : 0);
    if constexpr (S::upper != Diagonal::NoSweep) sweep<S::upper, true>(a, n, 0);
    slab.template store<Use::Once>([&](int row) { return strip().row(S::pivots_after ? destinations[row] : row); },
                                   in_memory);
  }

  template <Diagonal D, bool Mirrored> OUTLINED static void sweep(Matrix<T, OrderA> a, int n, int first) {
    const int last = divide_up(n, 8), mirror = 8 * last - 1;
    const Strip<T, Width, Mirrored ? -1 : 1> x{strip().row(Mirrored ? mirror : 0)};
    const Triangle<T, OrderA, Packed && OrderA == Order::RowMajor, S::conjugate, Mirrored, Packed> left{a.traced(), n,
                                                                                                        mirror};
    substitute<Shape, D>(x, diagonal_block(), left, first, last, last);
    sync_block();
  }
};

}  // namespace magma
