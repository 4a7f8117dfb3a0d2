//! The steps that every schedule of large matrices is made of: a panel comes to the lanes, and they apply it to their
//! columns.

use std::{collections::VecDeque, ops::Range};

use super::{
    Dealt, Operands,
    timeline::{Space, Span, Timeline},
};
use crate::{
    backend::{Direction, Op, Ordering, Place, Track},
    matrix::View,
    program::{Program, Scratch},
};

/// Where panels come from.
#[derive(Clone, Copy)]
pub(crate) enum Store<'a> {
    Dealt(&'a Dealt),
    /// The host's memory, in panels of so many columns.
    Host(View, usize),
}

impl Store<'_> {
    pub fn shape(self) -> View {
        match self {
            Self::Dealt(dealt) => dealt.shape(),
            Self::Host(host, _) => host,
        }
    }

    pub fn block(self) -> usize {
        match self {
            Self::Dealt(dealt) => dealt.block,
            Self::Host(_, block) => block,
        }
    }
}

/// Some columns of a matrix, and each lane's copy of them. A copy is indexed like the whole matrix.
pub(crate) struct Copies {
    pub columns: Range<usize>,
    on: Vec<Option<(View, Span)>>,
}

/// What a lane has beside its columns.
struct Lane {
    records: View,
    info: View,
    kept: Scratch,
    buffers: [Option<View>; 2],
    turns: usize,
}

/// A program on some lanes, whose steps wait for what they need.
pub(crate) struct Lanes<'p, 'q> {
    pub program: &'p mut Program<'q>,
    timeline: Timeline,
    numbers: Range<usize>,
    lanes: Vec<Lane>,
    /// `info` goes from each panel's lane to the next.
    info_lane: usize,
    offset: usize,
    /// In multiplications, and at the signals that have yet to be reported.
    work: f64,
    marks: VecDeque<(usize, f64)>,
    last_signal: Option<usize>,
}

impl<'p, 'q> Lanes<'p, 'q> {
    /// Adds the steps of `write` on all the program's lanes, and gives their work. The `records` and `info` of `first`
    /// are on the first lane, and have no rows if the call has none.
    pub fn run(program: &'p mut Program<'q>, first: Operands, write: impl FnOnce(&mut Self)) -> f64 {
        let all = 0..program.lanes();
        Self::run_on(program, all, first, write)
    }

    pub(super) fn run_on(
        program: &'p mut Program<'q>,
        numbers: Range<usize>,
        first: Operands,
        write: impl FnOnce(&mut Self),
    ) -> f64 {
        let lane = |number| {
            let mut kept = Scratch::kept_by(number);
            let own = |view| if number == numbers.start { view } else { kept.take_dense(program, view) };
            let [records, info] = [first.records, first.info].map(own);
            Lane { records, info, kept, buffers: [None; 2], turns: 0 }
        };
        let (lanes, timeline) = (numbers.clone().map(lane).collect(), Timeline::new(program));
        let (info_lane, offset, (work, marks, last_signal)) = (numbers.start, first.offset, Default::default());
        let mut all = Self { program, timeline, numbers, lanes, info_lane, offset, work, marks, last_signal };
        write(&mut all);
        all.pass_info(all.numbers.start);
        all.timeline.join(all.program);
        all.work
    }

    pub fn numbers(&self) -> Range<usize> {
        self.numbers.clone()
    }

    fn lane(&mut self, number: usize) -> &mut Lane {
        &mut self.lanes[number - self.numbers.start]
    }

    /// Memory of `lane` for the rest of the steps.
    pub fn keep(&mut self, lane: usize, like: View) -> View {
        self.lanes[lane - self.numbers.start].kept.take_dense(self.program, like)
    }

    /// `spans` are what it reads, and what it writes.
    pub fn step(&mut self, place: Place, spans: [&[Span]; 2], write: impl FnOnce(&mut Program)) {
        self.last_signal = Some(self.timeline.step(self.program, place, spans, write));
    }

    pub fn follow(&mut self, place: Place, other: Place) {
        self.timeline.follow(self.program, place, other);
    }

    /// Copies between the host and the memory of `lane`.
    pub fn transfer(&mut self, lane: usize, direction: Direction, host: (View, Span), device: (View, Span)) {
        let op = Op::Transfer { host: host.0, device: device.0, direction };
        let (track, from, to) = match direction {
            Direction::Upload => (Track::Upload, host.1, device.1),
            Direction::Download => (Track::Download, device.1, host.1),
        };
        self.step(track.of(lane), [&[from], &[to]], |program| program.push(op));
    }

    /// Copies from the memory of `lane` to that of the lane of `place`.
    pub fn send(&mut self, lane: usize, from: (View, Span), place: Place, to: (View, Span)) {
        let op = Op::Send { from: from.0, lane, to: to.0 };
        if !op.is_empty() {
            self.step(place, [&[from.1], &[to.1]], |program| program.push(op));
        }
    }

    /// The buffer of `lane` whose turn it is, in the place of `columns` of `like`. It has room for `block` of them.
    pub fn buffer(&mut self, lane: usize, like: View, block: usize, columns: Range<usize>) -> (View, Span) {
        let turn = self.lane(lane).turns % 2;
        let buffer = match self.lane(lane).buffers[turn] {
            Some(buffer) => buffer,
            None => self.keep(lane, View { columns: block.min(like.columns), ..like }),
        };
        let own = self.lane(lane);
        (own.buffers[turn], own.turns) = (Some(buffer), own.turns + 1);
        (buffer.column_range(0..columns.len()).after(columns.start), (Space::Buffers(lane), turn..turn + 1))
    }

