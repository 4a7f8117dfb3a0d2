// `unmqr` for few or tall matrices: a team for every few columns of C, `Width` reflectors at a time. The reflectors
// count as the first columns of C, so the same products give their Gram matrix.
//
// If one slice holds a block's rows of C, they stay there for all the reflectors. Otherwise they pass through two slices
// in turn, once for the products and once, backward, for the update.
#pragma once
#include "qr/block_reflector.cuh"

namespace magma {

template <class T, int Width, bool Cluster, bool Tensor, Order OrderV, Order OrderC> struct TeamReflect {
  using Args = Teamed<ReflectArgs>;

  const ReflectArgs& args;
  SharedParts parts;
  Team<Cluster> team;
  const int block_rows, slice_rows, most_columns;
  const bool stays = block_rows <= slice_rows;
  const int block_top = team.rank * block_rows, rows = min(block_rows, args.shape.m - block_top);
  const int slices = max(divide_up(rows, slice_rows), 1), groups = divide_up(args.reflectors, Width);
  // Within a group, the reflectors are numbered in the order in which they are applied.
  const int flip = args.adjoint ? 0 : Width - 1;
  BlockReflector<T, Width, Cluster, Tensor> reflector{team, parts, Width + most_columns, false};
  T* const taus = parts.take<T>(Width);
  const Slice<T> v_slices = Slice<T>::take(parts, 2 * slice_rows, Width);
  const Slice<T> c_slices = Slice<T>::take(parts, (stays ? 1 : 2) * slice_rows, most_columns);

  // The current job, with the block's rows.
  Matrix<T, OrderV> v;
  Matrix<T, OrderC> c;
  int columns;

  DEVICE TeamReflect(const Args& all, long long block)
      : args(all.own),
        team(all.team, block, parts),
        block_rows(all.team.rows),
        slice_rows(all.team.slice_rows),
        most_columns(all.team.columns) {
    reflector.take_rest(parts, most_columns);
  }

  DEVICE static void run(const Args& all, long long block) {
    TeamReflect self(all, block);
    const ReflectArgs& args = all.own;
    const int chunks = divide_up(args.shape.n, self.most_columns);
    ROLLED for (long long index = self.team.first_job; index < args.shape.count * chunks; index += self.team.teams) {
      const Job job(index, chunks);
      const int first = job.part * self.most_columns;
      self.v = args.v.at<T, OrderV>(job.matrix).from(self.block_top, 0);
      self.c = args.c.at<T, OrderC>(job.matrix).from(self.block_top, first);
      self.columns = min(self.most_columns, args.shape.n - first);
      ROLLED for (int g = 0; g < self.groups; g++) self.apply(g, args.tau.start<T>(job.matrix));
    }
  }

  // Of the g-th group to be applied. It leaves the rows above that one's diagonal as they are.
  DEVICE int first_reflector(int g) const { return (args.adjoint ? g : groups - 1 - g) * Width; }
  DEVICE int height(int s) const { return min(slice_rows, rows - s * slice_rows); }
  DEVICE int diagonal(int g, int s) const { return first_reflector(g) - block_top - s * slice_rows; }
  DEVICE Slice<T> v_slice(int g, int s) const { return v_slices.from((stays ? g : s) % 2 * slice_rows); }
  DEVICE Slice<T> c_slice(int s) const { return c_slices.from(s % 2 * slice_rows); }

  // What is on and above the diagonal comes as zeros.
  DEVICE void fetch(int g, int s) const {
    const int first = first_reflector(g), count = args.reflectors - first, end = height(s), from = diagonal(g, s);
    v_slice(g, s).fetch(
        end, Width, v.from(s * slice_rows, first), [&](int i, int j) { return i < end && j < count && i - from > j; },
        flip);
    if (stays && g > 0) return;
    c_slice(s).fetch(end, columns, c.from(s * slice_rows, 0), [&](int i, int j) { return i < end && j < columns; });
  }

  // Waits for a slice. Reflectors that `are_new` then get their ones, and are conjugated if Q is.
  DEVICE void arrive(int g, int s, bool are_new = true) const {
    wait_for_copies<1>();
    sync_block();
    const Slice<T> own = v_slice(g, s);
    if (is_complex<T> && args.conjugate && are_new) {
      ROLLED for (int i = thread_index(); i < height(s) * Width; i += block_threads()) {
        own.row(i / Width)[i % Width] = conjugate_if<true>(own.row(i / Width)[i % Width]);
      }
      sync_block();
    }
    const int from = diagonal(g, s), j = thread_index();
    if (from < 0 || from >= height(s)) return;
    if (j < min(Width, args.reflectors - first_reflector(g))) own.row(from + j)[j ^ flip] = from_real<T>(1);
    sync_block();
  }

  DEVICE void apply(int g, const T* all_taus) {
    const int begin = stays ? 0 : min(max(diagonal(g, 0), 0) / slice_rows, slices);
    // Those past the last have tau = 0.
    const int own = first_reflector(g) + (thread_index() ^ flip);
    const T tau = thread_index() < Width && own < args.reflectors ? all_taus[own] : T{};

    typename decltype(reflector)::Band band = {};
    // Each round starts the copies of the next: another slice, or the next reflectors.
    ROLLED for (int s = stays && g > 0 ? 0 : begin - 1; s < slices; s++) {
      const bool is_last = s + 1 == slices;
      if (!is_last || (stays && g + 1 < groups)) fetch(g + is_last, is_last ? 0 : s + 1);
      if (s < begin) {
        wait_for_copies<1>();
        continue;
      }
      arrive(g, s);
      const Slice<T> vs = v_slice(g, s), cs = c_slice(s);
      reflector.add(
          band, max(diagonal(g, s), 0), round_up(height(s), 8), Width + columns,
          [&](int j) { return j < Width ? vs.from(0, j) : cs.from(0, j - Width); },
          [&](int i, int j) { return vs.row(i)[j]; });
      if (!stays) sync_block();
    }
    if (thread_index() < Width) taus[thread_index()] = conjugate_when(bool(args.adjoint) != bool(args.conjugate), tau);
    reflector.sum(team, band, Width + columns);
    reflector.solve(
        Width, columns, [&](int j) { return taus[j]; },
        [&](int j, int i) { return reflector.products[i * Width + j]; });

    // The last two slices are still there.
    ROLLED for (int s = slices - 1; s >= begin; s--) {
      if (s < slices - 1 && s > begin) fetch(g, s - 1);
      if (s < slices - 1) arrive(g, s, s < slices - 2);
      const Slice<T> vs = v_slice(g, s);
      if (height(s) > 0) {
        reflector.update(
            c_slice(s), round_up(height(s), 32), columns, [&](int i, int j) { return Pair<T>::in(vs.row(i) + j); },
            diagonal(g, s));
      }
      sync_block();
      if (stays && g + 1 < groups) break;
      const int from = stays ? 0 : diagonal(g, s), end = height(s);
      c_slice(s).store(end, columns, c.from(s * slice_rows, 0),
                       [&](int i, int j) { return (i >= from) & (i < end) & (j < columns); });
      sync_block();
    }
  }
};

}  // namespace magma
