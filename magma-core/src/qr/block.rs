//! Reflectors as one block, I - V T Vᴴ, which matrix products apply.

use magma_kernels::{Diagonal, Sweeps};
use magma_macros::precisions;

use super::Reflectors;
use crate::{
    BatchMut, BatchRef, Layout, Queue, Result, Scalar, Side, Tau, Transpose,
    backend::{Filling, Op, Part},
    blas::{self, Update},
    c64,
    error::require,
    matrix::{View, parts},
    plan::Plan,
    program::{Program, Scratch},
};

/// Forms the upper triangular T for which the product of the reflectors is I - V T Vᴴ: LAPACK's `larft`, forward and by
/// columns.
///
/// `v` is m × k as [`geqrf`](crate::geqrf) leaves it, with m ≥ k: its diagonal and what is above have no effect. `t` is
/// k × k, and is not written below its diagonal.
///
/// # Errors
/// The shapes disagree, an argument belongs to another queue, or the workspace finds no memory.
///
/// ```
/// use magma_core::{Batch, Device, Side, Tau, Transpose, larfb, larft};
///
/// let queue = Device::best()?.queue()?;
/// let (v, tau) = (Batch::from_slice(&queue, &[9.0, 1.0], 2, 1, 1)?, Tau::from_slice(&queue, &[1.0], 1, 1)?);
/// let mut t = Batch::zeros(&queue, 1, 1, 1)?;
/// larft(&queue, v.as_ref(), &tau, t.as_mut())?;
/// let mut c = Batch::from_slice(&queue, &[3.0, 4.0], 2, 1, 1)?;
/// larfb(&queue, Side::Left, Transpose::No, v.as_ref(), t.as_ref(), c.as_mut())?;
/// assert_eq!(c.to_vec(&queue)?, [-4.0, -3.0]);
/// # Ok::<(), magma_core::Error>(())
/// ```
#[precisions]
pub fn larft<T: Scalar>(queue: &Queue, v: BatchRef<'_, T>, tau: &Tau<T>, t: BatchMut<'_, T>) -> Result<()> {
    let (v, t) = (v.on(queue, "v")?, t.as_ref().on(queue, "t")?);
    check_block(v, t)?;
    t.check_count("t", "v", v.count)?;
    let q = Reflectors { factors: v, tau: tau.on(queue, v)? };
    // SAFETY: the shapes agree, the queue owns all three, and `t` alone is written and is borrowed mutably.
    unsafe {
        Program::run(queue, T::PRECISION, |program| {
            for matrices in Block::groups(v, v.columns) {
                let from = Block::of(program, q.matrices(matrices.clone())).t;
                program.push(Op::copy_part(from, t.matrices(matrices), Part::Upper));
            }
        })
    }
}

/// Multiplies `c` by op(I - V T Vᴴ) from `side`: LAPACK's `larfb`, forward and by columns.
///
/// `v` and `t` are as for [`larft`], and either may be one matrix for the whole batch.
///
/// # Errors
/// The shapes disagree, an argument belongs to another queue, or the workspace finds no memory.
#[precisions]
pub fn larfb<T: Scalar>(
    queue: &Queue,
    side: Side,
    transpose: Transpose,
    v: BatchRef<'_, T>,
    t: BatchRef<'_, T>,
    c: BatchMut<'_, T>,
) -> Result<()> {
    let c = c.as_ref().on(queue, "c")?;
    let (v, t) = (v.repeated_on(queue, "v", "c", c.count)?, t.repeated_on(queue, "t", "c", c.count)?);
    check_block(v, t)?;
    c.check_beside("c", side, "V", v)?;
    let (adjoint, conjugate) = super::apply::as_left(side, transpose);
    let (v, c) = (View { conjugate, ..v }, side.as_left(c));
    // SAFETY: the shapes agree, the queue owns all three, and `c` alone is written and is borrowed mutably.
    unsafe {
        Program::run(queue, T::PRECISION, |program| {
            for matrices in Block::groups(c, v.columns) {
                let block = Block::with_room_for_t(program, v.matrices(matrices.clone()));
                program.push(Op::Fill { to: block.t, part: Part::All, with: Filling::ZERO });
                program.push(Op::copy_part(t.matrices(matrices.clone()), block.t, Part::Upper));
                block.apply(program, c.matrices(matrices), adjoint);
            }
        })
    }
}

