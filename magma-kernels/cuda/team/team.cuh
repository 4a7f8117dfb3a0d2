// Blocks that run at the same time and share a matrix by rows. They post values into one another's shared memory, and
// wait for as many bytes as they expect.
//
// A cluster does that in hardware, in a fraction of a microsecond. Any other team goes through a mirror in device
// memory and a barrier, and needs a cooperative launch.
#pragma once
#include "args.cuh"
#include "scalar.cuh"

namespace magma {

// A channel carries one round at a time: nobody may post to a block before it has received the round before. Steps
// follow one another without a barrier, so they take turns on two. `Scatter` alone goes to single blocks.
enum class Channel { EvenStep, OddStep, Scatter, Gather };

// Hands out shared memory in order. `src/team.rs` counts the same parts.
struct SharedParts {
  char* next = shared_memory();

  template <class V> DEVICE V* take(int count) {
    V* const part = reinterpret_cast<V*>(next);
    next += round_up(count * sizeof(V), 16);
    return part;
  }
};

template <bool Cluster> class Team {
  static constexpr int counter_bytes = 128, most_in_cluster = 16;
  Mailbox* mailboxes;
  unsigned* counter;
  unsigned long long mirror;
  int mail_bytes;
  unsigned phases = 0, arrivals = 0, steps = 0;

  // Rank -1 has what is posted to all.
  template <class V> DEVICE V* in_mirror(V* place, int rank) const {
    const int offset = (rank + 1) * mail_bytes + int(reinterpret_cast<char*>(place) - shared_memory());
    return in_device_memory(reinterpret_cast<V*>(mirror + offset));
  }

 public:
  static constexpr int no_copy = most_in_cluster;
  int rank, blocks;
  long long first_job, teams;  // a team takes every `teams`-th job

  // The places that are posted to must come next in `parts`, within `args.mail_bytes`.
  DEVICE Team(const TeamArgs& args, long long block, SharedParts& parts)
      : mailboxes(parts.take<Mailbox>(4)), mail_bytes(args.mail_bytes), blocks(args.blocks), teams(args.teams) {
    const Job job(block, blocks);
    rank = job.part, first_job = job.matrix;
    if constexpr (Cluster) {
      if (thread_index() < 4) mailboxes[thread_index()].open();
      sync_cluster();
    } else {
      counter = in_device_memory(reinterpret_cast<unsigned*>(args.scratch + first_job * counter_bytes));
      mirror = args.scratch + teams * counter_bytes + first_job * (blocks + 1) * mail_bytes;
    }
  }

  // No block leaves while what it has posted may be on its way.
  DEVICE ~Team() {
    if constexpr (Cluster) sync_cluster();
  }

  // 0 and 1 in turn, for the channel and the buffers of a step.
  DEVICE int next_turn() { return steps++ % 2; }

  // `place` is in this block's shared memory, and stands for the same one in block `to`.
  template <class V> DEVICE void post(V* place, V value, int to) const {
    if constexpr (Cluster) mailboxes[int(Channel::Scatter)].send(place, value, to);
    else *in_mirror(place, to) = value;
  }

  // This thread is number `copy` of `copies` that have the same value, and share the work; with `no_copy` it posts
  // nothing. `copies` is a constant power of two, as is the size of a cluster, because a condition on each post would be
  // a branch that takes longer than the post.
  template <class V> DEVICE void post_to_all(Channel channel, V* place, V value, int copy = 0, int copies = 1) const {
    if constexpr (Cluster) {
      if (copy >= blocks) return;
      UNROLL for (int i = 0; i < most_in_cluster; i++) {
        if (i * copies >= most_in_cluster || (i > 0 && (i & (i - 1)) == 0 && i * copies >= blocks)) break;
        // Each block starts with another, so that they do not all queue for one.
        mailboxes[int(channel)].send(place, value, (i * copies + copy) ^ rank);
      }
    } else if (copy == 0) {
      *in_mirror(place, -1) = value;
    }
  }

  // Waits until the whole packs at `place` have been posted. Every thread calls it, but in a cluster warps after the
  // first may leave out a channel for good. It is no barrier.
  DEVICE void receive(Channel channel, void* place, int bytes) {
    if constexpr (Cluster) {
      if (bytes == 0) return;
      if (thread_index() == 0) mailboxes[int(channel)].expect(bytes);
      mailboxes[int(channel)].wait(phases >> int(channel) & 1);
      phases ^= 1 << int(channel);
    } else {
      arrivals += blocks;
      sync_block();
      if (thread_index() == 0) count_up(counter), wait_for_count(counter, arrivals);
      sync_block();
      Pack<int>*const to = static_cast<Pack<int>*>(place), *const from =
                                                               in_mirror(to, channel == Channel::Scatter ? rank : -1);
      UNROLL_BY(4) for (int i = thread_index(); i < bytes / 16; i += block_threads()) to[i] = from[i];
      sync_block();
    }
  }

  // The packs that the `inbox` of a `sum` needs.
  DEVICE int inbox_packs(int packs, bool has_holder) const { return (blocks + has_holder) * divide_up(packs, blocks); }

  // Adds up the blocks' `packs` packs in the order of rank, so that all get the same bits. Each block adds a share.
  // `own(i)` is this block's pack i. If there is a `holder`, its `held(i)` travel along, and follow the totals.
  template <class T, class Own, class Held>
  DEVICE void sum(Pack<T>* totals, int packs, Pack<T>* inbox, Own own, int holder, Held held) {
    const int share = divide_up(packs, blocks), extra = holder >= 0;
    const auto share_of = [&](int owner) { return max(min(share, packs - owner * share), 0); };
    ROLLED for (int i = thread_index(); i < packs; i += block_threads()) {
      const int owner = unsigned(i) / unsigned(share);
      Pack<T>* const place = inbox + i - owner * share;
      post(place + rank * share_of(owner), own(i), owner);
      if (rank == holder) post(place + blocks * share_of(owner), held(i), owner);
    }
    const int mine = share_of(rank);
    receive(Channel::Scatter, inbox, 16 * mine * (blocks + extra));
    ROLLED for (int i = thread_index(); i < mine * (1 + extra); i += block_threads()) {
      const Pack<T> pack = i < mine ? sum_of_packs(inbox + i, blocks, mine) : inbox[(blocks - 1) * mine + i];
      post_to_all(Channel::Gather, totals + rank * share + (i < mine ? i : packs + i - mine), pack);
    }
    receive(Channel::Gather, totals, 16 * packs * (1 + extra));
  }

  template <class T> DEVICE static Pack<T> sum_of_packs(const Pack<T>* packs, int count, int stride) {
    Pack<T> total = {};
    UNROLL_BY(8) for (int i = 0; i < count; i++) {
      const Pack<T> pack = packs[i * stride];
      UNROLL for (int e = 0; e < pack.size; e++) total.at[e] = add(total.at[e], pack.at[e]);
    }
    return total;
  }
};

}  // namespace magma
