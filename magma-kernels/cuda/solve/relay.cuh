// One sweep on a few large triangles and right-hand sides, with a block for every `Side` rows. A block takes in the
// unknowns before its own as they are solved, so it is ready but for one tile when its turn comes.
#pragma once
#include "solve/sweeps.cuh"
#include "team/order.cuh"
#include "team/slice.cuh"

namespace magma {

template <class T, int Side, int Rhs, class S, Order OrderA, Order OrderX> struct RelaySolve {
  using Args = Teamed<SolveArgs>;
  static constexpr bool forward = S::lower != Diagonal::NoSweep;
  static constexpr bool divides = (forward ? S::lower : S::upper) == Diagonal::Stored;
  // Four threads share a row of a tile. On the diagonal a warp takes a right-hand side, and a lane `R` rows.
  static constexpr int shares = 4, share = Side / shares, R = Side / 32;
  static_assert(Rhs <= shares * R);

  // As `RelayShape::shared_bytes` counts it.
  struct alignas(16) Shared {
    T tiles[2][Side * (Side + Pack<T>::size)];
    T known[Rhs][Side], sums[Rhs][shares][Side];
    int spare;
  };
  DEVICE static Shared& shared() { return *reinterpret_cast<Shared*>(shared_memory()); }
  DEVICE static Slice<T> tile(int step) { return {shared().tiles[step % 2], Slice<T>::pitch_for(Side)}; }

  DEVICE static void run(const Args& all, long long) {
    const SolveArgs& args = all.own;
    const int n = args.shape.m, parts = divide_up(args.shape.n, Rhs);
    const Ticket ticket(all.team, args.shape.count * parts, shared().spare);
    unsigned* const solved = ticket.progress + ticket.job;
    const Job job(ticket.job, parts);
    const Matrix<T, OrderA> a = args.triangles.at<T, OrderA>(job.matrix);
    const Matrix<T, OrderX> b = args.x.at<T, OrderX>(job.matrix).from_column(job.part * Rhs);
    const int columns = args.shape.n - job.part * Rhs, row = thread_index() % Side, part = thread_index() / Side;
    const auto start = [&](int step) { return Side * (forward ? step : (n - 1) / Side - step); };
    const int top = start(ticket.step);
    const auto fetch = [&](int step) {
      const int left = start(step);
      tile(step).fetch(Side, Side, a.from(top, left), [&](int i, int j) { return i < n - top && j < n - left; });
    };
    const auto entry = [&](int i, int c) { return i < n && c < columns ? b(i, c) : T{}; };

    T sums[Rhs];
    UNROLL for (int c = 0; c < Rhs; c++) sums[c] = part == 0 ? entry(top + row, c) : T{};
    fetch(0), wait_for_copies<1>();
    ROLLED for (int step = 0, ready = 0; step < ticket.step; step++) {
      fetch(step + 1);
      if (step == ready) ready = from_first_thread(shared().spare, [&] { return wait_for_count(solved, step + 1); });
      if (part < Rhs) shared().known[part][row] = entry(start(step) + row, part);
      wait_for_copies<1>();
      sync_block();
      T entries[share], known[share];
      read_packs(entries, tile(step).row(row) + part * share);
      UNROLL for (int c = 0; c < Rhs; c++) {
        read_packs(known, shared().known[c] + part * share);
        UNROLL for (int j = 0; j < share; j++) {
          sums[c] = subtract_product(sums[c], conjugate_if<S::conjugate>(entries[j]), known[j]);
        }
      }
      sync_block();
    }
    UNROLL for (int c = 0; c < Rhs; c++) shared().sums[c][part][row] = sums[c];
    wait_for_copies();
    sync_block();
    if (const int c = warp_index(); c < min(Rhs, columns)) solve(tile(ticket.step), c, b.from(top, c), n - top);
    sync_block();
    if (thread_index() == 0) count_up(solved);
  }

  // By one warp. Past `rows` the tile has zeros, and the unknowns that the others depend on stay zero.
  DEVICE static void solve(Slice<T> triangle, int c, Matrix<T, OrderX> b, int rows) {
    const auto row = [](int r) { return 32 * r + lane_index(); };
    const auto entry = [&](int r, int j) { return conjugate_if<S::conjugate>(triangle.row(row(r))[j]); };
    T x[R] = {};
    Divisor<T> divisors[R];
    UNROLL for (int r = 0; r < R; r++) {
      UNROLL for (int part = 0; part < shares; part++) x[r] = add(x[r], shared().sums[c][part][row(r)]);
      divisors[r] = Divisor<T>::of(choose(row(r) < rows, entry(r, row(r)), from_real<T>(1)));
    }
    const auto solved = [&](int r) { return divides ? divisors[r].divide(x[r]) : x[r]; };
    UNROLL for (int half = 0; half < R; half++) {
      const int own = forward ? half : R - 1 - half;
      UNROLL_BY(8) for (int step = 0; step < 32; step++) {
        const int j = 32 * own + (forward ? step : 31 - step);
        const T known = shuffle<32>(solved(own), j);
        UNROLL for (int r = 0; r < R; r++) if (forward ? r >= own : r <= own) {
          subtract_product_if(forward ? row(r) > j : row(r) < j, x[r], entry(r, j), known);
        }
      }
    }
    UNROLL for (int r = 0; r < R; r++) if (row(r) < rows) b(row(r), 0) = solved(r);
  }
};

}  // namespace magma
