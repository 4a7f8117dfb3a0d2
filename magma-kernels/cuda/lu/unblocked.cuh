// `getrf` column by column in device memory, a block per matrix: for narrow panels too tall for shared memory.
#pragma once
#include "pivot.cuh"

namespace magma {

template <class T, Order O> struct UnblockedLu {
  using Args = FactorArgs;

  DEVICE static void run(const Args& args, long long k) {
    const int m = args.shape.m, n = args.shape.n, me = thread_index(), threads = block_threads();
    const Matrix<T, O> source = args.source.at<T, O>(k), a = args.factors.at<T, O>(k);
    if (source.start != a.start) {
      for (int row = me; row < m; row += threads)
        for (int c = 0; c < n; c++) a(row, c) = source(row, c);
    }
    int failed = 0;
    for (int j = 0; j < min(m, n); j++) {
      const int pivot_row = find_pivot(a, m, j);
      if (me == 0) args.pivots.start<int>(k)[j] = args.pivot_number(pivot_row);
      for (int c = me; c < n; c += threads) {
        const T upper = a(j, c), lower = a(pivot_row, c);
        a(pivot_row, c) = upper, a(j, c) = lower;
      }
      sync_block();
      const T pivot = a(j, j);
      const auto divisor = Divisor<T>::of_pivot(pivot);
      if (is_zero(pivot) && !failed) failed = j + 1;
      for (int row = me; row < m; row += threads) {
        if (row <= j) continue;
        const T multiplier = a(row, j) = divisor.divide(a(row, j));
        update_row(a, row, j, n, multiplier);
      }
    }
    if (me == 0) args.report(k, failed);
  }

  // A thread reads only the rows that it updates, so it needs no barrier first.
  DEVICE static int find_pivot(Matrix<T, O> a, int m, int j) {
    Claim* const offers = reinterpret_cast<Claim*>(shared_memory());
    const int lane = lane_index(), warp = warp_index();
    Claim best = {};
    for (int row = thread_index(); row < m; row += block_threads()) {
      const Claim claim = Claim::of(a(row, j), row, row >= j);
      if (claim.high > best.high || (claim.high == best.high && claim.low > best.low)) best = claim;
    }
    if (elect<32>(Claims<1>{{best}}) == lane) offers[warp] = best;
    sync_block();
    best = lane < block_threads() / 32 ? offers[lane] : Claim{};
    return shuffle<32>(best.position, elect<32>(Claims<1>{{best}}));
  }

  // Several loads go out before the first store, which the compiler must assume to alias them.
  DEVICE static void update_row(Matrix<T, O> a, int row, int j, int n, T multiplier) {
    constexpr int chunk = 64 / sizeof(T) < 8 ? 64 / sizeof(T) : 8;
    for (int first = j + 1; first < n; first += chunk) {
      T updated[chunk];
      UNROLL for (int c = 0; c < chunk; c++) {
        if (first + c < n) updated[c] = subtract_product(a(row, first + c), multiplier, a(j, first + c));
      }
      UNROLL for (int c = 0; c < chunk; c++) if (first + c < n) a(row, first + c) = updated[c];
    }
  }
};

}  // namespace magma
