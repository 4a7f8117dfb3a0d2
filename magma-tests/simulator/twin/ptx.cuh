// The twin of magma-kernels/cuda/ptx.cuh, which says what each function does. A new warp collective is a GATHER
// followed by arithmetic on the 32 slots; it needs no change to the Rust side.
#pragma once

#define DEVICE inline
#define OUTLINED __attribute__((noinline))
#define INLINED
#define UNROLL
#define UNROLL_BY(times)
#define ROLLED

// A thread never moves, so the compiler may reuse what a PLACE function says.
#define PLACE UNCHECKED __attribute__((const)) inline
#define SIMULATED UNCHECKED inline

namespace simulator {

// These two are macros because unchecked functions are never inlined, and shuffles are the hottest path.
#define LANE (simulator::simulator_host->running->thread % 32)

// Applies `...`, an assignment, to this lane's slot, waits for the other lanes to do so, and gives all 32 slots.
#define GATHER(name, ...)                                   \
  ({                                                        \
    auto* const place = simulator::simulator_host->running; \
    auto* const slots = place->slots[place->turn ^= 1];     \
    slots[LANE] __VA_ARGS__;                                \
    simulator::simulator_host->meet(name, CALLER);          \
    slots;                                                  \
  })

// The simulator looks for this name, and runs several blocks at a time of a kernel that has it.
SIMULATED void pause_for_count() { simulator_host->pause("wait_for_count()", CALLER); }

template <class To, class From> inline To bits_as(From x) { return __builtin_bit_cast(To, x); }

template <class T> inline T flushed(T x, T smallest_normal) { return fabs(x) < smallest_normal ? x * 0 : x; }

}  // namespace simulator

namespace magma {

constexpr unsigned whole_warp = ~0u;

PLACE int thread_index() { return simulator::simulator_host->running->thread; }
PLACE int block_threads() { return simulator::simulator_host->running->block_threads; }
PLACE unsigned block_index() { return simulator::simulator_host->running->block; }
PLACE int cluster_rank() { return simulator::simulator_host->running->cluster_rank; }
PLACE char* shared_memory() { return simulator::simulator_host->running->shared_memory; }

SIMULATED void sync_warp() { simulator::simulator_host->sync(simulator::Barrier::warp, CALLER); }
SIMULATED void sync_block() { simulator::simulator_host->sync(simulator::Barrier::block, CALLER); }
SIMULATED bool sync_block_any(bool x) {
  static bool in_cluster[256];  // one cluster runs at a time
  bool& any = in_cluster[cluster_rank()];
  sync_block(), any = false;
  sync_block(), any |= x;
  sync_block();
  return any;
}
SIMULATED void sync_cluster() { simulator::simulator_host->sync(simulator::Barrier::cluster, CALLER); }

// The same place in the shared memory of the cluster's block `rank`.
template <class T> SIMULATED T* in_block(T* address, int rank) {
  return static_cast<T*>(simulator::simulator_host->map_shared(address, rank, CALLER));
}

// The race check does not follow what is sent, so a message that comes too early shows as wrong data.
struct alignas(8) Mailbox {
  int missing;
  bool is_expected, parity;

