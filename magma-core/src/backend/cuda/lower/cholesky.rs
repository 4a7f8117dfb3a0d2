//! The launches of `cuda/cholesky/`.

use magma_kernels::Element;

use super::Launch;
use crate::{matrix::View, plan::Plan};

/// `views` are the source, the factors and `info`.
pub(super) fn factor(
    _element: Element,
    _views: [View; 3],
    _first: usize,
    _x: Option<View>,
    _x_conjugate: bool,
    _plan: Plan,
) -> Launch {
    todo!()
}
