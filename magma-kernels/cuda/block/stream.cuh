// The inner loop of a product whose depth has no limit. Each warp has its own rows of the left factor, which go from
// device memory straight to fragments, and the block shares the right factor.
#pragma once
#include "block/accumulator.cuh"
#include "block/pieces.cuh"
#include "block/strip.cuh"

namespace magma {

// Each of `Warps` warps has a tile of Height x Width.
template <int Height, int Width, int Warps, bool Tensor> struct ChunkShape {
  static constexpr int height = Height, width = Width, warps = Warps, groups = Height / 8, blocks = Width / 8;
  static constexpr bool tensor = Tensor;
};

// A warp's rows of a matrix from `top` on, as fragments. Those past `rows` repeat the last one. `Packed` promises rows
// that are contiguous and aligned to 16 bytes.
template <class T, int Groups, Order O, bool Packed> struct FragmentRows {
  T* starts[Groups];
  long long pitch;

  DEVICE FragmentRows(Matrix<T, O> a, int top, int rows) : pitch(a.pitch) {
    UNROLL for (int g = 0; g < Groups; g++) starts[g] = &a(min(top + row(g), rows - 1), Fragment<T>::column());
  }
  DEVICE static int row(int group) { return 8 * group + Fragment<T>::row(); }
  DEVICE Matrix<T, O> from(int group, int column) const { return Matrix<T, O>{starts[group], pitch}.from(0, column); }

  // These move the lane's pair among the eight columns from `first` on, of which the first `given` exist.
  DEVICE Pair<T> load(int group, int first, int given = 8) const {
    const Matrix<T, O> place = from(group, first);
    Pair<T> pair = {};
    if (Packed && given >= 8) return Pair<T>::in(place.start);
    UNROLL for (int i = 0; i < 2; i++) if (Fragment<T>::column() + i < given) pair.at[i] = *place.from(0, i).start;
    return pair;
  }
  template <Use U> DEVICE void store(int group, int first, Pair<T> pair, int given) const {
    const Matrix<T, O> place = from(group, first);
    if (Packed && given >= 8) return store_value<U>(&Pair<T>::in(place.start), pair);
    UNROLL for (int i = 0; i < 2; i++) if (Fragment<T>::column() + i < given)
        store_value<U>(place.from(0, i).start, pair.at[i]);
  }
};

template <class T, class Shape> struct Stream {
  static constexpr int G = Shape::groups, Width = Shape::width, threads = 32 * Shape::warps;
  // The columns of the left factor that are in flight while as many are used.
  static constexpr int depth = G * sizeof(T) <= 16 && Width >= 16 ? 16 : 8;
  // Two buffers for a step of the right factor or of its transpose, as `ChunkShape::shared_bytes` counts them.
  static constexpr int buffer = Width * Strip<T, depth>::pitch + 16 * Pack<T>::size;
  struct alignas(16) Shared {
    T right[2][buffer];
  };

  // Goes through the depth from `begin` to `end`, or back. It starts with a barrier.
  //   is_edge(k)                  whether the step from k on needs guards
  //   left(group, k, guarded)     as `FragmentRows::load`; only for a warp that is `active`
  //   right(k, i, more, j, guarded)  entry (k + i + more, j) of the right factor, whose order in memory is `O`
  //   use(k, fragments, rows)     gets eight columns of the left factor and a `Strip` of eight rows of the right one,
  //                               or of its eight columns if `Transposed`
  template <Order O, bool Transposed, bool Backward, class IsEdge, class Left, class Right, class Use>
  DEVICE static void run(Shared& shared, int begin, int end, bool active, IsEdge is_edge, Left left, Right right,
                         Use use) {
    const auto for_each = [](auto visit) { for_each_piece<depth, Width, 1, O, threads>(thread_index(), visit); };
    Pair<T> coming[depth / 8][G] = {};
    T pieces[divide_up(depth * Width, threads)];
    const auto load = [&](int k) {
      const auto load_as = [&](bool guarded) {
        int next = 0;
        for_each([&](int i, int further, int column) { pieces[next++] = right(k, i, further, column, guarded); });
        if (!active) return;
        UNROLL for (int s = 0; s < depth / 8; s++) UNROLL for (int g = 0; g < G; g++) coming[s][g] =
            left(g, k + 8 * s, guarded);
      };
      is_edge(k) ? load_as(true) : load_as(false);
    };

    sync_block();
    if (begin >= end) return;
    constexpr int stride = Backward ? -depth : depth;
    const int latest = (end - 1) / unsigned(depth) * depth, last = Backward ? begin : latest;
    load(Backward ? latest : begin);
    ROLLED for (int k = Backward ? latest : begin; k != last + stride; k += stride) {
      const Strip<T, Transposed ? depth : Width> strip{shared.right[k / unsigned(depth) % 2]};
      int next = 0;
      for_each([&](int i, int further, int column) {
        (Transposed ? strip.row(column)[i + further] : strip.from(i).row(further)[column]) = pieces[next++];
      });
      Pair<T> fragments[depth / 8][G];
      UNROLL for (int s = 0; s < depth / 8; s++) UNROLL for (int g = 0; g < G; g++) fragments[s][g] = coming[s][g];
      if (k != last) load(k + stride);
      sync_block();
      UNROLL for (int s = 0; s < depth / 8; s++) {
        use(k + 8 * s, fragments[s], Transposed ? strip.from(0, 8 * s) : strip.from(8 * s));
      }
    }
  }
};

// X = X U⁻¹ for eight columns in fragments. `upper` is a `Strip` of U, and `divide(x, i)` divides by its diagonal
// entry in the lane's column i.
template <class T, int G, class Rows, class Divide>
DEVICE void solve_fragments(Pair<T> (&x)[G], Rows upper, Divide divide) {
  const int column = Fragment<T>::column();
  UNROLL for (int j = 0; j < 7; j++) {
    const Pair<T> u = Pair<T>::in(upper.row(j) + column);
    UNROLL for (int g = 0; g < G; g++) {
      const T known = shuffle<4>(divide(x[g].at[j % 2], j % 2), j / 2);
      UNROLL for (int i = 0; i < 2; i++) if (6 + i > j) subtract_product_if(column + i > j, x[g].at[i], known, u.at[i]);
    }
  }
  UNROLL for (int g = 0; g < G; g++) UNROLL for (int i = 0; i < 2; i++) x[g].at[i] = divide(x[g].at[i], i);
}

}  // namespace magma
