// Everything that is particular to the hardware, each with a portable form for older GPUs.
// No other header names an intrinsic, so the simulated GPU replaces this one alone.
#pragma once

#define DEVICE __device__ __forceinline__
// A function with its own register allocation: for a phase of a long kernel, or a rare path.
#define OUTLINED __device__ __noinline__
// After the parameters of a large lambda whose arguments must be constants.
#define INLINED __attribute__((always_inline))
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#define PRAGMA(text) _Pragma(#text)
#define UNROLL_BY(times) PRAGMA(unroll times)

namespace magma {

constexpr unsigned whole_warp = ~0u;

DEVICE int thread_index() { return threadIdx.x; }
DEVICE int block_threads() { return blockDim.x; }
DEVICE unsigned block_index() { return blockIdx.x; }
// The shuffle tells the compiler that the value is the same in all lanes, which makes branches on it cheap.
DEVICE int warp_index() { return __shfl_sync(whole_warp, threadIdx.x / 32, 0); }

// The launch's dynamic shared memory, aligned to 128 bytes.
DEVICE char* shared_memory() {
  extern __shared__ __align__(128) char memory[];
  return memory;
}

DEVICE void sync_warp() { __syncwarp(); }
// Warps may reach this barrier from different places in the code, but each must come. compute-sanitizer's racecheck
// cannot follow barriers for only some of a block's warps, so the kernels have none.
DEVICE void sync_block() { asm volatile("bar.sync 0;" ::: "memory"); }
// A barrier that also tells whether `x` holds in any thread.
DEVICE bool sync_block_any(bool x) {
  int any;
  asm volatile("{ .reg .pred p; setp.ne.s32 p, %1, 0; bar.red.or.pred p, 0, p; selp.s32 %0, 1, 0, p; }"
               : "=r"(any)
               : "r"(int(x))
               : "memory");
  return any;
}

// All 32 lanes take part in these, and none of them orders memory. `lane` counts modulo `Lanes`, within the
// caller's group of `Lanes` neighbours.
template <int Lanes> DEVICE unsigned shuffle_word(unsigned x, int lane) {
  return __shfl_sync(whole_warp, x, lane, Lanes);
}
DEVICE unsigned shuffle_word_xor(unsigned x, int mask) { return __shfl_xor_sync(whole_warp, x, mask); }
DEVICE bool warp_any(bool x) { return __any_sync(whole_warp, x); }
DEVICE unsigned warp_max(unsigned x) {
#if __CUDA_ARCH__ >= 800
  return __reduce_max_sync(whole_warp, x);
#else
  UNROLL for (int mask = 16; mask > 0; mask /= 2) x = max(x, shuffle_word_xor(x, mask));
  return x;
#endif
}

// C += A B on the FP64 tensor cores, for A of 16 x 8 and B of 8 x 8. Lane 4g + t holds
//   c = C(g, 2t), C(g, 2t + 1), C(g + 8, 2t), C(g + 8, 2t + 1),
//   a = A(g, t), A(g + 8, t), A(g, t + 4), A(g + 8, t + 4), and b = B(t, g), B(t + 4, g).
DEVICE void mma(double (&c)[4], const double (&a)[4], const double (&b)[2]) {
#if __CUDA_ARCH__ >= 900
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3},{%4,%5,%6,%7},{%8,%9},{%0,%1,%2,%3};"
               : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
               : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(b[0]), "d"(b[1]));
#elif __CUDA_ARCH__ >= 800
  UNROLL for (int i = 0; i < 4; i++) {
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1},{%2},{%3},{%0,%1};"
                 : "+d"(c[i % 2 * 2]), "+d"(c[i % 2 * 2 + 1])
                 : "d"(a[i]), "d"(b[i / 2]));
  }
#else
  const int t = threadIdx.x % 4;
  UNROLL for (int k = 0; k < 8; k++) UNROLL for (int i = 0; i < 4; i++) {
    c[i] = fma(__shfl_sync(whole_warp, a[k / 4 * 2 + i / 2], k % 4, 4),
               __shfl_sync(whole_warp, b[k / 4], 4 * (2 * t + i % 2) + k % 4), c[i]);
  }
#endif
}

