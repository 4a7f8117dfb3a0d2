//! Solves with factors that come panel by panel, to the lanes that have columns of B.

use std::ops::Range;

use magma_kernels::Sweeps;

use super::{Dealt, Lanes, Operands, Space, Store};
use crate::{
    Diagonal, Layout, Transpose, Uplo,
    backend::{Direction, Filling, Op, Part, Track},
    blas::{self, Update},
    matrix::{View, parts},
    program::Program,
    qr::Reflectors,
};

/// Every lane must have all the records.
pub(crate) struct Solver<'a, 'p, 'q> {
    pub lanes: &'a mut Lanes<'p, 'q>,
    pub factors: Store<'a>,
    /// The order of the triangles, or the number of reflectors.
    pub rank: usize,
    pub b: &'a Dealt,
}

impl Solver<'_, '_, '_> {
    /// `getrs`
    pub fn lu(&mut self, transpose: Transpose) {
        let swap = |solver: &mut Self, reverse| {
            solver.each_lane(|program, Operands { a, records, .. }| {
                program.push(Op::SwapRows { a, pivots: records, first: 0, reverse });
            });
        };
        let (is_transposed, conjugate) = (transpose != Transpose::No, transpose == Transpose::Conjugate);
        let mut triangles = [(Uplo::Lower, Diagonal::Unit), (Uplo::Upper, Diagonal::Stored)];
        if is_transposed {
            triangles.reverse()
        } else {
            swap(self, false)
        }
        triangles.into_iter().for_each(|(uplo, diagonal)| self.triangle(uplo, diagonal, is_transposed, conjugate));
        if is_transposed {
            swap(self, true);
        }
    }

    /// `potrs` with the triangle `uplo`, or with its conjugate.
    pub fn cholesky(&mut self, uplo: Uplo, conjugate: bool) {
        for is_adjoint in [uplo == Uplo::Upper, uplo == Uplo::Lower] {
            self.triangle(uplo, Diagonal::Stored, is_adjoint, conjugate != is_adjoint);
        }
    }

    /// As [`System::solve`](crate::qr::System::solve), but for NaN.
    pub fn least_squares(&mut self, transpose: Transpose, is_wide: bool) {
        let (conjugate, rank) = (transpose == Transpose::Conjugate, self.rank);
        if is_wide == (transpose != Transpose::No) && rank > 0 {
            self.reflect(true, conjugate);
            return self.triangle(Uplo::Upper, Diagonal::Stored, false, conjugate);
        }
        self.triangle(Uplo::Upper, Diagonal::Stored, true, conjugate);
        self.each_lane(|program, Operands { a, .. }| {
            program.push(Op::Fill { to: a.row_range(rank..a.rows), part: Part::All, with: Filling::ZERO });
        });
        self.reflect(false, !conjugate);
    }

    /// B = Q B, with the `adjoint` of Q, its `conjugate`, or both.
    pub fn reflect(&mut self, adjoint: bool, conjugate: bool) {
        let m = self.factors.shape().rows;
        self.sweep(
            adjoint,
            |panel| panel.start..m,
            |program, Operands { a, panels, records, .. }, panel| {
                let q = Reflectors { factors: View { conjugate, ..panels }, tau: records }.panel(panel.clone());
                q.reflect(program, a.row_range(panel.start..m), adjoint);
            },
        );
    }

    /// Makes B NaN if `info` is not 0.
    pub fn spoil_if_failed(&mut self) {
        for lane in self.b.lanes() {
            let ((b, columns), (info, span)) =
                (self.b.gathered(lane, self.b.columns.clone()), self.lanes.pass_info(lane));
            self.lanes.step(Track::Main.of(lane), [&[span], &[self.b.span(lane, self.b.columns.clone())]], |program| {
                program.spoil_failed(b.column_range(columns), info);
            });
        }
    }

    fn triangle(&mut self, uplo: Uplo, diagonal: Diagonal, is_transposed: bool, conjugate: bool) {
        let (n, is_lower) = (self.rank, uplo == Uplo::Lower);
        let is_forward = is_lower != is_transposed;
        let sweep = if is_forward { Sweeps::lower(diagonal) } else { Sweeps::upper(diagonal) };
        let rows = |panel: &Range<usize>| if is_lower { panel.start..n } else { 0..panel.end };
        self.sweep(is_forward, rows, |program, Operands { a: b, panels, .. }, panel| {
            let (others, t) = (if is_lower { panel.end..n } else { 0..panel.start }, View { conjugate, ..panels });
            let [square, side] = [panel.clone(), others.clone()].map(|rows| t.block(rows, panel.clone()));
            let (own, others, subtract) = (b.row_range(panel), b.row_range(others), Update::subtraction(None));
            if is_transposed {
                subtract.write(program, side.transpose(), others, own, Part::All);
                blas::solve_triangle(program, square.transpose(), own, sweep);
            } else {
                blas::solve_triangle(program, square, own, sweep);
                subtract.write(program, side, own, others, Part::All);
            }
        });
    }

    /// `write` gets a lane's columns of B as `a`, and each panel with the `rows` that it needs.
    fn sweep(
        &mut self,
        is_forward: bool,
        rows: impl Fn(&Range<usize>) -> Range<usize>,
        write: impl Fn(&mut Program, Operands, Range<usize>),
    ) {
        let (b, all) = (self.b, self.b.columns.clone());
        let mut panels = Vec::from_iter(parts(if all.is_empty() { 0 } else { self.rank }, self.factors.block()));
        if !is_forward {
            panels.reverse();
        }
        for panel in panels {
            let copies = self.lanes.fetch(self.factors, [rows(&panel), panel.clone()], b, all.clone());
            let by = (panel.clone(), Some(&copies));
            self.lanes.update(Track::Main, by, (b, all.clone(), false), |program, operands, columns| {
                write(program, Operands { a: operands.a.column_range(columns), ..operands }, panel.clone());
            });
            self.lanes.advance(rows(&panel).len() as f64 * panel.len() as f64 * all.len() as f64);
        }
    }

    fn each_lane(&mut self, write: impl Fn(&mut Program, Operands)) {
        let target = (self.b, self.b.columns.clone(), false);
        self.lanes.update(Track::Main, (0..self.rank, None), target, |program, operands, columns| {
            write(program, Operands { a: operands.a.column_range(columns), ..operands });
        });
    }
}

