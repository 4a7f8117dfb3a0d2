// As a triangle shrinks, a block's warps run out of work one by one. They keep up with the barriers of the others until
// the last warp is `alone` and needs none.
#pragma once
#include "ptx.cuh"

namespace magma {

DEVICE void meet(bool alone) { alone ? sync_warp() : sync_block(); }

DEVICE void keep_up(int barriers) { ROLLED for (; barriers > 0; barriers--) sync_block(); }

}  // namespace magma
