// A matrix in registers, with lanes laid over it in both directions, and what a reflector does to it. Lanes across a
// row cost a broadcast of the reflector, and lanes down a column cost a sum for each column.
#pragma once
#include "qr/householder.cuh"
#include "warp/stage.cuh"

namespace magma {

// Room for M x N on Down x Across lanes, with rows and columns dealt in turn. A whole warp may be one of up to `Warps`,
// each with the next M rows.
template <int Down, int Across, int M, int N, int Warps, bool Exact, bool Staged> struct LaneTile {
  static constexpr int down = Down, across = Across, warps = Warps, lanes = Down * Across, groups = 32 / lanes;
  static constexpr int max_m = M, max_n = N, rows = divide_up(M, Down), columns = divide_up(N, Across);
  static constexpr int column_pitch = Across == 1 ? M : (rows | 1) * Down;
  static constexpr bool exact = Exact, staged_load = Staged, staged_store = Staged;
};

// The threads that hold a column.
template <class T, int Down, int Across, int N, int Warps> struct ColumnTeam {
  // As `LaneShape::shared_bytes` counts it. Sums of squares and of products take turns, so each needs one barrier.
  struct alignas(16) Shared {
    T products[N][Warps];
    Real<T> squares[Warps];
    unsigned sizes[Warps];
    T alpha;
  };
  static constexpr int bytes = Warps > 1 ? sizeof(Shared) : 0;
  DEVICE static Shared& shared() { return *reinterpret_cast<Shared*>(shared_memory()); }

  int warp;

  // A block may have fewer warps than there is room for.
  DEVICE void clear() const {
    if constexpr (Warps == 1) return;
    const int warps = block_threads() / 32, lane = lane_index();
    if (warp > 0 || lane < warps || lane >= Warps) return;
    shared().squares[lane] = 0, shared().sizes[lane] = 0;
    ROLLED for (int column = 0; column < N; column++) shared().products[column][lane] = {};
  }

  template <int Count = Warps, class V> DEVICE static V total(const V* parts) {
    if constexpr (Count > Pack<V>::size) {
      return add(total<Count / 2>(parts), total<Count / 2>(parts + Count / 2));
    } else {
      const Vector<V, Count> vector = Vector<V, Count>::in(parts);
      V sum = vector.at[0];
      UNROLL for (int i = 1; i < Count; i++) sum = add(sum, vector.at[i]);
      return sum;
    }
  }

  // Sums `squares`, and gives all warps the `alpha` of warp `owner`.
  DEVICE void share_squares(Real<T>& squares, T& alpha, int owner) const {
    squares = group_sum<Down>(squares);
    if constexpr (Warps == 1) return;
    if (lane_index() == 0) shared().squares[warp] = squares;
    if (thread_index() == 32 * owner) shared().alpha = alpha;
    sync_block();
    squares = total(shared().squares), alpha = shared().alpha;
  }

  DEVICE unsigned largest(unsigned size) const {
    size = group_max<Down>(size);
    if constexpr (Warps == 1) return size;
    if (lane_index() == 0) shared().sizes[warp] = size;
    sync_block();
    return warp_max(shared().sizes[lane_index() % Warps]);
  }

  // Sums this lane's entries for the columns from slot `first` on.
  template <int C> DEVICE void share_products(T (&products)[C], int first) const {
    UNROLL for (int c = 0; c < C; c++) if (c >= first) products[c] = group_sum<Down>(products[c]);
    if constexpr (Warps == 1) return;
    T(*const parts)[Warps] = shared().products + lane_index() / Down;
    UNROLL for (int c = 0; c < C; c++) if (c >= first && lane_index() % Down == 0) parts[c * Across][warp] =
        products[c];
    sync_block();
    UNROLL for (int c = 0; c < C; c++) if (c >= first) products[c] = total(parts[c * Across]);
  }

  // The reflector for the `alpha` of warp `owner`, and the x that `for_each(visit)` goes through and `rescale(power)`
  // multiplies. `has_x` says that the column has a row below alpha.
  template <class ForEach, class Rescale>
  DEVICE Householder<T> reflector(T alpha, int owner, bool has_x, ForEach for_each, Rescale rescale) const {
    using H = Householder<T>;
    Real<T> squares, unscale = 1;
    bool x_is_zero = !has_x;
    ROLLED for (bool is_rescaled = false;; is_rescaled = true) {
      Real<T> sums[2] = {};
      for_each([&](T& x, int i) { sums[i % 2] = add_square(sums[i % 2], x); });
      Real<T> below = sums[0] + sums[1];
      share_squares(below, alpha, owner);
      squares = add_square(below, alpha);
      const bool is_sound = H::is_moderate(squares) && (below > 0 || !has_x);
      if (__builtin_expect(is_rescaled || !warp_any(!is_sound), true)) break;

      unsigned size = 0;
      for_each([&](T& x, int) { size = max(size, H::size_key(x)); });
      size = largest(size);
      const auto normaliser = Normaliser<T>::from_word(max(size, H::size_key(alpha)));
      // The other matrices of a warp keep their bits.
      const Real<T> power = is_sound ? 1 : normaliser.power();
      rescale(power);
      alpha = scale(alpha, power), unscale = is_sound ? 1 : normaliser.inverse().power(), x_is_zero = size == 0;
    }
    H h = H::of(alpha, squares, x_is_zero);
    h.beta = scale(h.beta, unscale);
    return h;
  }
};

// Steps name the slots that they start from, which must be known at compile time.
template <class T, class Tile, Order O> struct Sheet {
  static constexpr int Down = Tile::down, Across = Tile::across, R = Tile::rows, C = Tile::columns;
  static constexpr bool stacked = Tile::warps > 1;
  using Team = ColumnTeam<T, Down, Across, C * Across, Tile::warps>;
  using Way = MatrixStage<T, Tile, O>;

  T a[R][C];
  int warp, top, m, n;  // the warp has the rows from `top` on

  DEVICE Sheet(int warp, int m, int n)
      : warp(warp), top(stacked ? warp * Tile::max_m : 0), m(Tile::exact ? Tile::max_m : m), n(n) {}

  DEVICE static int lane_down() { return thread_index() % unsigned(Down); }
  DEVICE static int lane_across() { return thread_index() / unsigned(Down) % Across; }
  DEVICE int row(int r) const { return top + r * Down + lane_down(); }
  DEVICE static int column(int c) { return c * Across + lane_across(); }
  DEVICE Team team() const { return {warp}; }
  // The first slot that can hold row j or a later one, given the slot that row j has in its own warp.
  DEVICE static int first_slot(int slot) { return stacked ? 0 : slot; }

  DEVICE bool is_below(int r, int j, int row_slot) const {
    return (r > row_slot && (!stacked || Tile::max_n <= Tile::max_m)) || row(r) > j;
  }
  DEVICE bool has(int r, int c) const {
    constexpr bool whole = Tile::exact && Tile::max_m % Down == 0;
    return (whole || row(r) < m) && ((Tile::exact && (c + 1) * Across <= Tile::max_n) || column(c) < n);
  }
  DEVICE Way way(Matrix<T, O> matrix) const {
    return Way(shared_memory() + Team::bytes + warp * Way::bytes, {&matrix(top, 0), matrix.pitch}, m - top, n);
  }

  // Where the lanes across a row of a row-major matrix cover less than a sector, a team of lanes down the column moves
  // its rows one at a time, for `transpose_in_team`.
  static constexpr int lacking = O == Order::RowMajor && !Tile::staged_load ? divide_up(32, Across * sizeof(T)) : 1;
  static constexpr int row_team = lacking <= Down && C % lacking == 0 ? lacking : 1;

  // Calls `visit(r, c, place in device memory, whether it exists)`.
  template <class Visit> DEVICE void for_each_place(Matrix<T, O> matrix, Visit visit) const {
    const int member = thread_index() % unsigned(row_team), first_row = row(0) - member, first_column = column(member);
    const Matrix<T, O> own = matrix.from(first_row, first_column);
    const auto loop = [&](bool guarded) {
      UNROLL for (int c = 0; c < C; c++) UNROLL for (int r = 0; r < R; r++) {
        const int down = r * Down + c % row_team, across = c / row_team * row_team * Across;
        const bool exists = row_team == 1 ? has(r, c) : first_row + down < m && first_column + across < n;
        visit(r, c, own.from(down, across).start, !guarded || exists);
      }
    };
    !Tile::exact&& m - top >= R * Down && n >= C* Across ? loop(false) : loop(true);
  }
  DEVICE void transpose_in_teams() { UNROLL for (int r = 0; r < R; r++) transpose_in_team<row_team>(a[r]); }

  // Past the matrix it holds zeros.
  DEVICE void load(Matrix<T, O> matrix) {
    if constexpr (Tile::staged_load) {
      const Way from = way(matrix);
      from.fetch(), from.wait();
      for_each_place(matrix,
                     [&](int r, int c, T*, bool exists) { a[r][c] = from.get(row(r) - top, column(c), exists); });
    } else {
      for_each_place(matrix, [&](int r, int c, T* place, bool exists) { a[r][c] = exists ? *place : T{}; });
      transpose_in_teams();
    }
    team().clear();
  }

  DEVICE void store(Matrix<T, O> matrix, bool is_real) {
    if constexpr (Tile::staged_store) {
      const Way to = way(matrix);
      sync_warp();
      for_each_place(matrix, [&](int r, int c, T*, bool exists) { to.put(row(r) - top, column(c), exists, a[r][c]); });
      to.flush(is_real);
    } else {
      transpose_in_teams();
      if (!is_real) return;
      for_each_place(matrix, [&](int r, int c, T* place, bool exists) {
        if (exists) *place = a[r][c];
      });
    }
  }

  // This lane's entry in the same row or column as the lane that holds column or row j.
  DEVICE static T from_column(T x, int j) {
    return Across == 1 ? x : shuffle<Tile::lanes>(x, j % unsigned(Across) * Down + lane_down());
  }
  DEVICE static T from_row(T x, int j) { return shuffle<Down>(x, j); }

  // Column j below the diagonal, with zeros above, in every lane that has its rows.
  DEVICE void below_diagonal(T (&x)[R], int j, int row_slot, int column_slot) const {
    UNROLL for (int r = 0; r < R; r++) {
      if (r < first_slot(row_slot)) continue;
      x[r] = from_column(a[r][column_slot], j);
      x[r] = choose(is_below(r, j, row_slot), x[r], T{});
    }
  }

  // Applies I - tau v vᴴ to the columns from `first` on.
  DEVICE void reflect(const T (&v)[R], T tau, int first, int row_slot, int column_slot) {
    T products[C];
    UNROLL for (int c = 0; c < C; c++) {
      if (c < column_slot) continue;
      // Two chains where there are too few columns to hide the latency of one.
      T sums[2] = {};
      const int chains = C - column_slot < 3 && R - first_slot(row_slot) > 4 ? 2 : 1;
      UNROLL for (int r = 0; r < R; r++) {
        if (r < first_slot(row_slot)) continue;
        sums[r % chains] = subtract_product(sums[r % chains], negate(conjugate_if<true>(v[r])), a[r][c]);
      }
      products[c] = chains == 1 ? sums[0] : add(sums[0], sums[1]);
    }
    team().share_products(products, column_slot);
    UNROLL for (int c = 0; c < C; c++) {
      if (c < column_slot) continue;
      const T w = multiply(tau, products[c]);
      UNROLL for (int r = 0; r < R; r++) {
        if (r < first_slot(row_slot)) continue;
        subtract_product_if(c > column_slot || column(c) >= first, a[r][c], v[r], w);
      }
    }
  }
};

}  // namespace magma