fn check_block(v: View, t: View) -> Result<()> {
    require!(v.columns <= v.rows, "`v` is {} × {}, but it must not have more columns than rows", v.rows, v.columns);
    t.check_shape("t", v.columns, v.columns)
}

/// `top` is a copy of V with its ones and zeros: all of it if that is small, which spares launches, or else its square.
#[derive(Clone, Copy)]
pub(super) struct Block {
    top: View,
    below: View,
    t: View,
    /// It stands for the conjugate, which none of the views is.
    conjugate: bool,
    scratch: Scratch,
}

impl Block {
    /// The squares that a block takes, with a strip of C twice as wide as itself.
    const SQUARES: usize = 6;

    /// The most reflectors, up to `wanted`, for which a step on `c` has room.
    pub fn width(c: View, wanted: usize) -> usize {
        wanted.min((Scratch::room(&[c]) / Self::SQUARES).isqrt())
    }

    /// The parts of a batch that have room for blocks of `width`.
    pub fn groups(c: View, width: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
        let count = if width == 0 || c.is_empty() { 0 } else { c.count };
        parts(count, (Scratch::room(&[c]) / (Self::SQUARES * width * width).max(1)).max(1))
    }

    fn with_room_for_t(program: &mut Program, v: View) -> Self {
        let (k, conjugate, v, mut scratch) =
            (v.columns, v.conjugate, View { conjugate: false, ..v }, Scratch::default());
        let is_small = [k, v.count].into_iter().fold(v.rows, usize::saturating_mul) <= Scratch::room(&[v]) / 2;
        let rows = if is_small { v.rows } else { k };
        let [top, t] = [rows, k].map(|rows| scratch.take(program, v, rows, k));
        program.push(Op::copy_part(v.row_range(0..rows), top, Part::Lower));
        program.push(Op::Fill { to: top.row_range(0..k), part: Part::Upper, with: Filling::IDENTITY });
        Self { top, below: v.row_range(rows..v.rows), t, conjugate, scratch }
    }

    /// With D = diag(tau), T = (I + D U)⁻¹ D, where U is the part of Vᴴ V above the diagonal.
    pub fn of(program: &mut Program, q: Reflectors) -> Self {
        let block = Self::with_room_for_t(program, q.factors);
        let (Self { top, below, t, mut scratch, .. }, k) = (block, q.tau.rows);
        let [gram, scaled] = [(); 2].map(|()| scratch.take(program, t, k, k));
        inner_products(program, scratch, [top, below], [top, below], gram);
        program.push(Op::Fill { to: t, part: Part::All, with: Filling::ZERO });
        program.push(Op::copy(q.tau.transpose(), t.diagonal()));
        SET.write(program, t, gram, scaled, Part::All);
        blas::solve_triangle(program, scaled, t, Sweeps::upper(Diagonal::Unit));
        block
    }

    /// How many lines of as many entries as it has reflectors fit in the rest of the room, in `copies` matrices.
    fn strip(&self, operand: View, copies: usize) -> usize {
        let k = self.t.rows;
        (Scratch::room(&[operand, self.below]) / (k * operand.count)).saturating_sub(self.top.rows + k).max(2 * k)
            / copies
    }

    /// C = Q C, or Qᴴ C.
    pub fn apply(&self, program: &mut Program, c: View, adjoint: bool) {
        self.apply_past_zeros(program, c, adjoint, 0);
    }

    /// The same for a C whose first `zeros` rows are zero. They are at most as many as the reflectors.
    pub fn apply_past_zeros(&self, program: &mut Program, c: View, adjoint: bool, zeros: usize) {
        let [top, below, t] = [self.top, self.below, self.t].map(|view| View { conjugate: self.conjugate, ..view });
        let k = t.rows;
        for columns in even_parts(c.columns, self.strip(c, 2)) {
            let (mut scratch, c) = (self.scratch, c.column_range(columns));
            let (c_top, c_below) = (c.row_range(0..top.rows), c.row_range(top.rows..c.rows));
            let [products, w] = [(); 2].map(|()| scratch.take(program, c, k, c.columns));
            let [v_rest, c_rest] = [top, c_top].map(|view| view.row_range(zeros..top.rows));
            inner_products(program, scratch, [v_rest, below], [c_rest, c_below], products);
            SET.write(program, if adjoint { t.adjoint() } else { t }, products, w, Part::All);
            SUBTRACT.write(program, top, w, c_top, Part::All);
            SUBTRACT.write(program, below, w, c_below, Part::All);
        }
    }

