//! Memory that a call needs for itself: under a tenth of the data plus 64 MB.

use std::ops::Range;

use super::View;

/// How many items of `bytes` each a call on the matrices `a` may hold. The rest of the limit is left to pivots and to
/// cuBLAS.
pub(crate) fn spare_count(a: View, bytes: usize) -> usize {
    let data = [a.rows, a.columns, a.count].into_iter().fold(a.size, usize::saturating_mul);
    (data / 14 + 40_000_000) / bytes.max(1)
}

/// `0..len` in consecutive ranges of `step`, which may be 0 only if `len` is.
pub(crate) fn parts(len: usize, step: usize) -> impl DoubleEndedIterator<Item = Range<usize>> + Clone {
    (0..len).step_by(step.max(1)).map(move |start| start..len.min(start.saturating_add(step)))
}
