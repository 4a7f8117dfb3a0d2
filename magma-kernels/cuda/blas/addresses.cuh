// The address of each matrix of a view, as cuBLAS's batched calls take them.
#pragma once
#include "args.cuh"

namespace magma {

template <class T> struct MatrixAddresses {
  using Args = ElementwiseArgs;

  DEVICE static void run(const Args& args, long long block) {
    const long long k = block * block_threads() + thread_index();
    if (k < args.shape.count) *args.to.start<T*>(k) = args.from.start<T>(k);
  }
};

}  // namespace magma
