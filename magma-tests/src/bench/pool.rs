//! The distinct inputs of a batch.

use std::borrow::Cow;

use anyhow::{Result, ensure};
use bytemuck::Pod;
use itertools::iproduct;
use magma_core::{
    Diagonal, Layout, Queue, Scalar, Uplo, c64,
    plan::{Problem, Routine},
};
use magma_macros::precisions;
use rand::{Rng, SeedableRng, rngs::SmallRng};
use rayon::prelude::*;

use super::Author;
use crate::{
    case::{Case, Operands},
    dense::{Dense, narrow},
    file::MatrixFile,
    memory::require_room,
};

/// Enough for variety, and little enough to make and upload in a few milliseconds.
const BYTES: usize = 4 << 20;
/// Among many more, some tiny single-precision matrix would be exactly singular.
const MOST_MATRICES: usize = 8191;

/// The operands' first values, on the host. Matrix k of a batch is number k mod [`count`](Self::count).
pub struct Pool {
    case: Case,
    count: usize,
    given: bool,
    words: Operands<Words>,
}

/// Column-major entries of any precision, in words that are aligned for all of them.
struct Words(Vec<u64>);

impl Words {
    /// `fill` gets the entries in parts, with the place of each part's first.
    fn new<T: Pod + Send>(len: usize, fill: impl Fn(usize, &mut [T]) + Sync) -> Self {
        const PART: usize = 1 << 15;
        let mut words = vec![0; (len * size_of::<T>()).div_ceil(8)];
        let parts = bytemuck::cast_slice_mut(&mut words)[..len].par_chunks_mut(PART);
        parts.enumerate().for_each(|(part, entries)| fill(part * PART, entries));
        Self(words)
    }

    fn entries<T: Pod>(&self, layout: Layout) -> &[T] {
        &bytemuck::cast_slice(&self.0)[..layout.stride * layout.count]
    }
}

/// What keeps a square matrix of order n far from singular.
#[derive(Clone, Copy)]
enum Weighting {
    None,
    /// 2 n on the diagonal: either triangle stands for a positive definite matrix.
    Definite,
    /// 2 added to the diagonal, and the rest divided by n: either triangle is dominant, also with a unit diagonal.
    Triangular,
}

#[precisions(dispatch)]
fn uniform<T>((rows, columns): (usize, usize), count: usize, weighting: Weighting, seed: u64) -> Words {
    Words::new(rows * columns * count, |start, entries: &mut [T]| {
        let mut random = SmallRng::seed_from_u64(seed << 48 | start as u64);
        let mut part = || 2.0 * random.random::<f64>() - 1.0;
        let on_diagonal = |place: usize| (place % (rows * rows)).is_multiple_of(rows + 1);
        for (place, entry) in (start..).zip(entries) {
            let value = c64::new(part(), part());
            *entry = narrow(match weighting {
                Weighting::Definite if on_diagonal(place) => (2.0 * rows as f64).into(),
                Weighting::Triangular if on_diagonal(place) => value + 2.0,
                Weighting::Triangular => value / rows as f64,
                _ => value,
            });
        }
    })
}

#[precisions(dispatch)]
fn rounded<T>(wide: &[c64]) -> Words {
    Words::new(wide.len(), |start, entries: &mut [T]| {
        entries.iter_mut().zip(&wide[start..]).for_each(|(entry, &wide)| *entry = narrow(wide));
    })
}

impl Pool {
    /// Seeded entries, uniform in (-1, 1). The count is the batch's, or else a prime, so that the repeats of a matrix
    /// fall in different places of warps and blocks.
    pub fn random(queue: &Queue, case: &Case) -> Result<Self> {
        let Problem { routine, precision, batch, .. } = case.problem;
        let most = ((BYTES as f64 / (case.entries() * precision.size() as f64)) as usize).clamp(3, MOST_MATRICES);
        let is_prime = |number: &usize| (2..=number.isqrt()).all(|divisor| !number.is_multiple_of(divisor));
        let count = if batch <= most { batch } else { (3..=most).rfind(is_prime).unwrap_or(3) };
        let weighting = match routine {
            Routine::Potrf | Routine::Potrs | Routine::Posv | Routine::Potri => Weighting::Definite,
            Routine::Trsm => Weighting::Triangular,
            _ => Weighting::None,
        };
        Self::new(queue, case, count, false, || uniform(precision, case.shapes().a, count, weighting, 1))
    }

