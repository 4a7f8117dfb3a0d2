//! Makes a launch for the largest of some matrices run each of them at its own size.

use magma_kernels::{
    Blas, Kernel, Template,
    args::{Args, Members, Mixed},
};

use super::Launch;
use crate::backend::Op;

/// `launch` as it is, unless `op` is on mixed sizes. Its kernel must then have whole blocks for each matrix.
pub(super) fn wrap(launch: Launch, op: &Op) -> Launch {
    let (Op::Factor { factors: written, .. }
    | Op::Cholesky { factors: written, .. }
    | Op::Substitute { x: written, .. }
    | Op::Product { c: written, .. }) = op
    else {
        return launch;
    };
    let Some(selection) = written.members else { return launch };
    // No matrix is longer.
    const ALL: usize = 1 << 30;
    let mut template = launch.kernel.template;
    if let Template::StripSolve { packed, .. } = &mut template {
        // It promises an order that is a multiple of 8, which only the largest is known to have.
        *packed = false;
    }
    let (rows, columns) = match template {
        Template::StripSolve { shape, .. } => (ALL, shape.width.into()),
        Template::VectorSolve { rhs, .. } => (ALL, rhs.into()),
        Template::Blas(Blas::Product { shape, .. }) => shape.tile(),
        _ => (ALL, ALL),
    };
    let parts = (launch.blocks / written.count) as i32;
    let members = Members { list: selection.list, parts, part_rows: rows as i32, part_columns: columns as i32 };
    // SAFETY: each operation is lowered to the arguments that are read here.
    let args = unsafe {
        match op {
            Op::Substitute { .. } => Args { mixed_solve: Mixed { uniform: launch.args.solve, members } },
            Op::Product { .. } => Args { mixed_product: Mixed { uniform: launch.args.product, members } },
            _ => Args { mixed_factor: Mixed { uniform: launch.args.factor, members } },
        }
    };
    Launch { kernel: Kernel { template, mixed: true, ..launch.kernel }, args, ..launch }
}