// 1 / x to about 20 bits (f64) or 23 bits (f32). Subnormal arguments and results count as zero.
DEVICE float approximate_reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
DEVICE double approximate_reciprocal(double x) {
  asm("rcp.approx.ftz.f64 %0, %0;" : "+d"(x));
  return x;
}

// 1 / sqrt(x), likewise.
DEVICE float approximate_inverse_root(float x) {
  asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
DEVICE double approximate_inverse_root(double x) {
  asm("rsqrt.approx.ftz.f64 %0, %0;" : "+d"(x));
  return x;
}

// The word with the sign and the exponent, and the rest of the mantissa.
DEVICE unsigned high_word(float x) { return __float_as_uint(x); }
DEVICE unsigned high_word(double x) { return __double2hiint(x); }
DEVICE unsigned low_word(float) { return 0; }
DEVICE unsigned low_word(double x) { return __double2loint(x); }
DEVICE void set_words(float& x, unsigned high, unsigned) { x = __uint_as_float(high); }
DEVICE void set_words(double& x, unsigned high, unsigned low) { x = __hiloint2double(high, low); }

// Whether memory will soon be used again. What is used `Once` is the first to leave the caches.
enum class Use { Once, Again };

template <int Bytes> struct Words;
template <> struct Words<4> {
  using Type = int;
};
template <> struct Words<8> {
  using Type = int2;
};
template <> struct Words<16> {
  using Type = int4;
};

// Stores 4, 8 or 16 aligned bytes in device memory.
template <Use U, class V> DEVICE void store(V* global, V value) {
  if constexpr (U == Use::Once) {
    typename Words<sizeof(V)>::Type words;
    memcpy(&words, &value, sizeof(V));
    __stcs(reinterpret_cast<decltype(words)*>(global), words);
  } else {
    *global = value;
  }
}

// The same under a predicate. Of an `if`, the compiler makes a branch around the address too, which costs a lone warp
// 50 cycles. It is ordered with barriers, but not with the thread's own loads.
template <class V> DEVICE void store_if(bool wanted, V* global, V value) {
  typename Words<sizeof(V)>::Type w;
  memcpy(&w, &value, sizeof(V));
#define STORE(type, words, ...)                                                                             \
  asm volatile("{ .reg .pred p; setp.ne.s32 p, %0, 0; @p st.global" type " [%1], " words "; }" ::"r"(int(wanted)), \
               "l"(__cvta_generic_to_global(global)), __VA_ARGS__)
  if constexpr (sizeof(V) == 4) STORE(".b32", "%2", "r"(w));
  else if constexpr (sizeof(V) == 8) STORE(".v2.b32", "{%2, %3}", "r"(w.x), "r"(w.y));
  else STORE(".v4.b32", "{%2, %3, %4, %5}", "r"(w.x), "r"(w.y), "r"(w.z), "r"(w.w));
#undef STORE
}

// Starts to fill 4, 8 or 16 aligned bytes of shared memory, without a stop in registers: `given` bytes from device
// memory, a multiple of 4, and then zeros. The rest of the line comes into L2 too.
// It takes no eviction policy, for which ptxas 13.0 sometimes emits an illegal instruction.
template <int Bytes> DEVICE void copy_async(void* shared, const void* global, int given = Bytes) {
#if __CUDA_ARCH__ >= 800
  const unsigned to = __cvta_generic_to_shared(shared);
#define COPY(cache)                                                                                                \
  asm volatile("cp.async." cache ".shared.global.L2::128B [%0], [%1], %2, %3;" ::"r"(to), "l"(global), "n"(Bytes), \
               "r"(given)                                                                                          \
               : "memory")
  // Only 16 bytes can bypass L1.
  if constexpr (Bytes == 16) COPY("cg");
  else COPY("ca");
#undef COPY
#else
  using Whole = typename Words<Bytes>::Type;
  if (given == Bytes) *static_cast<Whole*>(shared) = *static_cast<const Whole*>(global);
  else UNROLL for (int i = 0; i < Bytes / 4; i++) {
      static_cast<int*>(shared)[i] = 4 * i < given ? static_cast<const int*>(global)[i] : 0;
    }
#endif
}
// Waits for this thread's copies, apart from those started since the `Pending`-th call before this one. Other threads
// see them after a barrier.
template <int Pending = 0> DEVICE void wait_for_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group; cp.async.wait_group %0;" ::"n"(Pending) : "memory");
#endif
}