    /// A file's matrices as A, which are real if the precision is. The other operands are random.
    pub fn given(queue: &Queue, case: &Case, file: &MatrixFile) -> Result<Self> {
        let ((m, n), Layout { rows, columns, count, .. }) = (case.shapes().a, file.layout);
        ensure!((m, n) == (rows, columns), "the file's matrices are {rows} × {columns}, but A must be {m} × {n}");
        let count = count.min(case.problem.batch);
        Self::new(queue, case, count, true, || rounded(case.problem.precision, &file.entries[..m * n * count]))
    }

    fn new(queue: &Queue, case: &Case, count: usize, given: bool, make_a: impl FnOnce() -> Words) -> Result<Self> {
        Self::require_room(queue, case, count)?;
        let other = |shape, seed| uniform(case.problem.precision, shape, count, Weighting::None, seed);
        let words = Operands { a: make_a(), b: other(case.shapes().b, 3), x: other(case.shapes().x, 2) };
        Ok(Self { case: *case, count, given, words })
    }

    /// An error unless the host can hold and check `count` distinct matrices of `case`.
    pub fn require_room(queue: &Queue, case: &Case, count: usize) -> Result<()> {
        /// About how many copies of a matrix a residual holds at once.
        const COPIES_IN_CHECK: f64 = 6.0;
        let Problem { precision, m, n, batch, .. } = case.problem;
        // An input, its spare and an output for each matrix that the host holds.
        let held = 3.0 * if queue.device().gpu().is_some() { count } else { batch } as f64;
        let per_entry = held * precision.size() as f64 + COPIES_IN_CHECK * size_of::<c64>() as f64;
        require_room(format_args!("{batch} × {m} × {n} entries"), case.entries() * per_entry)
    }

    /// The number of distinct matrices.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Whether the matrices are the caller's, so that each deserves a check.
    pub fn is_given(&self) -> bool {
        self.given
    }

    /// The operands. Those for the library have NaN wherever it must not look, whereas the peer promises less.
    pub(super) fn operands<T: Scalar>(&self, author: Author) -> Operands<Matrices<'_, T>> {
        let Case { problem, uplo, diagonal, .. } = self.case;
        assert_eq!(T::PRECISION, problem.precision);
        let triangle = uplo.filter(|_| author == Author::Library).map(|uplo| (uplo, diagonal));
        let (of_a, of_x) = if problem.routine == Routine::Herk { (None, triangle) } else { (triangle, None) };
        let (Operands { a, b, x }, shapes) = (&self.words, self.case.shapes());
        let matrices = |words, (rows, columns), triangle| {
            let layout = Layout::column_major(rows, columns, self.count);
            Matrices { entries: Words::entries(words, layout), layout, triangle }
        };
        Operands { a: matrices(a, shapes.a, of_a), b: matrices(b, shapes.b, None), x: matrices(x, shapes.x, of_x) }
    }
}

/// One operand of a [`Pool`].
#[derive(Clone, Copy)]
pub(super) struct Matrices<'a, T> {
    entries: &'a [T],
    /// Column-major.
    pub layout: Layout,
    /// What is not NaN, if that is not everything.
    triangle: Option<(Uplo, Diagonal)>,
}

impl<'a, T: Scalar> Matrices<'a, T> {
    /// Matrix `index` of the batch, without its NaN.
    pub fn dense(&self, index: usize) -> Dense {
        Dense::from_layout(self.entries, self.layout, index % self.layout.count)
    }

    /// The leading block of matrix `index`, as a batch of one.
    pub fn leading(&self, index: usize, (rows, columns): (usize, usize)) -> Self {
        let entries = &self.entries[index % self.layout.count * self.layout.stride..][..self.layout.stride];
        Self { entries, layout: Layout { rows, columns, count: 1, ..self.layout }, ..*self }
    }

    /// The entries in `layout`, with NaN in its gaps.
    pub fn stored_as(&self, layout: Layout) -> Cow<'a, [T]> {
        if layout == self.layout && self.triangle.is_none() {
            return self.entries.into();
        }
        let mut entries = vec![narrow(c64::new(f64::NAN, f64::NAN)); layout.stride * layout.count];
        for (matrix, column) in iproduct!(0..layout.count, 0..layout.columns) {
            let unit = usize::from(matches!(self.triangle, Some((_, Diagonal::Unit))));
            let rows = match self.triangle {
                None => 0..layout.rows,
                Some((Uplo::Lower, _)) => column + unit..layout.rows,
                Some((Uplo::Upper, _)) => 0..layout.rows.min(column + 1 - unit),
            };
            for row in rows {
                entries[layout.index(matrix, row, column)] = self.entries[self.layout.index(matrix, row, column)];
            }
        }
        entries.into()
    }
}
