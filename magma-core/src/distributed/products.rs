//! Products with a distributed triangle. Their other operands have a copy on each lane.
//!
//! Each takes the square of its matrix from the diagonal entry `offset` on, which may be inside a block.

use std::ops::Range;

use itertools::Itertools;
use magma_macros::precisions;

use super::{
    Distributed,
    matrix::{one_on_each_lane, run},
};
use crate::{
    BatchMut, BatchRef, Queue, Result, Scalar, Transpose, Uplo,
    backend::{Op, Part, Track},
    blas::{self, Update},
    c64,
    error::require,
    matrix::View,
    program::{Program, Scratch},
    scalar::from_real,
    schedule::{Dealt, Lanes, Operands, Space},
};

/// [`herk`](crate::herk()), into the triangle `uplo` of `c` from `offset` on.
#[precisions]
#[allow(clippy::too_many_arguments)]
pub fn herk<T: Scalar>(
    queue: &Queue,
    uplo: Uplo,
    transpose: Transpose,
    alpha: T::Real,
    a: &[BatchRef<'_, T>],
    beta: T::Real,
    c: &mut Distributed<'_, T>,
    offset: usize,
) -> Result<()> {
    let update = Update::new::<T>(from_real(alpha), from_real(beta));
    rank_update(queue, Triangle::new(queue, "c", c, uplo, offset, Transpose::Conjugate)?, transpose, update, a)
}

/// [`syrk`](crate::syrk), into the triangle `uplo` of `c` from `offset` on.
#[precisions]
#[allow(clippy::too_many_arguments)]
pub fn syrk<T: Scalar>(
    queue: &Queue,
    uplo: Uplo,
    transpose: Transpose,
    alpha: T,
    a: &[BatchRef<'_, T>],
    beta: T,
    c: &mut Distributed<'_, T>,
    offset: usize,
) -> Result<()> {
    let triangle = Triangle::new(queue, "c", c, uplo, offset, Transpose::Yes)?;
    rank_update(queue, triangle, transpose, Update::new(alpha, beta), a)
}

/// C = α A B + β C for a Hermitian A, of which `a` has the triangle `uplo` from `offset` on: the BLAS's `hemm`.
///
/// The other triangle and the imaginary parts of the diagonal have no effect. C is read on the first lane alone, and
/// ends on every lane. The lanes' shares are summed within each group of peers, and then between the groups.
#[precisions]
#[allow(clippy::too_many_arguments)]
pub fn hemm<T: Scalar>(
    queue: &Queue,
    uplo: Uplo,
    alpha: T,
    a: &Distributed<'_, T>,
    offset: usize,
    b: &[BatchRef<'_, T>],
    beta: T,
    c: &mut [BatchMut<'_, T>],
) -> Result<()> {
    multiply(queue, Triangle::new(queue, "a", a, uplo, offset, Transpose::Conjugate)?, Update::new(alpha, beta), b, c)
}

/// [`hemm`] for a symmetric A: the BLAS's `symm`.
#[precisions]
#[allow(clippy::too_many_arguments)]
pub fn symm<T: Scalar>(
    queue: &Queue,
    uplo: Uplo,
    alpha: T,
    a: &Distributed<'_, T>,
    offset: usize,
    b: &[BatchRef<'_, T>],
    beta: T,
    c: &mut [BatchMut<'_, T>],
) -> Result<()> {
    multiply(queue, Triangle::new(queue, "a", a, uplo, offset, Transpose::Yes)?, Update::new(alpha, beta), b, c)
}

/// One triangle of the view whose columns are dealt.
struct Triangle {
    dealt: Dealt,
    offset: usize,
    part: Part,
    /// What makes the other triangle from it.
    mirror: Transpose,
    /// The view is the conjugate of the caller's matrix.
    conjugate: bool,
}

/// A block of a [`Triangle`]. Its ranges count from the offset.
struct Strip {
    own: Range<usize>,
    square: View,
    /// The rest of its columns.
    others: Range<usize>,
    side: View,
}

impl Triangle {
    fn new<T: Scalar>(
        queue: &Queue,
        name: &str,
        matrix: &Distributed<'_, T>,
        uplo: Uplo,
        offset: usize,
        mirror: Transpose,
    ) -> Result<Self> {
        matrix.whole().check_square(name)?;
        let (n, stored, is_hermitian) = (matrix.shape().0, matrix.dealt_triangle(uplo), mirror == Transpose::Conjugate);
        require!(offset <= n, "`offset` is {offset}, but it must be at most the order of `{name}` ({n})");
        let lower = if is_hermitian { Part::HermitianLower } else { Part::Lower };
        let part = if stored == Uplo::Lower { lower } else { lower.transpose() };
        Ok(Self { dealt: matrix.on(queue, name)?, offset, part, mirror, conjugate: is_hermitian && stored != uplo })
    }

    fn order(&self) -> usize {
        self.dealt.columns.end - self.offset
    }

    fn strips(&self, lane: usize) -> impl Iterator<Item = Strip> {
        let (first, n) = (self.offset, self.dealt.columns.end);
        let blocks = self.dealt.blocks(first..n).into_iter();
        blocks.filter(move |block| self.dealt.lane_of(block.start) == lane).map(move |block| {
            let is_lower = matches!(self.part, Part::Lower | Part::HermitianLower);
            let (a, rows) =
                (self.dealt.gathered(lane, block.clone()).0, if is_lower { block.end..n } else { first..block.start });
            let [square, side] = [&block, &rows].map(|rows| a.block(rows.clone(), block.clone()));
            let [own, others] = [block, rows].map(|range| range.start - first..range.end - first);
            Strip { own, square, others, side }
        })
    }
}

/// The copies of a matrix with `rows` rows, after `transpose`.
fn copies<'a, T: Scalar>(
    queue: &Queue,
    name: &str,
    copies: impl Iterator<Item = BatchRef<'a, T>>,
    transpose: Transpose,
    rows: usize,
) -> Result<Vec<View>> {
    let views = one_on_each_lane(queue, name, copies)?.into_iter().map(|view| transpose.of(view)).collect_vec();
    views.iter().try_for_each(|view| view.check_shape(name, rows, views[0].columns)).map(|()| views)
}

fn rank_update<T: Scalar>(
    queue: &Queue,
    c: Triangle,
    transpose: Transpose,
    update: Update,
    a: &[BatchRef<'_, T>],
) -> Result<()> {
    blas::check_mirror::<T>(transpose, c.mirror)?;
    let a = copies(queue, "a", a.iter().copied(), transpose, c.order())?;
    let write = |lanes: &mut Lanes| {
        for (lane, &a) in a.iter().enumerate() {
            let a = View { conjugate: a.conjugate != c.conjugate, ..a };
            lanes.step(Track::Main.of(lane), [&[], &[]], |program| {
                for Strip { own, square, others, side } in c.strips(lane) {
                    let (left, right) = (a.row_range(own.clone()), c.mirror.of(a.row_range(own)));
                    blas::write_triangle(program, update, left, right, square, c.part);
                    update.write(program, a.row_range(others), right, side, Part::All);
                }
            });
        }
    };
    // SAFETY: the shapes agree, the lanes own their operands, and `c` alone is written and is borrowed mutably.
    unsafe { run::<T>(queue, Operands::new(a[0], None, None), write) }
}

fn multiply<T: Scalar>(
    queue: &Queue,
    a: Triangle,
    update: Update,
    b: &[BatchRef<'_, T>],
    c: &mut [BatchMut<'_, T>],
) -> Result<()> {
    let b = copies(queue, "b", b.iter().copied(), Transpose::No, a.order())?;
    let c = copies(queue, "c", c.iter().map(BatchMut::as_ref), Transpose::No, a.order())?;
    c[0].check_shape("c", a.order(), b[0].columns)?;
    let edges = summing_order(queue)?;
    let on = |lane: usize| (c[lane], (Space::Sides(lane), 0..1));
    let write = |lanes: &mut Lanes| {
        for lane in lanes.numbers() {
            let update = Update { beta: if lane == 0 { update.beta } else { c64::ZERO }, ..update };
            lanes.step(Track::Main.of(lane), [&[], &[on(lane).1]], |program| {
                multiply_share(program, &a, lane, update, b[lane], c[lane]);
            });
        }
        for &[lane, leader] in &edges {
            let (from, span) = lanes.buffer(leader, c[0], usize::MAX, 0..c[0].columns);
            lanes.send(lane, on(lane), Track::Upload.of(leader), (from, span.clone()));
            let sum = Op::Combine { alpha: c64::ONE, from, beta: c64::ONE, to: c[leader], part: Part::All };
            lanes.step(Track::Main.of(leader), [&[span], &[on(leader).1]], |program| program.push(sum));
        }
        edges.iter().rev().for_each(|&[lane, leader]| lanes.send(leader, on(leader), Track::Main.of(lane), on(lane)));
    };
    // SAFETY: the shapes agree, the lanes own their operands, and `c` alone is written and is borrowed mutably.
    unsafe { run::<T>(queue, Operands::new(c[0], None, None), write) }
}

/// C = α A B + β C, for an A that has only the blocks of `lane` and their mirror images.
fn multiply_share(program: &mut Program, a: &Triangle, lane: usize, update: Update, b: View, c: View) {
    update.write(program, c.column_range(0..0), b.row_range(0..0), c, Part::All);
    let add = Update { beta: c64::ONE, ..update };
    for Strip { own, square, others, side } in a.strips(lane).filter(|_| update.alpha != c64::ZERO) {
        let [square, side] = [square, side].map(|view| View { conjugate: a.conjugate, ..view });
        let whole = Scratch::default().take(program, square, own.len(), own.len());
        program.push(Op::copy_part(square, whole, a.part));
        program.push(Op::copy_part(a.mirror.of(square), whole, a.part.transpose()));
        let (b_own, c_own) = (b.row_range(own.clone()), c.row_range(own));
        add.write(program, whole, b_own, c_own, Part::All);
        add.write(program, side, b_own, c.row_range(others.clone()), Part::All);
        add.write(program, a.mirror.of(side), b.row_range(others), c_own, Part::All);
    }
}

/// Each lane but the first, and the one that adds up its share: the first of its group of peers or, for that one, the
/// first of all. Those within groups come first.
fn summing_order(queue: &Queue) -> Result<Vec<[usize; 2]>> {
    let (mut leaders, mut edges) = (Vec::<usize>::new(), Vec::new());
    for (lane, own) in queue.lanes().enumerate() {
        let are_peers: Vec<_> =
            leaders.iter().map(|&leader| queue.lane(leader).device().reaches(own.device())).try_collect()?;
        match are_peers.into_iter().position(|is_peer| is_peer) {
            Some(group) => edges.push([lane, leaders[group]]),
            None => leaders.push(lane),
        }
    }
    Ok(edges.into_iter().chain(leaders[1..].iter().map(|&leader| [leader, 0])).collect())
}