    /// Brings `rows` of a panel to the lanes that have `wanted` columns of `to`.
    pub fn fetch(
        &mut self,
        store: Store,
        [rows, columns]: [Range<usize>; 2],
        to: &Dealt,
        wanted: Range<usize>,
    ) -> Copies {
        let part = |(view, span): &(View, Span)| (view.block(rows.clone(), columns.clone()), span.clone());
        let (like, block) = (store.shape(), store.block());
        let (source, own) = match store {
            Store::Dealt(dealt) => {
                let lane = dealt.lane_of(columns.start);
                (lane, (dealt.gathered(lane, columns.clone()).0, dealt.span(lane, columns.clone())))
            }
            Store::Host(host, _) => {
                // The lanes take turns, so each panel crosses the bus once, and all their links are used.
                let lane = self.numbers.start + columns.start / block % self.lanes.len();
                let buffer = self.buffer(lane, like, block, columns.clone());
                self.transfer(lane, Direction::Upload, part(&(host, (Space::Host, columns.clone()))), part(&buffer));
                (lane, buffer)
            }
        };
        let copy = |lane| match lane {
            _ if lane == source => Some(own.clone()),
            _ if to.gathered(lane, wanted.clone()).1.is_empty() => None,
            _ => {
                let buffer = self.buffer(lane, like, block, columns.clone());
                self.send(source, part(&own), Track::Urgent.of(lane), part(&buffer));
                Some(buffer)
            }
        };
        Copies { on: to.lanes().map(copy).collect(), columns }
    }

    /// The pivots or `tau` of `steps` on `lane`.
    fn records(&mut self, lane: usize, steps: Range<usize>) -> (View, Span) {
        let records = self.lane(lane).records;
        let steps = steps.start.min(records.rows)..steps.end.min(records.rows);
        (records.row_range(steps.clone()), (Space::Records(lane), steps))
    }

    /// Gives all lanes the pivots or `tau` of `steps`, which `source` has.
    pub fn spread_records(&mut self, source: usize, steps: Range<usize>) {
        for lane in self.numbers().filter(|&lane| lane != source) {
            let [from, to] = [source, lane].map(|lane| self.records(lane, steps.clone()));
            self.send(source, from, Track::Urgent.of(lane), to);
        }
    }

    /// Brings `info` to `lane`, for a step that reads or writes its span.
    pub fn pass_info(&mut self, lane: usize) -> (View, Span) {
        let source = std::mem::replace(&mut self.info_lane, lane);
        let [from, to] = [source, lane].map(|lane| (self.lane(lane).info, (Space::Info(lane), 0..1)));
        if source != lane {
            self.send(source, from, Track::Urgent.of(lane), to.clone());
        }
        to
    }

    /// `a` and `panels`, with the records and `info` of `lane`.
    pub fn operands(&mut self, lane: usize, a: View, panels: View) -> Operands {
        let Lane { records, info, .. } = *self.lane(lane);
        Operands { a, panels, records, info, offset: self.offset }
    }

    /// Has `write` factor `panel` of `dealt`, on its lane.
    pub fn factor(
        &mut self,
        track: Track,
        dealt: &Dealt,
        panel: Range<usize>,
        write: impl FnOnce(&mut Program, Operands),
    ) {
        let lane = dealt.lane_of(panel.start);
        let a = dealt.gathered(lane, panel.clone()).0;
        let (operands, info) = (self.operands(lane, a, a), self.pass_info(lane).1);
        let writes = [dealt.span(lane, panel.clone()), self.records(lane, panel).1, info];
        self.step(track.of(lane), [&[], &writes], |program| write(program, operands));
    }

    /// Has `write` change `columns` of `to`, by the records of `steps` and by `panel` if there is one. It gets each
    /// lane's share as if that were consecutive columns or, if it needs their `places`, piece by piece.
    pub fn update(
        &mut self,
        track: Track,
        (steps, panel): (Range<usize>, Option<&Copies>),
        (to, columns, places): (&Dealt, Range<usize>, bool),
        write: impl Fn(&mut Program, Operands, Range<usize>),
    ) {
        for (part, lane) in to.lanes().enumerate() {
            let share = to.gathered(lane, columns.clone());
            if share.1.is_empty() {
                continue;
            }
            let copy = panel.map(|panel| panel.on[part].clone().expect("the lane has wanted it"));
            let operands = self.operands(lane, share.0, copy.as_ref().map_or(share.0, |copy| copy.0));
            let reads =
                Vec::from_iter(copy.map(|copy| copy.1).into_iter().chain([self.records(lane, steps.clone()).1]));
            let pieces = if places { to.pieces(lane, columns.clone()) } else { vec![share] };
            self.step(track.of(lane), [&reads, &[to.span(lane, columns.clone())]], |program| {
                pieces.into_iter().for_each(|(a, columns)| write(program, Operands { a, ..operands }, columns));
            });
        }
    }

    /// Notes that the last step ends some more `work`. The report comes two notes later, which keeps the GPU busy.
    pub fn advance(&mut self, work: f64) {
        self.work += work;
        self.marks.extend(self.last_signal.filter(|_| self.program.reports_progress()).map(|last| (last, self.work)));
        if self.marks.len() > 2
            && let Some((signal, done)) = self.marks.pop_front()
        {
            self.program.push(Op::Order(Ordering::Report { signal, done }));
        }
    }
}
