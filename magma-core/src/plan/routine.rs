//! The routines that plans are for.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A routine that has plans of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Routine {
    /// [`getrf`](crate::getrf), and the panels of its blocked form.
    Getrf,
    /// [`getrs`](crate::getrs), and the triangular solves inside other routines.
    Getrs,
    /// [`getri`](crate::getri)
    Getri,
    /// [`gesv`](crate::gesv)
    Gesv,
    /// [`invert`](crate::invert)
    Inverse,
    /// [`potrf`](crate::potrf)
    Potrf,
    /// [`potrs`](crate::potrs)
    Potrs,
    /// [`posv`](crate::posv)
    Posv,
    /// [`potri`](crate::potri)
    Potri,
    /// [`geqrf`](crate::geqrf)
    Geqrf,
    /// [`ungqr`](crate::ungqr)
    Ungqr,
    /// [`unmqr`](crate::unmqr)
    Unmqr,
    /// [`gels`](crate::gels)
    Gels,
    /// [`gemm`](crate::gemm), and the products inside other routines.
    Gemm,
    /// [`gemv`](crate::gemv), and any product with one column or one row.
    Gemv,
    /// [`trsm`](crate::trsm), which takes the plans of [`Getrs`](Self::Getrs).
    Trsm,
    /// [`herk`](crate::herk) and [`syrk`](crate::syrk).
    Herk,
    /// [`laswp`](crate::laswp)
    Laswp,
    /// [`lacpy`](crate::lacpy)
    Lacpy,
    /// [`laset`](crate::laset)
    Laset,
    /// [`geadd`](crate::geadd)
    Geadd,
}

impl Routine {
    /// All of them.
    #[rustfmt::skip]
    pub const ALL: [Self; 21] = [
        Self::Getrf, Self::Getrs, Self::Getri, Self::Gesv, Self::Inverse,
        Self::Potrf, Self::Potrs, Self::Posv, Self::Potri,
        Self::Geqrf, Self::Ungqr, Self::Unmqr, Self::Gels,
        Self::Gemm, Self::Gemv, Self::Trsm, Self::Herk, Self::Laswp, Self::Lacpy, Self::Laset, Self::Geadd,
    ];

    /// Whether it takes right-hand sides or, as a product, has a depth.
    pub fn has_rhs(self) -> bool {
        use Routine::*;
        matches!(self, Getrs | Gesv | Potrs | Posv | Unmqr | Gels | Gemm | Trsm | Herk)
    }

    /// Whether [`Plan::Composed`](super::Plan::Composed) runs it.
    pub fn is_composed(self) -> bool {
        use Routine::*;
        matches!(self, Gesv | Inverse | Posv | Potri | Gels | Trsm | Herk | Laswp | Lacpy | Laset | Geadd)
    }
}

impl fmt::Display for Routine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}
