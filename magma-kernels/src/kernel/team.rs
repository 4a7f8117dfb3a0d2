//! The kernels whose blocks work together.

use super::{Cpp, Instance};
use crate::{ChunkShape, Order, Sweeps};

/// A [`Template`](super::Template) that takes an [`args::Teamed`](crate::args::Teamed). The header that it instantiates
/// explains each.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Teamwork {
    Lu { rows: u8, cluster: bool, alone: bool, tensor: bool, registers: u8, a: Order },
    Qr { rows: u8, cluster: bool, tensor: bool, registers: u8, a: Order },
    TallQr { a: Order },
    Reflect { width: u8, cluster: bool, tensor: bool, v: Order, c: Order },
    FlowCholesky { shape: ChunkShape, a: Order, packed: bool },
    RelaySolve { side: u8, rhs: u8, sweeps: Sweeps, conjugate: bool, a: Order, x: Order },
}

impl Teamwork {
    /// Whether it is launched in clusters.
    pub fn has_clusters(self) -> bool {
        matches!(self, Self::Lu { cluster, .. } | Self::Qr { cluster, .. } | Self::Reflect { cluster, .. } if cluster)
    }

    pub(super) fn instance(self) -> Instance {
        match self {
            Self::Lu { rows, cluster, alone, tensor, registers, a } => {
                instance!(TeamFactor, "TeamLu", "lu/team.cuh", registers, rows, cluster, alone, tensor, Cpp(a))
            }
            Self::Qr { rows, cluster, tensor, registers, a } => {
                instance!(TeamFactor, "TeamQr", "qr/team.cuh", registers, rows, cluster, tensor, Cpp(a))
            }
            Self::TallQr { a } => instance!(TeamFactor, "TallQr", "qr/tall.cuh", 255, Cpp(a)),
            Self::Reflect { width, cluster, tensor, v, c } => {
                let (v, c) = (Cpp(v), Cpp(c));
                instance!(TeamReflect, "TeamReflect", "qr/team_reflect.cuh", 255, width, cluster, tensor, v, c)
            }
            Self::FlowCholesky { shape, a, packed } => {
                instance!(TeamFactor, "FlowCholesky", "cholesky/flow.cuh", shape.registers, Cpp(shape), Cpp(a), packed)
            }
            Self::RelaySolve { side, rhs, sweeps, conjugate, a, x } => {
                let sweeps = sweeps.cpp(conjugate);
                instance!(TeamSolve, "RelaySolve", "solve/relay.cuh", 255, side, rhs, sweeps, Cpp(a), Cpp(x))
            }
        }
    }
}