    /// Overwrites the reflectors, which are `v`, by as many columns of Q.
    pub fn form(&self, program: &mut Program, v: View) {
        let (&Self { top, below, t, mut scratch, .. }, k) = (self, v.columns);
        let w = scratch.take(program, t, k, k);
        SET.write(program, t, top.row_range(0..k).adjoint(), w, Part::All);
        program.push(Op::Fill { to: v.row_range(0..top.rows), part: Part::All, with: Filling::IDENTITY });
        SUBTRACT.write(program, top, w, v.row_range(0..top.rows), Part::All);
        for rows in even_parts(below.rows, self.strip(v, 1) - k) {
            let own = below.row_range(rows);
            let copy = { scratch }.take(program, own, own.rows, k);
            program.push(Op::copy(own, copy));
            Update { beta: c64::ZERO, ..SUBTRACT }.write(program, copy, w, own, Part::All);
        }
    }
}

/// `to` = Vᴴ C, for their two parts. cuBLAS leaves most of the GPU idle on a small result of long sums, so those are
/// taken as a batch of shorter ones, and added up.
fn inner_products(program: &mut Program, mut scratch: Scratch, v: [View; 2], c: [View; 2], to: View) {
    const TILE: usize = 64;
    const TILES_THAT_FILL_A_GPU: usize = 512;
    const SHORTEST_SUM: usize = 256;
    const LONG_SUM: usize = 1500;
    let (long, entries) = (usize::from(v[1].rows > 0), to.rows * to.columns);
    let room = Scratch::room(&[v[long], c[long]]).saturating_sub(scratch.used(to.size));
    let tiles = to.rows.div_ceil(TILE) * to.columns.div_ceil(TILE);
    let shares = (TILES_THAT_FILL_A_GPU / tiles).min(v[long].rows / SHORTEST_SUM).min(room / (entries + 1));
    let is_dense = to.ld == to.order.minor_major(to.rows, to.columns).0;
    let is_one = to.count == 1 && !v[long].indirect && !c[long].indirect;
    let (mut update, mut rest) = (SET, [v, c]);
    if is_one && is_dense && shares >= 2 && v[long].rows > LONG_SUM {
        let depth = v[long].rows / shares / 16 * 16;
        let [left, right] = [v, c].map(|parts| parts[long].stacked(depth, shares));
        let sums = scratch.take(program, View { count: shares, ..to }, to.rows, to.columns);
        let (Update { alpha, beta, .. }, plan) = (SET, Plan::Cublas { streamed: false });
        program.push(Op::Product { alpha, a: left.adjoint(), b: right, beta, c: sums, part: Part::All, plan });
        let flat =
            |view: View, columns| View::strided(view.address, to.size, Layout::column_major(entries, columns, 1));
        let ones = scratch.take(program, flat(to, 1), shares, 1);
        let with = Filling::Constant { off_diagonal: c64::ONE, diagonal: c64::ONE };
        program.push(Op::Fill { to: ones, part: Part::All, with });
        SET.write(program, flat(sums, shares), ones, flat(to, 1), Part::All);
        rest.iter_mut().for_each(|parts| parts[long] = parts[long].row_range(depth * shares..parts[long].rows));
        update = ADD;
    }
    let [v, c] = rest;
    update.write(program, v[0].adjoint(), c[0], to, Part::All);
    ADD.write(program, v[1].adjoint(), c[1], to, Part::All);
}

const SET: Update = Update { alpha: c64::ONE, beta: c64::ZERO, streams_from: None };
const ADD: Update = Update { beta: c64::ONE, ..SET };
const SUBTRACT: Update = Update::subtraction(None);

/// Parts of at most about `most`, none of which is much shorter, and which start at aligned places.
fn even_parts(len: usize, most: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
    let even = len.div_ceil(len.div_ceil(most).max(1));
    parts(len, if even < 64 { even } else { even.next_multiple_of(4) })
}
