// What a substitution does, as in `src/sweeps.rs`.
#pragma once

namespace magma {

enum class Diagonal { NoSweep, Unit, Stored };
enum class Pivoting { None, Before, After };

template <Diagonal Lower, Diagonal Upper, Pivoting P, bool Identity, bool Conjugate, bool Adjoint = false>
struct Sweeps {
  static constexpr Diagonal lower = Lower, upper = Upper;
  static constexpr bool pivots = P != Pivoting::None, pivots_before = P == Pivoting::Before,
                        pivots_after = P == Pivoting::After;
  static constexpr bool identity = Identity, conjugate = Conjugate, adjoint = Adjoint;
};

}  // namespace magma
