// Substitution for a few right-hand sides, which is bound by reading the matrix once. A block per job and a thread per
// row; the matrix goes straight to registers, `Chunk` columns at a time.
#pragma once
#include "block/team.cuh"
#include "pivot.cuh"
#include "solve/sweeps.cuh"

namespace magma {

template <class T, int Chunk, int Rhs, class S, Order OrderA, Order OrderX> struct VectorSolve {
  using Args = SolveArgs;

  DEVICE static void run(const Args& args, long long block) {
    const Job job(block, divide_up(args.shape.n, Rhs));
    const int* const pivots = S::pivots ? args.pivots.start<int>(job.matrix) : nullptr;
    const int first = job.part * Rhs;
    solve(args.triangles.at<T, OrderA>(job.matrix), pivots, args.x.at<T, OrderX>(job.matrix).from_column(first),
          args.shape.m, args.shape.n - first);
  }

  DEVICE static void solve(Matrix<T, OrderA> a, const int* pivots, Matrix<T, OrderX> b, int n, int columns) {
    const int row = thread_index();
    int* const swaps = reinterpret_cast<int*>(known(Rhs));

    T x[Rhs];
    UNROLL for (int c = 0; c < Rhs; c++) x[c] = row < n && c < columns ? b(row, c) : T{};
    int source = row;
    if constexpr (S::pivots) {
      if (row < n) swaps[row] = read_pivot(pivots, row, n);
      if constexpr (S::pivots_before) UNROLL for (int c = 0; c < Rhs; c++) known(c)[row] = x[c];
      sync_block();
      if (row < n) source = source_row(swaps, n, row);
      if constexpr (S::pivots_before) UNROLL for (int c = 0; c < Rhs; c++) x[c] = known(c)[source];
    }
    sweep<S::lower, true, S::conjugate>(a, x, n);
    if constexpr (S::adjoint) sweep<S::upper, false, !S::conjugate>(a.transposed(), x, n);
    else sweep<S::upper, false, S::conjugate>(a, x, n);
    UNROLL for (int c = 0; c < Rhs; c++) {
      if (row < n && c < columns) b(S::pivots_after ? source : row, c) = x[c];
    }
  }

  // The solved entries of right-hand side c, for the warps that come later.
  DEVICE static T* known(int c) { return reinterpret_cast<T*>(shared_memory()) + c * block_threads(); }

  // This thread's row from column `start` on, with zeros past the matrix. Where only one triangle is in use, the other
  // is not read.
  template <bool Lower, Order O> DEVICE static void load(T (&entries)[Chunk], Matrix<T, O> a, int start, int n) {
    // In row-major order a team of lanes reads along each of its rows in turn, and then they exchange the entries.
    constexpr int longest = sizeof(T) < 16 ? 8 : 4, team = O == Order::ColumnMajor ? 1
                                                           : Chunk < longest       ? Chunk
                                                                                   : longest;
    const int place = thread_index() % unsigned(team);
    UNROLL for (int i = 0; i < team; i++) {
      const int row = thread_index() - place + i, diagonal = row - start - place;
      const int end = S::adjoint && Lower ? min(n - start - place, diagonal + 1) : n - start - place;
      T* next = &a(min(row, n - 1), start + place);
      UNROLL for (int j = 0; j < Chunk; j += team, next = add_bytes(next, team * a.column_stride())) {
        entries[j + i] = j < end && (!S::adjoint || Lower || j >= diagonal) ? *next : T{};
      }
    }
    UNROLL for (int mask = team / 2; mask > 0; mask /= 2) UNROLL for (int j = 0; j < Chunk; j++) {
      if (j & mask) continue;
      const bool is_second = place & mask;
      const T received = shuffle_xor(choose(is_second, entries[j], entries[j + mask]), mask);
      entries[j] = choose(is_second, received, entries[j]);
      entries[j + mask] = choose(is_second, entries[j + mask], received);
    }
  }

  // Asks for the 32 x 32 entries at (`top`, `left`). It makes up for running few blocks at a time.
  template <Order O> DEVICE static void prefetch_square(Matrix<T, O> a, int top, int left, int n) {
    UNROLL for (int along = 0; along < 32; along += 128 / sizeof(T)) {
      const int row = top + (O == Order::ColumnMajor ? along : lane_index());
      const int column = left + (O == Order::ColumnMajor ? lane_index() : along);
      if (max(row, column) < n) prefetch(&a(row, column));
    }
  }

  // A warp follows the chunks up to those of its own rows, which it solves and publishes.
  template <Diagonal D, bool Forward, bool Conjugate, Order O>
  DEVICE static void sweep(Matrix<T, O> a, T (&x)[Rhs], int n) {
    if constexpr (D == Diagonal::NoSweep) return;
    const int row = thread_index(), warp = warp_index(), warps = block_threads() / 32;
    // The threads past the last row repeat it, and nothing uses their results.
    const auto entry = [&](int column) { return conjugate_if<Conjugate>(a(min(row, n - 1), column)); };
    const auto divisor = Divisor<T>::of(D == Diagonal::Stored ? entry(min(row, n - 1)) : from_real<T>(1));
    const auto solved = [&](int c) { return D == Diagonal::Stored ? divisor.divide(x[c]) : x[c]; };
    sync_block();

    const int last = (n - 1) / Chunk * Chunk, final_warp = Forward ? warps - 1 : 0;
    ROLLED for (int start = Forward ? 0 : last; Forward ? start <= min(last, 32 * warp + 31) : start >= 32 * warp;
                start += Forward ? Chunk : -Chunk) {
      T entries[Chunk];
      load<Forward>(entries, a, start, n);
      if (S::adjoint && Forward && start % 32 == 0 && start < 32 * warp) prefetch_square(a, 32 * warp, start + 32, n);
      UNROLL for (int j = 0; j < Chunk; j++) entries[j] = conjugate_if<Conjugate>(entries[j]);
      const int owner = start / 32;
      if (owner == warp) {
        UNROLL for (int step = 0; step < Chunk; step++) {
          const int j = Forward ? step : Chunk - 1 - step;
          UNROLL for (int c = 0; c < Rhs; c++)
              subtract_product_if(Forward ? j < row - start : j > row - start && j < n - start, x[c], entries[j],
                                  shuffle<32>(solved(c), start + j));
        }
        if (unsigned(row - start) < Chunk)
          UNROLL for (int c = 0; c < Rhs; c++) known(c)[row] = choose(row < n, solved(c), T{});
        meet(warp == final_warp);
      } else {
        sync_block();
        UNROLL for (int c = 0; c < Rhs; c++) UNROLL for (int j = 0; j < Chunk; j += Pack<T>::size) {
          const Pack<T> pack = Pack<T>::in(known(c) + start + j);
          UNROLL for (int i = 0; i < pack.size; i++) x[c] = subtract_product(x[c], entries[j + i], pack.at[i]);
        }
      }
    }
    keep_up((Forward ? final_warp - warp - 1 : warp - 1) * (32 / Chunk));
    UNROLL for (int c = 0; c < Rhs; c++) x[c] = solved(c);
  }
};

}  // namespace magma