  // It faults in a cluster of one, where sending is undefined.
  SIMULATED void open() { in_block(this, 1), *this = {}; }
  SIMULATED void expect(int bytes) { is_expected = true, count(-bytes); }
  SIMULATED void wait(unsigned round) {
    while (parity == round) simulator::simulator_host->pause("Mailbox::wait", CALLER);
  }
  template <class V> SIMULATED void send(V* shared, V value, int rank) {
    static_assert(sizeof(V) == 4 || sizeof(V) == 8 || sizeof(V) == 16);
    if (simulator::Size(shared) % sizeof(V) != 0) simulator::simulator_host->misaligned(shared, CALLER);
    *in_block(shared, rank) = value;
    in_block(this, rank)->count(sizeof(V));
  }
  SIMULATED void count(int bytes) {
    missing -= bytes;
    if (is_expected && missing == 0) is_expected = false, parity = !parity;
  }
};

DEVICE void count_up(unsigned* counter) { ++*counter; }
DEVICE unsigned draw_number(unsigned* counter) { return (*counter)++; }
DEVICE unsigned wait_for_count(const unsigned* counter, unsigned least) {
  while (int(*counter - least) < 0) simulator::pause_for_count();
  return *counter;
}

// The real one is a shuffle, so it too needs the whole warp.
SIMULATED int warp_index() { return GATHER("warp_index", .word = thread_index() / 32)[0].word; }

template <int Lanes> SIMULATED unsigned shuffle_word(unsigned x, int lane) {
  static_assert(Lanes > 0 && Lanes <= 32 && (Lanes & (Lanes - 1)) == 0);
  return GATHER("shuffle_word", .word = x)[(LANE & -Lanes) + (lane & (Lanes - 1))].word;
}

SIMULATED unsigned shuffle_word_xor(unsigned x, int mask) {
  return GATHER("shuffle_word_xor", .word = x)[(LANE ^ mask) & 31].word;
}

SIMULATED bool warp_any(bool x) {
  const auto* lanes = GATHER("warp_any", .word = x);
  for (int i = 0; i < 32; i++) x |= lanes[i].word;
  return x;
}

SIMULATED unsigned warp_max(unsigned x) {
  const auto* lanes = GATHER("warp_max", .word = x);
  for (int i = 0; i < 32; i++) x = x < lanes[i].word ? lanes[i].word : x;
  return x;
}

SIMULATED void mma(double (&c)[4], const double (&a)[4], const double (&b)[2]) {
  const auto* lanes = GATHER("mma", = {.numbers = {a[0], a[1], a[2], a[3], b[0], b[1]}});
  const int g = LANE / 4, t = LANE % 4;
  double sums[4] = {c[0], c[1], c[2], c[3]};
  _Pragma("GCC unroll 8") for (int k = 0; k < 8; k++) _Pragma("GCC unroll 4") for (int i = 0; i < 4; i++) {
    const auto &row = lanes[4 * g + k % 4], &column = lanes[4 * (2 * t + i % 2) + k % 4];
    sums[i] = __builtin_fma(row.numbers[k / 4 * 2 + i / 2], column.numbers[4 + k / 4], sums[i]);
  }
  for (int i = 0; i < 4; i++) c[i] = sums[i];
}

DEVICE unsigned high_word(float x) { return simulator::bits_as<unsigned>(x); }
DEVICE unsigned high_word(double x) { return simulator::bits_as<unsigned long long>(x) >> 32; }
DEVICE unsigned low_word(float) { return 0; }
DEVICE unsigned low_word(double x) { return simulator::bits_as<unsigned long long>(x); }
DEVICE void set_words(float& x, unsigned high, unsigned) { x = simulator::bits_as<float>(high); }
DEVICE void set_words(double& x, unsigned high, unsigned low) {
  x = simulator::bits_as<double>(static_cast<unsigned long long>(high) << 32 | low);
}

// Rounded toward zero, so it is up to one unit in the last place off, as PTX allows.
DEVICE float approximate_reciprocal(float x) {
  const double exact = 1.0 / simulator::flushed(x, __FLT_MIN__);
  double truncated;
  set_words(truncated, high_word(exact), low_word(exact) & 0xe0000000);
  return simulator::flushed<double>(truncated, __FLT_MIN__);
}

// PTX defines this one on the high words of the argument and the result.
DEVICE double approximate_reciprocal(double x) {
  if (x != x) return x;
  set_words(x, high_word(x), 0);
  set_words(x, high_word(1 / simulator::flushed(x, __DBL_MIN__)), 0);
  return simulator::flushed(x, __DBL_MIN__);
}

DEVICE float approximate_inverse_root(float x) {
  return approximate_reciprocal(__builtin_sqrtf(simulator::flushed(x, __FLT_MIN__)));
}
DEVICE double approximate_inverse_root(double x) {
  return approximate_reciprocal(__builtin_sqrt(simulator::flushed(x, __DBL_MIN__)));
}

DEVICE void prefetch(const void*) {}

enum class Use { Once, Again };

template <class V> DEVICE void store_if(bool wanted, V* global, V value) {
  if (wanted) *global = value;
}
template <Use, class V> DEVICE void store(V* global, V value) { *global = value; }

// The target holds NaN from the start of a copy until the wait.
template <int Bytes> SIMULATED void copy_async(void* shared, const void* global, int given = Bytes) {
  static_assert(Bytes == 4 || Bytes == 8 || Bytes == 16);
  simulator::simulator_host->copy_async(shared, global, Bytes, given, CALLER);
}
template <int Pending = 0> SIMULATED void wait_for_copies() {
  simulator::simulator_host->wait_for_copies(Pending, CALLER);
}

DEVICE void memcpy(void* to, const void* from, unsigned long bytes) { __builtin_memcpy(to, from, bytes); }

template <class T> DEVICE T* add_bytes(T* pointer, unsigned a, unsigned b) {
  return reinterpret_cast<T*>(reinterpret_cast<char*>(pointer) + static_cast<unsigned long long>(a) * b);
}

template <class T> DEVICE T* in_device_memory(T* pointer) { return pointer; }

}  // namespace magma

#undef PLACE
#undef SIMULATED
#undef LANE
#undef GATHER
