// Substitution for a few right-hand sides, which is bound by reading the matrix once. A block per job and a thread per
// row; the matrix goes straight to registers, `Chunk` columns at a time.
#pragma once
#include "block/team.cuh"
#include "pivot.cuh"
#include "solve/sweeps.cuh"

namespace magma {

// With `Ahead`, a chunk is loaded while the one before is used, for when too few blocks run to hide the wait.
//
// With the adjoint both sweeps read the same triangle, and its first `kept` rows wait for the second in shared memory.
// Those are the first to have left the cache, and the steps that need them have too little work to hide a load.
template <class T, int Chunk, bool Ahead, int Rhs, class S, Order OrderA, Order OrderX> struct VectorSolve {
  using Args = SolveArgs;

  DEVICE static void run(const Args& args, long long block) {
    const Job job(block, divide_up(args.shape.n, Rhs));
    const int* const pivots = S::pivots ? args.pivots.start<int>(job.matrix) : nullptr;
    const int first = job.part * Rhs;
    solve(args.triangles.at<T, OrderA>(job.matrix), pivots, args.x.at<T, OrderX>(job.matrix).from_column(first),
          args.shape.m, args.shape.n - first, args.kept);
  }

  DEVICE static void solve(Matrix<T, OrderA> a, const int* pivots, Matrix<T, OrderX> b, int n, int columns,
                           int kept = 0) {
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
    // The threads past the last row repeat it, and nothing uses their results.
    constexpr bool divides = S::lower == Diagonal::Stored || S::upper == Diagonal::Stored;
    const int own = min(row, n - 1);
    auto divisor = Divisor<T>::of(divides ? conjugate_if<S::conjugate>(a(own, own)) : from_real<T>(1));
    sweep<S::lower, true, S::conjugate>(a, divisor, x, n, kept);
    divisor.inverse = conjugate_if<S::adjoint>(divisor.inverse);
    if constexpr (S::adjoint) sweep<S::upper, false, !S::conjugate>(a.transposed(), divisor, x, n, kept);
    else sweep<S::upper, false, S::conjugate>(a, divisor, x, n, kept);
    UNROLL for (int c = 0; c < Rhs; c++) {
      if (row < n && c < columns) b(S::pivots_after ? source : row, c) = x[c];
    }
  }

  // The solved entries of right-hand side c, for the warps that come later.
  DEVICE static T* known(int c) { return reinterpret_cast<T*>(shared_memory()) + c * block_threads(); }
  // The rows that are kept follow, each up to its diagonal. The lanes' rows then start in different banks.
  DEVICE static T* kept_row(unsigned row) { return known(Rhs) + row * (row + 1) / 2; }

  // In row-major order a team of lanes reads along each of its rows in turn, for `transpose_in_team`.
  static constexpr int longest_team = sizeof(T) < 16 ? 8 : 4;
  template <Order O> static constexpr int team_of = O == Order::ColumnMajor ? 1
                                                    : Chunk < longest_team  ? Chunk
                                                                            : longest_team;

  // This thread's row from column `start` on, with zeros past the matrix. Where only one triangle is in use, the other
  // is not read.
  template <bool Lower, Order O> DEVICE static void load_chunk(T (&entries)[Chunk], Matrix<T, O> a, int start, int n) {
    constexpr int team = team_of<O>;
    const int place = thread_index() % unsigned(team);
    UNROLL for (int i = 0; i < team; i++) {
      const int row = thread_index() - place + i, diagonal = row - start - place;
      const int end = S::adjoint && Lower ? min(n - start - place, diagonal + 1) : n - start - place;
      T* next = &a(min(row, n - 1), start + place);
      UNROLL for (int j = 0; j < Chunk; j += team, next = add_bytes(next, team * a.column_stride())) {
        entries[j + i] = j < end && (!S::adjoint || Lower || j >= diagonal) ? *next : T{};
      }
    }
  }

  DEVICE static void keep(const T (&entries)[Chunk], int start) {
    const int row = thread_index();
    UNROLL for (int j = 0; j < Chunk; j++) if (j <= row - start)(kept_row(row) + start)[j] = entries[j];
  }

  // As `load_chunk` and `transpose_in_team` on the transpose.
  DEVICE static void recall(T (&entries)[Chunk], int start, int n) {
    const int column = thread_index();
    const T* next = kept_row(start) + column;
    UNROLL for (int j = 0; j < Chunk; j++, next += start + j) {
      entries[j] = j >= column - start && j < n - start ? *next : T{};
    }
  }

  // A warp follows the chunks up to those of its own rows, which it solves and publishes.
  template <Diagonal D, bool Forward, bool Conjugate, Order O>
  DEVICE static void sweep(Matrix<T, O> a, Divisor<T> divisor, T (&x)[Rhs], int n, int kept) {
    if constexpr (D == Diagonal::NoSweep) return;
    const int row = thread_index(), warp = warp_index(), warps = block_threads() / 32;
    const auto solved = [&](int c) { return D == Diagonal::Stored ? divisor.divide(x[c]) : x[c]; };
    constexpr int stride = Forward ? Chunk : -Chunk;
    const int last = (n - 1) / Chunk * Chunk, final_warp = Forward ? warps - 1 : 0;
    const auto takes = [&](int start) { return Forward ? start <= min(last, 32 * warp + 31) : start >= 32 * warp; };
    const auto is_kept = [&](int start) { return S::adjoint && !Forward && start < kept; };
    T entries[Chunk], coming[Chunk];
    if (Ahead && !is_kept(last)) load_chunk<Forward>(coming, a, Forward ? 0 : last, n);
    sync_block();

    ROLLED for (int start = Forward ? 0 : last; takes(start); start += stride) {
      if (is_kept(start)) {
        recall(entries, start, n);
      } else {
        if constexpr (Ahead) {
          UNROLL for (int j = 0; j < Chunk; j++) entries[j] = coming[j];
          if (takes(start + stride) && !is_kept(start + stride)) load_chunk<Forward>(coming, a, start + stride, n);
        } else {
          load_chunk<Forward>(entries, a, start, n);
        }
        transpose_in_team<team_of<O>>(entries);
      }
      if (S::adjoint && Forward && row < kept) keep(entries, start);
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
