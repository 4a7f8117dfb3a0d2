// `geqrf` or `ungqr` of one column in device memory, a block per matrix: for panels too tall for registers.
#pragma once
#include "qr/sheet.cuh"

namespace magma {

// `pivots` stands for tau.
template <class T, Order O, bool FormQ> struct ColumnQr {
  using Args = FactorArgs;

  DEVICE static void run(const Args& args, long long k) {
    const int m = args.shape.m;
    const Matrix<T, O> source = args.source.at<T, O>(k), a = args.factors.at<T, O>(k);
    T& tau = *args.pivots.start<T>(k);
    const auto for_each_row = [&](auto visit) {
      for (int row = 1 + thread_index(); row < m; row += block_threads()) visit(a(row, 0), row);
    };
    if constexpr (FormQ) {
      const T minus_tau = negate(tau);
      for_each_row([&](T& x, int row) { x = multiply(source(row, 0), minus_tau); });
      if (thread_index() == 0) a(0, 0) = add(from_real<T>(1), minus_tau);
    } else {
      if (source.start != a.start) for_each_row([&](T& x, int row) { x = source(row, 0); });
      const ColumnTeam<T, 32, 1, 1, 32> team{warp_index()};
      team.clear();
      const auto h = team.reflector(
          source(0, 0), 0, m > 1, [&](auto visit) { for_each_row([&](T& x, int) { visit(x, 0); }); },
          [&](Real<T> power) { for_each_row([&](T& x, int) { x = scale(x, power); }); });
      for_each_row([&](T& x, int) { x = multiply(x, h.s); });
      if (thread_index() == 0) a(0, 0) = h.beta, tau = h.tau;
    }
  }
};

}  // namespace magma
