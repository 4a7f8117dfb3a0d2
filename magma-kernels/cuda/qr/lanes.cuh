// `geqrf`, `ungqr` and `unmqr` one reflector at a time, for small matrices and for panels: what they write is a
// `Sheet`.
#pragma once
#include "qr/sheet.cuh"

namespace magma {

// A group of lanes for each job, or else the whole block.
template <class Tile> DEVICE GroupJob<Tile> sheet_job(long long block, long long jobs) {
  GroupJob<Tile> job(block, jobs);
  if (Tile::warps > 1) job.index = block, job.is_real = job.warp_has_work = true;
  return job;
}

// Calls `step(j, row slot, column slot)` for each j below `steps`. Only the steps that change slots are unrolled.
template <class Tile, bool Forward, int Done = 0, class Step> DEVICE void for_each_step(int steps, Step step) {
  constexpr int run = Tile::down < Tile::across ? Tile::down : Tile::across, height = Tile::max_m * Tile::warps;
  constexpr int runs = divide_up(height < Tile::max_n ? height : Tile::max_n, run);
  constexpr int first = (Forward ? Done : runs - 1 - Done) * run;
  const int count = min(run, steps - first);
  ROLLED for (int j = 0; j < count; j++) {
    step(first + (Forward ? j : count - 1 - j), first / Tile::down % Tile::rows, first / Tile::across);
  }
  if constexpr (Done + 1 < runs) for_each_step<Tile, Forward, Done + 1>(steps, step);
}

// `pivots` stands for tau.
template <class T, class Tile, Order O> struct LaneQr {
  using Args = FactorArgs;
  using S = Sheet<T, Tile, O>;

  DEVICE static void run(const Args& args, long long block) {
    const auto job = sheet_job<Tile>(block, args.shape.count);
    if (!job.warp_has_work) return;
    S sheet(job.warp, args.shape.m, Tile::exact ? Tile::max_n : args.shape.n);
    sheet.load(args.source.at<T, O>(job.index));
    const int steps = min(sheet.m, sheet.n);

    // A column keeps x, and becomes v only at the end.
    T taus[S::C] = {}, scales[S::C] = {};
    for_each_step<Tile, true>(steps, [&](int j, int row_slot, int column_slot) INLINED {
      T v[S::R];
      sheet.below_diagonal(v, j, row_slot, column_slot);
      const auto for_each = [&](auto visit) {
        UNROLL for (int r = 0; r < S::R; r++) if (r >= S::first_slot(row_slot)) visit(v[r], r);
      };
      const T corner = sheet.a[row_slot][column_slot];
      const T alpha = shuffle<Tile::lanes>(corner, j % unsigned(S::Across) * S::Down + j % unsigned(S::Down));
      const bool owns_column = S::column(column_slot) == j, owns_row = sheet.row(row_slot) == j;
      const auto rescale = [&](Real<T> power) {
        for_each([&](T& x, int r) {
          x = scale(x, power);
          sheet.a[r][column_slot] = choose(owns_column && sheet.is_below(r, j, row_slot), x, sheet.a[r][column_slot]);
        });
      };
      const Householder<T> h =
          sheet.team().reflector(alpha, j / unsigned(Tile::max_m), j + 1 < sheet.m, for_each, rescale);

      for_each([&](T& x, int) { x = multiply(x, h.s); });
      scales[column_slot] = choose(owns_column, h.s, scales[column_slot]);
      sheet.a[row_slot][column_slot] = choose(owns_column && owns_row, h.beta, sheet.a[row_slot][column_slot]);
      taus[column_slot] = choose(owns_column, h.tau, taus[column_slot]);
      v[row_slot] = choose(owns_row, from_real<T>(1), v[row_slot]);
      if (j + 1 < sheet.n) sheet.reflect(v, conjugate_if<true>(h.tau), j + 1, row_slot, column_slot + (S::Across == 1));
    });

    UNROLL for (int c = 0; c < S::C; c++) UNROLL for (int r = 0; r < S::R; r++) {
      if (sheet.row(r) > S::column(c)) sheet.a[r][c] = multiply(sheet.a[r][c], scales[c]);
    }
    sheet.store(args.factors.at<T, O>(job.index), job.is_real);
    T* const tau = args.pivots.start<T>(job.index);
    UNROLL for (int c = 0; c < S::C; c++) {
      if (job.is_real && sheet.row(0) == 0 && S::column(c) < steps) tau[S::column(c)] = taus[c];
    }
  }
};

// From the last reflector to the first, each replaces its own column by one of the identity and is applied from there
// on.
template <class T, class Tile, Order O> struct LaneFormQ {
  using Args = FactorArgs;
  using S = Sheet<T, Tile, O>;

  DEVICE static void run(const Args& args, long long block) {
    const auto job = sheet_job<Tile>(block, args.shape.count);
    if (!job.warp_has_work) return;
    S sheet(job.warp, args.shape.m, Tile::exact ? Tile::max_n : args.shape.n);
    const T* const tau = args.pivots.start<T>(job.index);
    T taus[S::C];
    UNROLL for (int c = 0; c < S::C; c++) taus[c] = tau[min(S::column(c), sheet.n - 1)];
    sheet.load(args.source.at<T, O>(job.index));

    for_each_step<Tile, false>(sheet.n, [&](int j, int row_slot, int column_slot) INLINED {
      T v[S::R];
      sheet.below_diagonal(v, j, row_slot, column_slot);
      v[row_slot] = choose(sheet.row(row_slot) == j, from_real<T>(1), v[row_slot]);
      UNROLL for (int r = 0; r < S::R; r++) {
        const T unit = from_real<T>(r == row_slot && sheet.row(r) == j);
        sheet.a[r][column_slot] = choose(S::column(column_slot) == j, unit, sheet.a[r][column_slot]);
      }
      sheet.reflect(v, S::from_column(taus[column_slot], j), j, row_slot, column_slot);
      if (S::stacked) sync_block();
    });
    sheet.store(args.factors.at<T, O>(job.index), job.is_real);
  }
};

// A job is as many columns of C as a sheet holds.
template <class T, class Tile, Order OrderV, Order OrderC> struct LaneReflect {
  using Args = ReflectArgs;
  using S = Sheet<T, Tile, OrderC>;

  DEVICE static void run(const Args& args, long long block) {
    const int parts = divide_up(args.shape.n, Tile::max_n);
    const auto group = sheet_job<Tile>(block, args.shape.count * parts);
    if (!group.warp_has_work) return;
    const Job job(group.index, parts);
    const int first_column = job.part * Tile::max_n;
    S sheet(group.warp, args.shape.m, Tile::exact ? Tile::max_n : min(args.shape.n - first_column, Tile::max_n));
    const Matrix<T, OrderC> c = args.c.at<T, OrderC>(job.matrix).from_column(first_column);
    const Matrix<T, OrderV> reflectors = args.v.at<T, OrderV>(job.matrix);
    const T* const taus = args.tau.start<T>(job.matrix);
    sheet.load(c);

    ROLLED for (int step = 0; step < args.reflectors; step++) {
      const int j = args.adjoint ? step : args.reflectors - 1 - step;
      T v[S::R];
      UNROLL for (int r = 0; r < S::R; r++) {
        const int row = sheet.row(r);
        v[r] = conjugate_when(args.conjugate, row > j && row < sheet.m ? reflectors(row, j) : from_real<T>(row == j));
      }
      sheet.reflect(v, conjugate_when(args.adjoint != args.conjugate, taus[j]), 0, 0, 0);
      if (S::stacked) sync_block();
    }
    sheet.store(c, group.is_real);
  }
};

}  // namespace magma