/// Sets `info` to the first zero on the diagonal of the first `rank` columns of `factors`, which it gathers.
pub(crate) fn find_zero_on_diagonal(lanes: &mut Lanes, factors: Store, rank: usize) {
    let vector = lanes.keep(0, View::strided(0, factors.shape().size, Layout::column_major(1, rank, 1)));
    for panel in parts(rank, factors.block()) {
        let diagonal = |view: View| view.block(panel.clone(), panel.clone()).diagonal();
        let to = (vector.column_range(panel.clone()), (Space::Diagonal, panel.clone()));
        match factors {
            Store::Host(host, _) => {
                lanes.transfer(0, Direction::Upload, (diagonal(host), (Space::Host, panel.clone())), to);
            }
            Store::Dealt(dealt) => {
                let lane = dealt.lane_of(panel.start);
                let from = (diagonal(dealt.gathered(lane, panel.clone()).0), dealt.span(lane, panel.clone()));
                lanes.send(lane, from, Track::Upload.of(0), to);
            }
        }
    }
    let (info, span) = lanes.pass_info(0);
    // With all its columns in one place, a square has the vector for its diagonal.
    let square = View { rows: rank, ld: 0, ..vector };
    lanes.step(Track::Main.of(0), [&[(Space::Diagonal, 0..rank)], &[span]], |program| {
        program.find_zero_on_diagonal(square, info);
    });
}