// Counters in device memory, by which blocks wait for one another. What a block did before it counted, and before a
// barrier ahead of that, is seen by one that has waited for the count, and after a barrier by all its threads.
DEVICE void count_up(unsigned* counter) { asm volatile("red.release.gpu.add.u32 [%0], 1;" ::"l"(counter) : "memory"); }
// Returns the count, once it has reached `least`. Both may wrap around.
DEVICE unsigned wait_for_count(const unsigned* counter, unsigned least) {
  unsigned count;
  do asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(count) : "l"(counter) : "memory");
  while (int(count - least) < 0);
  return count;
}
// The count before this one. It orders nothing.
DEVICE unsigned draw_number(unsigned* counter) { return atomicAdd(counter, 1); }

// Clusters exist from Hopper on, and only kernels for those use these.
DEVICE void sync_cluster() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }

// In shared memory, where it counts the bytes that the blocks of a cluster send in each round.
struct alignas(8) Mailbox {
  unsigned long long state;

  // By one thread, and before a `sync_cluster`.
  DEVICE void open() {
    asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.mbarrier_init.release.cluster;" ::"r"(local(this))
                 : "memory");
  }
  // By one thread in each round. The bytes may have come already.
  DEVICE void expect(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(local(this)), "r"(bytes) : "memory");
  }
  // Until the end of a round, of which `parity` is the number modulo 2.
  DEVICE void wait(unsigned parity) {
    asm volatile(
        "{ .reg .pred p; again: mbarrier.try_wait.parity.acquire.cluster.shared.b64 p, [%0], %1; @!p bra again; }" ::
            "r"(local(this)),
        "r"(parity)
        : "memory");
  }
  // Stores 4, 8 or 16 aligned bytes in block `rank`, at the place that `shared` has here, and tells its mailbox. The
  // cluster must have at least two blocks.
  template <class V> DEVICE void send(V* shared, V value, int rank) {
    typename Words<sizeof(V)>::Type w;
    memcpy(&w, &value, sizeof(V));
#define SEND(type, words, ...)                                                                   \
  asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes" type " [%0], " words \
               ", [%1];" ::"r"(remote(shared, rank)),                                            \
               "r"(remote(this, rank)), __VA_ARGS__                                              \
               : "memory")
    if constexpr (sizeof(V) == 4) SEND(".b32", "%2", "r"(w));
    else if constexpr (sizeof(V) == 8) SEND(".v2.b32", "{%2, %3}", "r"(w.x), "r"(w.y));
    else SEND(".v4.b32", "{%2, %3, %4, %5}", "r"(w.x), "r"(w.y), "r"(w.z), "r"(w.w));
#undef SEND
  }

 private:
  DEVICE static unsigned local(const void* shared) { return __cvta_generic_to_shared(shared); }
  DEVICE static unsigned remote(const void* shared, int rank) {
    unsigned address;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(local(shared)), "r"(rank));
    return address;
  }
};

// Asks for the line at an address in device memory to come into L2.
DEVICE void prefetch(const void* global) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(global)));
}

// Adds a × b bytes in one instruction. The compiler would take a product apart to move its terms out of a loop, and
// ptxas 13.0 does the same to `mad.wide`, but it fuses these two halves.
template <class T> DEVICE T* add_bytes(T* pointer, unsigned a, unsigned b) {
  unsigned long long address = __cvta_generic_to_global(pointer);
  asm("{ .reg .b32 low, high; mov.b64 {low, high}, %0; mad.lo.cc.u32 low, %1, %2, low; madc.hi.u32 high, %1, %2, high;"
      "mov.b64 %0, {low, high}; }"
      : "+l"(address)
      : "r"(a), "r"(b));
  return static_cast<T*>(__cvta_global_to_generic(address));
}

// Tells the compiler that a pointer that it cannot trace leads to device memory, not shared memory.
// Never give it an integer straight from the kernel's arguments: NVRTC 12.9 and 13.0 then may not finish.
template <class T> DEVICE T* in_device_memory(T* pointer) {
  return static_cast<T*>(__cvta_global_to_generic(reinterpret_cast<unsigned long long>(pointer)));
}

}  // namespace magma
