// `getrf` of a panel that is no wider than tall, in the shared memory of a team. Eight columns at a time are eliminated
// in registers, with one exchange of candidates for each, and are then applied to the rest.
#pragma once
#include "block/substitute.cuh"
#include "lu/eliminate.cuh"
#include "team/slice.cuh"

namespace magma {

// For `Alone`, see `WindowRows::post_alone`.
template <class T, int R, bool Cluster, bool Alone, bool Tensor, Order O> struct TeamLu {
  using Args = Teamed<FactorArgs>;
  // The offers that a lane compares, for `TeamShape::MAX_BLOCKS`.
  static constexpr int per_lane = Cluster ? 1 : 5;

  // A row that could be the pivot.
  struct alignas(16) Offer {
    T entries[8];
    int position;
  };
  struct Pivot {
    T entries[8];
    int position;
    Divisor<T> divisor;
  };

  const FactorArgs& args;
  SharedParts parts;
  Team<Cluster> team;
  const WindowRows<R> mine;
  const int top = team.rank * mine.rows, m = args.shape.m, n = args.shape.n;
  const int senders = Alone ? mine.warps * team.blocks : team.blocks;
  Offer* const inbox = parts.take<Offer>(2 * senders);
  T* const pivot_rows = Slice<T>::take(parts, 8, n).origin;
  Offer* const offers = parts.take<Offer>(2 * mine.warps);
  // Rows stay in their places. `homes` has the row of each pivot that is in this block, and -1 for the others.
  int *const homes = parts.take<int>(n), *const positions = parts.take<int>(mine.rows);
  const Slice<T> slice = Slice<T>::take(parts, mine.rows, n);

  DEVICE TeamLu(const Args& all, long long block) : args(all.own), team(all.team, block, parts), mine(all.team.rows) {}

  DEVICE static void run(const Args& args, long long block) {
    TeamLu self(args, block);
    ROLLED for (long long k = self.team.first_job; k < args.own.shape.count; k += self.team.teams) self.factor(k);
  }

  // Every block has loaded its rows before the first step ends, so from then on any place in `factors` is free.
  DEVICE void factor(long long k) {
    const Matrix<T, O> a = args.factors.template at<T, O>(k);
    slice.fetch(mine.rows, n, args.source.template at<T, O>(k).from(top, 0),
                [&](int i, int j) { return i < m - top && j < n; });
    ROLLED for (int j = thread_index(); j < n; j += block_threads()) homes[j] = -1;
    Rows<T, R, 8> rows = {};
    UNROLL for (int r = 0; r < R; r++) {
      rows.position[r] = mine.has(r) && mine.row(r) < m - top ? top + mine.row(r) : rows.absent;
    }
    wait_for_copies();
    int failed = 0;
    ROLLED for (int first = 0; first < n; first += 8) {
      sync_block();
      if (!Alone || mine.warp < mine.warps) eliminate_eight(rows, first, args.pivots.template start<int>(k), failed);
      sync_block();
      if (first + 8 < n) update_right(a, first);
    }
    // U is in place already, but for the blocks on its diagonal.
    slice.template for_each<O>(mine.rows, n, [&](int i, int j, int down, int across) {
      const int position = positions[i + down];
      store_value_if((position >= (j & ~7)) & (j + across < n), a.from(position, j).from(0, across).start,
                     slice.row(i + down)[j + across]);
    });
    if (team.rank == 0 && thread_index() == 0) args.report(k, failed);
    sync_block();
  }

  DEVICE void eliminate_eight(Rows<T, R, 8>& rows, int first, int* pivots, int& failed) {
    UNROLL for (int r = 0; r < R; r++) if (mine.has(r)) read_packs(rows.a[r], slice.row(mine.row(r)) + first);
    int chosen = 0;  // in lane j, at step j
    UNROLL for (int j = 0; j < 8; j++) {
      const int step = first + j;
      if (step >= n) break;
      const Pivot pivot = find_pivot(rows, j, step);
      rows.eliminate(j, step, pivot.position, pivot.divisor, [&](int c) { return pivot.entries[c]; });
      if (lane_index() == j) chosen = pivot.position;
      if (is_zero(pivot.entries[j]) && !failed) failed = step + 1;
    }
    UNROLL for (int r = 0; r < R; r++) if (mine.has(r)) {
      write_packs(slice.row(mine.row(r)) + first, rows.a[r]), positions[mine.row(r)] = rows.position[r];
      if (unsigned(rows.position[r] - first) < unsigned(min(8, n - first))) homes[rows.position[r]] = mine.row(r);
    }
    if (team.rank == 0 && thread_index() < min(8, n - first)) pivots[first + thread_index()] = args.pivot_number(chosen);
  }

  // The best row of each warp, then perhaps of each block, and then of the team.
  DEVICE Pivot find_pivot(const Rows<T, R, 8>& rows, int j, int step) {
    // A cluster's time goes with the bytes, so it leaves out the columns that are finished.
    const int skipped = Cluster ? j / Pack<T>::size : 0, packs = sizeof(Offer) / 16 - skipped;
    const int lanes = packs > 8 ? 16 : packs > 4 ? 8 : packs > 2 ? 4 : 2;  // for each copy of an offer
    const int turn = team.next_turn(), lane = lane_index(), pack = skipped + min(lane % lanes, packs - 1);
    Offer *const own = offers + turn * mine.warps, *const all = inbox + turn * senders;
    const auto pack_of = [&](Offer& offer) { return reinterpret_cast<Pack<int>*>(&offer) + pack; };
    Pack<int> piece = {};
    if (Alone || mine.warp < mine.warps) {
      with_elected(rows.claims(j, step), [&](int id) {
        sync_warp();
        UNROLL for (int r = 0; r < R; r++) if (id == 32 * r + lane) {
          write_packs(own[mine.warp].entries, rows.a[r], j), own[mine.warp].position = rows.position[r];
        }
        if constexpr (Alone) sync_warp(), piece = *pack_of(own[mine.warp]);
      });
    }
    if constexpr (!Alone) sync_block();
    if (Alone || mine.warp == 0) {
      if constexpr (!Alone) {
        with_elected(claims_of<1>(own, mine.warps, j, step),
                     [&](int id) { piece = *pack_of(own[min(id, mine.warps - 1)]); });
      }
      team.post_to_all(Channel(turn), pack_of(all[Alone ? team.rank * mine.warps + mine.warp : team.rank]), piece,
                       lane % lanes < packs ? lane / lanes : team.no_copy, 32 / lanes);
    }
    team.receive(Channel(turn), all, senders * packs * 16);

    // In a cluster each lane inverts its offer while the warp compares them.
    const Divisor<T> divisor = Divisor<T>::of_pivot(all[min(lane, senders - 1)].entries[j]);
    Pivot pivot;
    with_elected(claims_of<per_lane>(all, senders, j, step), [&](int id) {
      const Offer& offer = all[min(id, senders - 1)];
      read_packs(pivot.entries, offer.entries, j), pivot.position = offer.position;
      if constexpr (Cluster) pivot.divisor = {shuffle<32>(divisor.inverse, id), shuffle<32>(divisor.power, id)};
      else pivot.divisor = Divisor<T>::of_pivot(pivot.entries[j]);
    });
    return pivot;
  }

  template <int K> DEVICE static Claims<K> claims_of(const Offer* offers, int count, int j, int step) {
    Claims<K> claims;
    UNROLL for (int k = 0; k < K; k++) {
      const int i = 32 * k + lane_index();
      const Offer& offer = offers[min(i, count - 1)];
      claims.of[k] = Claim::of(offer.entries[j], offer.position, (i < count) & (offer.position >= step));
    }
    return claims;
  }

  // Calls `use` with the likely winner at once, and again in the rare case that the race was too close to call.
  template <int K, class Use> DEVICE static void with_elected(Claims<K> claims, Use use) {
    // A warp may have no row to offer. Its empty claims are told apart, or they would tie.
    UNROLL for (int k = 0; k < K; k++) claims.of[k].high = max(claims.of[k].high, unsigned(32 * k + lane_index()) << 8);
    const unsigned best = warp_max(best_key<32>(claims));
    use(Key<32 * K>::id(best));
    if (__builtin_expect(warp_any(is_close<32>(claims, best)), false)) use(elect_exactly<32>(claims, lane_index()));
  }

  // Every block gets the eight pivot rows, solves them for U, and updates its own rows.
  DEVICE void update_right(Matrix<T, O> a, int first) {
    const Slice<T> u{pivot_rows, Slice<T>::pitch_for(n - first)};
    ROLLED for (int j = mine.warp; j < 8; j += block_threads() / 32) {
      const int home = homes[first + j];
      if (home < 0) continue;
      ROLLED for (int c = lane_index() * Pack<T>::size; c < u.pitch; c += 32 * Pack<T>::size) {
        team.post_to_all(Channel::Gather, &Pack<T>::in(u.row(j) + c), Pack<T>::in(slice.row(home) + first + c));
      }
    }
    team.receive(Channel::Gather, pivot_rows, 8 * u.pitch * sizeof(T));
    const bool stores = first / 8 % team.blocks == team.rank;
    ROLLED for (int c = 8 + thread_index(); c < n - first; c += block_threads()) {
      T x[8][1];
      UNROLL for (int i = 0; i < 8; i++) x[i][0] = u.row(i)[c];
      solve_eight<Diagonal::Unit>(x, [&](int i) { return u.row(i); });
      UNROLL for (int i = 0; i < 8; i++) u.row(i)[c] = x[i][0];
      if (stores) UNROLL for (int i = 0; i < 8; i++) a(first + i, first + c) = x[i][0];
    }
    sync_block();
    slice.from(0, first + 8)
        .template subtract<8, Tensor>(
            mine.rows, n - first - 8, [&](int i, int k) { return Pair<T>::in(slice.row(i) + first + k); }, u.from(0, 8),
            [&](int i) { return positions[i] >= first + 8; });
  }
};

}  // namespace magma
