// `unmqr` of any size, which is also the update of a blocked `geqrf`. Each warp has its own columns of C and goes down
// them twice for each block of reflectors V: once for W = Vᴴ C, and once for C -= V W. It works on the transposes, so
// that each product leaves its result in the fragments that the next one takes.
//
// In between, W is solved with the triangle of Vᴴ V and tau. That is the inverse of LAPACK's T, so no T is formed or
// stored.
#pragma once
#include "block/stream.cuh"

namespace magma {

// `Packed` promises that the columns of C are contiguous and aligned to 16 bytes.
template <class T, class Shape, Order OrderV, Order OrderC, bool Packed> struct ChunkedReflect {
  using Args = ReflectArgs;
  static constexpr int G = Shape::groups, Width = Shape::width, B = Shape::blocks;
  using Flow = Stream<T, Shape>;
  using Tile = Accumulator<T, G, Width, Shape::tensor>;
  using Columns = FragmentRows<T, G, decltype(Matrix<T, OrderC>{}.transposed())::order, Packed>;

  // As `ChunkShape::shared_bytes` counts it.
  struct alignas(16) Shared {
    typename Flow::Shared stream;
    T gram[Width * Strip<T, Width>::pitch];
  };
  DEVICE static Shared& shared() { return *reinterpret_cast<Shared*>(shared_memory()); }

  // A block of reflectors, numbered in the order in which they are applied. Those past the last repeat it with tau = 0.
  struct Reflectors {
    Matrix<T, OrderV> v;
    const T* taus;
    int m, first, count;
    bool adjoint, conjugate;

    DEVICE int index(int i) const { return first + (adjoint ? i : Width - 1 - i); }
    DEVICE T tau(int i) const { return conjugate_when(adjoint != conjugate, index(i) < count ? taus[index(i)] : T{}); }
    DEVICE bool is_edge(int row) const { return row < first + Width || row + Flow::depth > m; }
    DEVICE T entry(int step, int row, int more, int i, bool guarded) const {
      const int j = min(index(i), count - 1), at = step + row + more;
      const T* const place = v.from(row, j).from(step, 0).from(more, 0).start;
      return conjugate_when(conjugate, !guarded || (at > j && at < m) ? *place : from_real<T>(at == j));
    }
  };

  // The warps share out the tiles of 16 x 8 that cover the upper triangle of Vᵀ conj(V).
  struct Gram {
    static constexpr int bands = divide_up(B, 2), tiles = bands * (B + 1 - bands),
                         share = divide_up(tiles, Shape::warps);
    Accumulator<T, 2, 8, Shape::tensor> sums[share] = {};
    int rows[share], columns[share];

    DEVICE Gram(int warp) {
      UNROLL for (int t = 0; t < share; t++) {
        int block = warp + t * Shape::warps, band = 0;
        UNROLL for (int i = 1; i < bands; i++) if (block >= B) band = i, block += 2 * i - B;
        rows[t] = 16 * band, columns[t] = 8 * block;
      }
    }
    DEVICE bool has(int t) const { return (t + 1) * Shape::warps <= tiles || columns[t] < Width; }

    // `eight` is eight rows of conj(V).
    template <class Rows> DEVICE void add(Rows eight) {
      UNROLL for (int t = 0; t < share; t++) {
        if (!has(t)) continue;
        Pair<T> left[2];
        UNROLL for (int g = 0; g < 2; g++) UNROLL for (int i = 0; i < 2; i++) {
          const T entry = eight.row(Fragment<T>::column() + i)[rows[t] + (B > 1 ? 8 * g : 0) + Fragment<T>::row()];
          left[g].at[i] = negate(conjugate_if<true>(entry));
        }
        sums[t].subtract(left, eight.from(0, columns[t]));
      }
    }
    DEVICE void store(Strip<T, Width> to) const {
      UNROLL for (int t = 0; t < share; t++) {
        if (has(t)) sums[t].store(to.from(rows[t], columns[t]), [](int g) { return g < B; });
      }
    }
  };

  DEVICE static void run(const Args& args, long long block) {
    const int m = args.shape.m, warp = warp_index(), blocks = divide_up(args.reflectors, Width);
    const Job job(block, divide_up(args.shape.n, Shape::height * Shape::warps));
    const int first_column = (job.part * Shape::warps + warp) * Shape::height, columns = args.shape.n - first_column;
    const Columns c(args.c.at<T, OrderC>(job.matrix).transposed(), first_column, args.shape.n);
    ROLLED for (int b = 0; b < blocks; b++) {
      const Reflectors v{args.v.at<T, OrderV>(job.matrix),
                         args.tau.start<T>(job.matrix),
                         m,
                         (args.adjoint ? b : blocks - 1 - b) * Width,
                         args.reflectors,
                         bool(args.adjoint),
                         bool(args.conjugate)};
      apply(v, c, columns, warp);
    }
  }

  DEVICE static void apply(const Reflectors& v, const Columns& c, int columns, int warp) {
    const bool active = columns > 0;
    const auto is_edge = [&](int row) { return v.is_edge(row); };
    const auto in_c = [&](int g, int row, bool guarded) { return c.load(g, row, guarded ? v.m - row : 8); };

    Tile minus_w = {};
    Gram gram(warp);
    Flow::template run<OrderV, false, false>(
        shared().stream, v.first, v.m, active, is_edge, in_c,
        [&](auto... where) { return conjugate_if<true>(v.entry(where...)); },
        [&](int row, const Pair<T>(&left)[G], auto right) {
          // A step takes only part of a line from each column, so the lanes of a row of fragments ask for one each.
          constexpr int ahead = 384 / sizeof(T);
          if (OrderC == Order::ColumnMajor && row * sizeof(T) % 128 == 0 && row + ahead + 8 <= v.m) {
            UNROLL for (int g = 0; g < G; g++) if (active && lane_index() % 4 == 0)
                prefetch(c.from(g, row + ahead).start);
          }
          gram.add(right);
          if (active) minus_w.subtract(left, right);
        });

    const Strip<T, Width> upper{shared().gram};
    gram.store(upper);
    sync_block();
    ROLLED for (int b = 0; b < (active ? B : 0); b++) {
      const T taus[2] = {v.tau(8 * b + Fragment<T>::column()), v.tau(8 * b + Fragment<T>::column() + 1)};
      Pair<T> x[G], w[G];
      UNROLL for (int g = 0; g < G; g++) x[g] = minus_w.fragment(g, 0);
      solve_fragments(x, upper.from(8 * b, 8 * b), [&](T entry, int i) { return multiply(entry, taus[i]); });
      UNROLL for (int g = 0; g < G; g++) w[g] = {{negate(x[g].at[0]), negate(x[g].at[1])}};
      minus_w.shift(w, x, upper.from(8 * b, 8 * b + 8), B - b - 1);
    }

    // The shifts have brought each block back to its place, solved and negated.
    // The way back starts with the rows that are the likeliest to be in the cache still.
    Pair<T> w[B][G];
    UNROLL for (int b = 0; b < B; b++) UNROLL for (int g = 0; g < G; g++) w[b][g] = minus_w.fragment(g, b);
    Flow::template run<OrderV, true, true>(
        shared().stream, v.first, v.m, active, is_edge, in_c, [&](auto... where) { return v.entry(where...); },
        [&](int row, const Pair<T>(&entries)[G], auto right) {
          if (!active) return;
          Accumulator<T, G, 8, Shape::tensor> tile;
          UNROLL for (int g = 0; g < G; g++) tile.set_fragment(g, 0, entries[g]);
          UNROLL for (int b = 0; b < B; b++) tile.subtract(w[b], right.from(8 * b));
          UNROLL for (int g = 0; g < G; g++) {
            if (Columns::row(g) < columns) c.template store<Use::Once>(g, row, tile.fragment(g, 0), v.m - row);
          }
        });
  }
};

}  // namespace magma
