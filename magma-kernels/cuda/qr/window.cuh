// Householder steps on eight columns whose rows are spread over a team. One exchange gives a step both its norm and its
// products with the other columns; only where those leave the range does it take three.
//
// The columns rotate to the left after each step, so that the current one is always the first and the loop is rolled.
#pragma once
#include "block/team.cuh"
#include "qr/householder.cuh"
#include "team/team.cuh"

namespace magma {

// Lanes 4c to 4c + 3 have what concerns column c.
template <class T, bool Cluster> struct QrWindow {
  using R = Real<T>;
  using H = Householder<T>;
  using Eight = T[8];

  const int warp, warps;  // of those that have rows
  const bool alone;       // see `WindowRows::post_alone`
  const int senders;
  Eight* const inbox;  // for each turn: a sum from each sender, and the row on the diagonal
  Eight* outbox;       // likewise, from each warp

  DEVICE QrWindow(const Team<Cluster>& team, SharedParts& parts, int warps, bool alone)
      : warp(warp_index()),
        warps(warps),
        alone(alone),
        senders(alone ? warps * team.blocks : team.blocks),
        inbox(parts.take<Eight>(2 * (senders + 1))) {}
  // After everything that is posted to.
  DEVICE void take_rest(SharedParts& parts) { outbox = parts.take<Eight>(2 * (warps + 1)); }

  // Factors `count` columns from `first` on, of `m` rows.
  //   rows.read(columns, visit)            calls `visit(entries, row)` for this thread's rows, of which it needs
  //   `columns` rows.change(columns, rotates, visit) also keeps them, after a rotation if `visit` `rotates`
  //   rows.holder(row)                     the warp of this block that has a row, or -1
  //   finish(j, tau, product)              `product` is vᴴ times the lane's column, before the rotation
  template <class Rows, class Finish>
  DEVICE void factor(Team<Cluster>& team, Rows& rows, int first, int count, int m, Finish finish) {
    int turn = team.next_turn();
    Eight sums = {};
    // Gathers for the step at `diagonal`.
    const auto gather = [&](const Eight& a, int row, int diagonal) {
      // The row after the window may be another warp's, which no barrier orders with the readers of that place.
      if (row == diagonal && row < first + count) write_packs(outbox[turn * (warps + 1) + warps], a);
      const T x = negate(conjugate_if<true>(a[0]));
      UNROLL for (int c = 0; c < 8; c++) subtract_product_if(row > diagonal, sums[c], x, a[c]);
    };
    rows.read(count, [&](const Eight& a, int row) { gather(a, row, first); });

    ROLLED for (int j = 0; j < count; j++) {
      const int diagonal = first + j, live = count - j, column = lane_index() / 4;
      T total, entry;
      const auto exchange = [&] {
        share(team, sums, turn, rows.holder(diagonal), total, entry);
        UNROLL for (int c = 0; c < 8; c++) sums[c] = {};
        turn = team.next_turn();
      };
      exchange();
      const T alpha = shuffle<32>(entry, 0);
      const R below = shuffle<32>(real_part(total), 0), squares = add_square(below, alpha);
      const bool has_x = diagonal + 1 < m;
      H h = H::of(alpha, squares, !has_x);
      const bool is_lost = has_x && (!(below > 0) || (column < live && !H::is_sound(total, squares)));
      if (__builtin_expect(warp_any(is_lost || !H::is_moderate(squares)), false)) {
        // The norm is taken at eight scales at once. Then the column becomes v, and gives its products anew.
        rows.read(live, [&](const Eight& a, int row) {
          if (row == diagonal) gather(a, row, diagonal);
          UNROLL for (int c = 0; c < 8; c++) if (row > diagonal) {
            sums[c] = from_real<T>(add_square(real_part(sums[c]), scale(a[0], power(c))));
          }
        });
        exchange();
        const R scaled = add_square(real_part(total), scale(alpha, power(column)));
        const int best = 7 - warp_max(scaled <= R(is_double<T> ? 0x1p800 : 0x1p80) ? 7 - column : 0);
        h = H::of(scale(alpha, power(best)), shuffle<32>(scaled, 4 * best), shuffle<32>(real_part(total), 0) == 0);
        h.beta = scale(h.beta, power(7 - best));
        rows.change(live, false, [&](Eight& a, int row) {
          if (row > diagonal) a[0] = multiply(scale(a[0], power(best)), h.s);
          gather(a, row, diagonal);
        });
        exchange();
        h.s = from_real<T>(1);
      }

      const T product = subtract_product(entry, negate(conjugate_if<true>(h.s)), total);
      finish(j, h.tau, product);
      const T own = multiply(conjugate_if<true>(h.tau), product);
      Eight w;
      UNROLL for (int c = 1; c < 8; c++) w[c] = shuffle<32>(own, 4 * c);
      rows.change(live, true, [&](Eight& a, int row) {
        const T v = choose(row > diagonal, multiply(a[0], h.s), from_real<T>(1));
        const T done = choose(row > diagonal, v, choose(row == diagonal, h.beta, a[0]));
        UNROLL for (int c = 1; c < 8; c++) {
          a[c - 1] = a[c];
          subtract_product_if(row >= diagonal && c < live, a[c - 1], v, w[c]);
        }
        a[7] = done;
        gather(a, row, diagonal + 1);
      });
    }
    // The last turn has had no exchange, so the next window starts with it again.
    team.next_turn();
  }

  // The warp's sum of the lane's column. Each round halves the columns that a lane carries.
  DEVICE static T warp_total(Eight& sums) {
    UNROLL for (int half = 4; half > 0; half /= 2) UNROLL for (int c = 0; c < half; c++) {
      const bool is_upper = lane_index() & 4 * half;
      const T given = choose(is_upper, sums[c], sums[c + half]), kept = choose(is_upper, sums[c + half], sums[c]);
      sums[c] = add(kept, shuffle_xor(given, 4 * half));
    }
    return group_sum<4>(sums[0]);
  }

 private:
  // From the largest normal power of two that has a normal inverse, down to that.
  DEVICE static R power(int i) {
    using N = Normaliser<T>;
    return N{(2 * N::bias - 1 - 2 * (N::bias - 1) / 7 * i) << N::shift}.power();
  }

  DEVICE static T column_total(const Eight* parts, int count) {
    T total = {};
    UNROLL_BY(4) for (int i = lane_index() % 4; i < count; i += 4) total = add(total, parts[i][lane_index() / 4]);
    return group_sum<4>(total);
  }

  // The team's `total` of the lane's column, and its `entry` on the diagonal's row, which warp `holder` has.
  DEVICE void share(Team<Cluster>& team, Eight& sums, int turn, int holder, T& total, T& entry) {
    const int column = lane_index() / 4;
    Eight *const own = outbox + turn * (warps + 1), *const all = inbox + turn * (senders + 1);
    const auto post = [&](int slot, T value) {
      team.post_to_all(Channel(turn), &all[slot][column], value, lane_index() % 4, 4);
    };
    total = warp_total(sums);
    if (!alone && warp < warps) own[warp][column] = total;
    meet(alone);
    if (alone) post(team.rank * warps + warp, total);
    else if (warp == 0) post(team.rank, column_total(own, warps));
    if (warp == holder) post(senders, own[warps][column]);
    team.receive(Channel(turn), all, (senders + 1) * sizeof(Eight));
    total = column_total(all, senders), entry = all[senders][column];
  }
};

}  // namespace magma
