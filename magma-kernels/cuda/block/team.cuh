// The warps of a block that are still at work. As a triangle shrinks, the others drop out of the barriers.
#pragma once
#include "ptx.cuh"

namespace magma {

DEVICE void meet(int warps) {
  if (warps == 1) sync_warp();
  else sync_warps(warps);
}

}  // namespace magma
