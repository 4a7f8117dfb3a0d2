//! The distinct inputs of a batch.

use anyhow::Result;
use bytemuck::Pod;
use magma_core::{Layout, Precision, Queue, Scalar, c64, plan::Problem};
use magma_macros::precisions;
use rand::{Rng, SeedableRng, rngs::SmallRng};
use rayon::prelude::*;

use crate::{
    dense::{Dense, narrow},
    file::MatrixFile,
    memory::require_room,
};

/// Enough for variety, and little enough to make and upload in a few milliseconds.
const BYTES: usize = 4 << 20;
/// Among many more, some tiny single-precision matrix would be exactly singular.
const MOST_MATRICES: usize = 8191;

/// Matrices A and right-hand sides B on the host. Matrix k of a batch is number k mod [`count`](Self::count).
pub struct Pool {
    problem: Problem,
    count: usize,
    given: bool,
    a: Words,
    b: Words,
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

#[precisions(dispatch)]
fn uniform<T>(len: usize, seed: u64) -> Words {
    Words::new(len, |start, entries: &mut [T]| {
        let mut random = SmallRng::seed_from_u64(seed << 48 | start as u64);
        let mut part = || 2.0 * random.random::<f64>() - 1.0;
        entries.fill_with(|| narrow(c64::new(part(), part())));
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
    pub fn random(queue: &Queue, problem: &Problem) -> Result<Self> {
        let bytes = problem.m.saturating_mul(problem.n.saturating_add(problem.rhs));
        let most = (BYTES / bytes.saturating_mul(problem.precision.size()).max(1)).clamp(3, MOST_MATRICES);
        let is_prime = |number: &usize| (2..=number.isqrt()).all(|divisor| !number.is_multiple_of(divisor));
        let count = if problem.batch <= most { problem.batch } else { (3..=most).rfind(is_prime).unwrap_or(3) };
        Self::new(queue, problem, count, false, |precision| uniform(precision, problem.m * problem.n * count, 1))
    }

    /// A file's matrices, which have the problem's shape and are real if its precision is, with random right-hand
    /// sides.
    pub fn given(queue: &Queue, problem: &Problem, file: &MatrixFile) -> Result<Self> {
        let count = file.layout.count.min(problem.batch);
        let entries = &file.entries[..problem.m * problem.n * count];
        Self::new(queue, problem, count, true, |precision| rounded(precision, entries))
    }

    fn new(
        queue: &Queue,
        problem: &Problem,
        count: usize,
        given: bool,
        make_a: impl FnOnce(Precision) -> Words,
    ) -> Result<Self> {
        Self::require_room(queue, problem, count)?;
        let Problem { precision, m, rhs, .. } = *problem;
        Ok(Self { problem: *problem, count, given, a: make_a(precision), b: uniform(precision, m * rhs * count, 2) })
    }

    /// An error unless the host can hold and check `count` distinct matrices of `problem`.
    pub(super) fn require_room(queue: &Queue, problem: &Problem, count: usize) -> Result<()> {
        /// About how many copies of a matrix a residual holds at once.
        const COPIES_IN_CHECK: f64 = 6.0;
        let Problem { precision, m, n, rhs, batch, .. } = *problem;
        // An input, its spare and an output for each matrix that the host holds.
        let held = 3.0 * if queue.device().gpu().is_some() { count } else { batch } as f64;
        let per_entry = held * precision.size() as f64 + COPIES_IN_CHECK * size_of::<c64>() as f64;
        let entries = m.max(1) as f64 * (n.max(1) as f64 + rhs as f64);
        require_room(format_args!("{batch} × {m} × {n} entries"), entries * per_entry)
    }

    /// The number of distinct matrices.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Whether the matrices are the caller's, so that each deserves a check.
    pub fn is_given(&self) -> bool {
        self.given
    }

    /// The matrices A.
    pub fn a<T: Scalar>(&self) -> Matrices<'_, T> {
        self.matrices(&self.a, self.problem.n)
    }

    /// The right-hand sides B.
    pub fn b<T: Scalar>(&self) -> Matrices<'_, T> {
        self.matrices(&self.b, self.problem.rhs)
    }

    fn matrices<'a, T: Scalar>(&self, words: &'a Words, columns: usize) -> Matrices<'a, T> {
        assert_eq!(T::PRECISION, self.problem.precision);
        let layout = Layout::column_major(self.problem.m, columns, self.count);
        Matrices { entries: words.entries(layout), layout }
    }
}

/// One operand of a [`Pool`].
#[derive(Clone, Copy)]
pub struct Matrices<'a, T> {
    /// The entries.
    pub entries: &'a [T],
    /// Column-major, without padding.
    pub layout: Layout,
}

impl<T: Scalar> Matrices<'_, T> {
    /// Matrix `index` of the batch.
    pub fn dense(&self, index: usize) -> Dense {
        Dense::from_layout(self.entries, self.layout, index % self.layout.count)
    }
}
