//! A factorization and solve of matrices in host memory, in each way that they can take through the devices.

use std::collections::VecDeque;

use super::budget::{self, Way};
use crate::{
    Precision, Queue, Result, Transpose, Uplo,
    backend::{Direction, Op, Track},
    cholesky::{self, BlockedCholesky},
    lu::{self, factor::BlockedLu},
    matrix::{View, parts},
    plan::{Plan, Routine},
    program::{Program, Scratch},
    qr::{self, BlockedQr, Reflectors, System},
    schedule::{
        Lanes, LargeSteps, Operands, Space, Store,
        slabs::{self, Slabs},
        sweeps::{self, Solver},
    },
};

/// Cholesky's matrix is lower, and that of least squares is tall. The flags tell how the caller's stood.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Lu,
    Cholesky { conjugate: bool },
    Qr,
    LeastSquares { transpose: Transpose, is_wide: bool },
}

impl Kind {
    pub fn routine(self) -> Routine {
        match self {
            Self::Lu => Routine::Getrf,
            Self::Cholesky { .. } => Routine::Potrf,
            Self::Qr | Self::LeastSquares { .. } => Routine::Geqrf,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Job {
    pub kind: Kind,
    pub operands: Operands,
    /// It has no columns if the call only factors.
    pub b: View,
}

impl Job {
    /// # Safety
    /// As for [`Program::run`], with `a` and `b` in host memory.
    pub unsafe fn run(self, queue: &Queue, precision: Precision) -> Result<()> {
        let way = budget::choose(queue, precision, &self)?;
        let write = |program: &mut Program| {
            let work = match self.kind {
                Kind::Lu => self.write::<BlockedLu>(program, way),
                Kind::Cholesky { .. } => self.write::<BlockedCholesky>(program, way),
                Kind::Qr | Kind::LeastSquares { .. } => self.write::<BlockedQr>(program, way),
            };
            program.scale_reports(work);
        };
        // SAFETY: the caller's promise.
        unsafe { Program::run_on_lanes(queue, precision, write) }?;
        queue.progress.iter().for_each(|report| report(1.0));
        Ok(())
    }

    /// Gives the work that it has counted for reports.
    fn write<S: LargeSteps>(self, program: &mut Program, way: Way) -> f64 {
        match way {
            Way::InPlace => {
                self.factor(program);
                self.solve(program);
                0.0
            }
            Way::Whole(count) => parts(self.operands.a.count, count)
                .fold(0.0, |before, matrices| self.matrices(matrices).whole::<S>(program, before)),
            Way::Parts(count) => {
                Lanes::run(program, Operands::new(self.operands.a, None, None), |lanes| self.by_parts(lanes, count))
            }
            Way::Slabs { block, blocks } => (0..self.operands.a.count).fold(0.0, |before, k| {
                let own = self.matrices(k..k + 1);
                Lanes::run(program, own.operands, |lanes| {
                    lanes.advance(before);
                    own.by_slabs::<S>(lanes, block, blocks);
                })
            }),
        }
    }

    /// The same job on other memory: A, B, the records and `info`.
    fn on(self, [a, b, records, info]: [View; 4]) -> Self {
        Self { operands: Operands { a, panels: a, records, info, ..self.operands }, b, ..self }
    }

    fn views(self) -> [View; 4] {
        [self.operands.a, self.b, self.operands.records, self.operands.info]
    }

    fn matrices(self, matrices: std::ops::Range<usize>) -> Self {
        self.on(self.views().map(|view| view.matrices(matrices.clone())))
    }

    /// On matrices of the current lane.
    fn factor(self, program: &mut Program) {
        let Operands { a, records, info, .. } = self.operands;
        match self.kind {
            Kind::Lu => lu::factor::write(program, a, a, records, info),
            Kind::Cholesky { .. } => cholesky::write_potrf(program, a, a, info),
            Kind::Qr | Kind::LeastSquares { .. } => qr::write_geqrf(program, a, a, records),
        }
    }

    /// Likewise. B becomes NaN where the factorization has failed.
    fn solve(self, program: &mut Program) {
        let (Operands { a, records, info, .. }, b) = (self.operands, self.b);
        match self.kind {
            Kind::LeastSquares { transpose, is_wide } => {
                let system = System { q: Reflectors { factors: a, tau: records }, is_wide, info };
                program.find_zero_on_diagonal(system.q.r(), info);
                return system.solve(program, transpose, b);
            }
            Kind::Lu if !b.is_empty() => lu::solve::write_getrs(program, Transpose::No, a, records, b),
            Kind::Cholesky { conjugate } if !b.is_empty() => {
                cholesky::write_potrs(program, Uplo::Lower, View { conjugate, ..a }, b);
            }
            _ => return,
        }
        program.spoil_failed(b, info);
    }

    /// Adds what it counts to the `work` so far.
    fn whole<S: LargeSteps>(self, program: &mut Program, mut work: f64) -> f64 {
        const PANELS_IN_SLAB: usize = 4;
        let (mut kept, [a, b, records, info]) = (Scratch::kept_by(0), self.views());
        let own = self.on([kept.take_dense(program, a), kept.take_dense(program, b), records, info]);
        let through = |program: &mut Program, [host, device]: [View; 2], write: fn(Self, &mut Program)| {
            program.push(Op::Transfer { host, device, direction: Direction::Upload });
            write(own, program);
            program.push(Op::Transfer { host, device, direction: Direction::Download });
        };
        match program.plan(S::ROUTINE, own.operands.a, 0) {
            Plan::Large { block, .. } if !a.is_empty() => {
                let width = block.saturating_mul(PANELS_IN_SLAB);
                work = Lanes::run(program, own.operands, |lanes| {
                    lanes.advance(work);
                    slabs::in_core::<S>(lanes, a, own.operands, width);
                });
            }
            _ => through(program, [a, own.operands.a], Self::factor),
        }
        through(program, [b, own.b], Self::solve);
        work
    }

    fn by_parts(self, lanes: &mut Lanes, count: usize) {
        let (numbers, all) = (lanes.numbers().len(), parts(self.operands.a.count, count));
        let room = |slot| self.on(self.matrices(0..count).views().map(|view| lanes.keep(slot % numbers, view)));
        let slots = Vec::from_iter((0..all.clone().count().min(2 * numbers)).map(room));
        // What goes back does so a round later, so that the GPUs have work while the CPU waits for it.
        let mut owed = VecDeque::new();
        let give_back = |lanes: &mut Lanes, (slot, far, near): (usize, Self, Self)| {
            let (lane, span) = (slot % numbers, (Space::Buffers(slot % numbers), slot..slot + 1));
            for (index, (far, near)) in far.views().into_iter().zip(near.views()).enumerate() {
                let (far, near) = ((far, (Space::Host, 0..0)), (near, span.clone()));
                match index {
                    0 | 1 => lanes.transfer(lane, Direction::Download, far, near),
                    _ => lanes.send(lane, near, Track::Download.of(0), far),
                }
            }
        };
        for (matrices, slot) in all.zip((0..slots.len()).cycle()) {
            let (lane, span) = (slot % numbers, (Space::Buffers(slot % numbers), slot..slot + 1));
            let (far, near) = (self.matrices(matrices.clone()), slots[slot].matrices(0..matrices.len()));
            for (far, near) in [(far.operands.a, near.operands.a), (far.b, near.b)] {
                lanes.transfer(lane, Direction::Upload, (far, (Space::Host, 0..0)), (near, span.clone()));
            }
            lanes.step(Track::Main.of(lane), [&[], &[span]], |program| {
                near.factor(program);
                near.solve(program);
            });
            lanes.advance(matrices.len() as f64);
            owed.push_back((slot, far, near));
            owed.drain(..owed.len().saturating_sub(numbers)).for_each(|part| give_back(lanes, part));
        }
        owed.into_iter().for_each(|part| give_back(lanes, part));
    }

    fn by_slabs<S: LargeSteps>(self, lanes: &mut Lanes, block: usize, blocks: usize) {
        let (a, b) = (self.operands.a, self.b);
        let (factors, rank) = (Store::Host(a, block), a.rows.min(a.columns));
        let slabs = Slabs::new(lanes, a, a.columns.max(b.columns), block, blocks);
        slabs::out_of_core::<S>(lanes, a, &slabs);
        if matches!(self.kind, Kind::LeastSquares { .. }) {
            sweeps::find_zero_on_diagonal(lanes, factors, rank);
        }
        for slab in &slabs.of(b) {
            // In another order, each of its columns shares memory with all those of the slab before.
            lanes.numbers().for_each(|lane| {
                lanes.step(Track::Upload.of(lane), [&[], &[(Space::Matrix(lane), 0..usize::MAX)]], |_| {})
            });
            let all = || [0..b.rows, slab.columns.clone()];
            slabs::transfer(lanes, b, slab, Direction::Upload, all());
            let mut solver = Solver { lanes, factors, rank, b: slab };
            match self.kind {
                Kind::Lu => solver.lu(Transpose::No),
                Kind::Cholesky { conjugate } => solver.cholesky(Uplo::Lower, conjugate),
                Kind::LeastSquares { transpose, is_wide } => solver.least_squares(transpose, is_wide),
                Kind::Qr => {}
            }
            solver.spoil_if_failed();
            slabs::transfer(lanes, b, slab, Direction::Download, all());
        }
    }
}
