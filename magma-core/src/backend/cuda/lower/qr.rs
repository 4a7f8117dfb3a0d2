//! The launches of `cuda/qr/`.

use magma_kernels::Element;

use super::Launch;
use crate::{matrix::View, plan::Plan};

pub(super) fn factor(_element: Element, _source: View, _factors: View, _tau: View, _plan: Plan) -> Launch {
    todo!()
}

pub(super) fn form_q(_element: Element, _a: View, _tau: View, _plan: Plan) -> Launch {
    todo!()
}

pub(super) fn reflect(_element: Element, _v: View, _tau: View, _c: View, _adjoint: bool, _plan: Plan) -> Launch {
    todo!()
}
