//! The factorizations and solves of a distributed matrix.

use anyhow::{Context, Result, ensure};
use itertools::{Itertools, iproduct};
use magma_core::{
    Batch, Info, Layout, Order, Pivots, Precision, Queue, Scalar, Side, Trace, Transpose, Uplo, c64,
    distributed::{self, Blocks, Distributed, Distribution},
    plan::Routine::{self, *},
};
use magma_macros::precisions;
use magma_tests::{
    dense::Dense,
    generate::{Generator, Hermitian, Kind},
    residual,
};

use super::{
    BLOCK,
    call::{Arguments, Guarded, bytes, judged},
    lanes, machines, planned, trial,
};
use crate::harness::{
    outcome::Outcome,
    setting::{Depth, Need, depth, lacks},
    simulator::simulator,
    sweep::Sweep,
    trial::{Specimen, Trial},
    verdict::{assert_error, below_threshold},
};

/// `trial`'s call on one specimen, with A dealt in `blocks`.
fn run<T: Scalar>(queue: &Queue, trial: &Trial, blocks: Blocks, specimen: &Specimen) -> Result<Outcome> {
    let (flags, of_x) = (trial.flags, if trial.flags.side == Side::Right { Blocks::Rows } else { Blocks::Columns });
    judged::<T>(queue, trial, std::slice::from_ref(specimen), |Arguments { a: far_a, x: far_x, pivots, tau, info }| {
        let scatter = |far: &Guarded<T>, blocks, block| {
            Distributed::scatter(queue, Distribution { blocks, block }, &far.elements, far.layout)
        };
        let (a, x) = (&mut scatter(far_a, blocks, BLOCK)?, &mut scatter(far_x, of_x, 2)?);
        match trial.problem.routine {
            Getrf => distributed::getrf(queue, a, pivots, info),
            Getrs => distributed::getrs(queue, flags.transpose, a, pivots, x),
            Potrf => distributed::potrf(queue, flags.uplo, a, info),
            Potrs => distributed::potrs(queue, flags.uplo, a, x),
            Geqrf => distributed::geqrf(queue, a, tau),
            Unmqr => distributed::unmqr(queue, flags.side, flags.transpose, a, tau, x),
            _ => distributed::gels(queue, flags.transpose, a, tau, x, info),
        }?;
        a.gather(queue, &mut far_a.elements, far_a.layout)?;
        Ok(x.gather(queue, &mut far_x.elements, far_x.layout)?)
    })
}

type Row = (Routine, [usize; 3], Blocks, fn(Sweep) -> Sweep);

/// The first `quick` rows run at the quick depth.
fn run_table<T: Scalar>(quick: usize, rows: &[Row]) -> Result<()> {
    if lacks(Need::Kernels(T::PRECISION)) {
        return Ok(());
    }
    let count = if depth() == Depth::Full || Need::Host.is_met() { rows.len() } else { quick };
    for (machine, &(routine, sides, blocks, change)) in iproduct!(machines(), &rows[..count]) {
        let trial = trial(routine, T::PRECISION, sides, change);
        let queue = planned(&trial, &lanes(machine)?)?;
        for specimen in trial.specimens() {
            run::<T>(&queue, &trial, blocks, &specimen)
                .with_context(|| format!("{} by {blocks:?} on {machine:?}", trial.name()))?;
        }
    }
    Ok(())
}

#[precisions]
#[test]
fn distributed_lu<T: Scalar>() -> Result<()> {
    use Blocks::Columns;
    let rows: [Row; 9] = [
        (Getrf, [45, 45, 0], Columns, |row| row),
        (Getrs, [29, 29, 5], Columns, |row| row),
        (Getrf, [21, 50, 0], Columns, |row| row),
        (Getrf, [50, 21, 0], Columns, Sweep::row_major),
        (Getrf, [5, 5, 0], Columns, |row| row),
        (Getrf, [0, 5, 0], Columns, |row| row),
        (Getrs, [29, 29, 1], Columns, Sweep::transposed),
        (Getrs, [29, 29, 7], Columns, |row| row.conjugated().row_major_a()),
        (Getrs, [16, 16, 0], Columns, |row| row),
    ];
    run_table::<T>(2, &rows)
}

#[precisions]
#[test]
fn distributed_cholesky<T: Scalar>() -> Result<()> {
    use Blocks::*;
    let rows: [Row; 11] = [
        (Potrf, [45, 45, 0], Columns, |row| row),
        (Potrf, [45, 45, 0], Rows, |row| row),
        (Potrs, [29, 29, 5], Rows, |row| row),
        (Potrf, [45, 45, 0], Columns, Sweep::upper),
        (Potrf, [45, 45, 0], Rows, Sweep::upper),
        (Potrf, [32, 32, 0], Columns, Sweep::row_major),
        (Potrf, [3, 3, 0], Rows, |row| row),
        (Potrf, [0, 0, 0], Rows, |row| row),
        (Potrs, [29, 29, 1], Columns, |row| row),
        (Potrs, [29, 29, 5], Columns, Sweep::upper),
        (Potrs, [29, 29, 5], Rows, |row| row.upper().row_major_x()),
    ];
    run_table::<T>(3, &rows)
}

#[precisions]
#[test]
fn distributed_qr<T: Scalar>() -> Result<()> {
    use Blocks::*;
    let rows: [Row; 12] = [
        (Gels, [50, 27, 3], Columns, |row| row),
        (Geqrf, [21, 50, 0], Columns, |row| row),
        (Geqrf, [45, 45, 0], Columns, Sweep::row_major),
        (Geqrf, [90, 9, 0], Columns, |row| row),
        (Unmqr, [40, 21, 7], Columns, |row| row),
        (Unmqr, [40, 21, 7], Columns, Sweep::conjugated),
        (Unmqr, [40, 21, 7], Columns, Sweep::on_the_right),
        (Unmqr, [40, 21, 7], Columns, |row| row.on_the_right().transposed()),
        (Gels, [50, 27, 3], Columns, Sweep::conjugated),
        (Gels, [27, 50, 3], Rows, |row| row),
        (Gels, [27, 50, 3], Rows, Sweep::conjugated),
        (Gels, [9, 0, 3], Columns, |row| row),
    ];
    run_table::<T>(2, &rows)
}

/// The simulated GPU takes another order each time.
#[test]
fn the_order_of_the_lanes_changes_no_bit() -> Result<()> {
    for routine in [Getrf, Potrf, Gels] {
        let trial = trial(routine, Precision::D, [45, 45, 3], |row| row);
        let (queue, specimen) = (planned(&trial, &lanes(machines()[0])?)?, &trial.specimens()[0]);
        let results: Vec<_> = (0..4).map(|_| run::<f64>(&queue, &trial, Blocks::Columns, specimen)).try_collect()?;
        ensure!(results.iter().map(Outcome::bits).all_equal(), "{routine} depends on the order of the streams");
    }
    Ok(())
}

/// Two slabs make the whole factor, and `info` counts in the whole matrix.
#[test]
fn slabs_continue_a_cholesky_factorization() -> Result<()> {
    let (n, first, trial) = (45, 19, trial(Potrf, Precision::D, [45, 45, 0], |row| row));
    let queue = &planned(&trial, &lanes(machines()[0])?)?;
    let healthy = Generator::new(Precision::D, 1).matrix(Kind::Hermitian(Hermitian::Random), n, n);
    for (uplo, blocks, failing) in iproduct!([Uplo::Lower, Uplo::Upper], [Blocks::Columns, Blocks::Rows], [0, 12, 43]) {
        let a = healthy.map_indexed(|i, j, entry| if i == j && i + 1 == failing { -entry } else { entry });
        let mut info = Info::new(queue, 1)?;
        let mut factor = |slab: Dense, offset| {
            let turned =
                |matrix: Dense| matrix.transposed(if uplo == Uplo::Lower { Transpose::No } else { Transpose::Yes });
            let (slab, distribution) = (turned(slab), Distribution { blocks, block: BLOCK });
            let layout = Layout::column_major(slab.rows(), slab.columns(), 1);
            let mut slab = Distributed::scatter(queue, distribution, &slab.to_vec::<f64>(), layout)?;
            distributed::potrf_slab(queue, uplo, offset, &mut slab, &mut info)?;
            anyhow::Ok(turned(Dense::from_layout(&slab.to_vec(queue)?, layout, 0)))
        };
        let left = factor(a.corner(n, first), 0)?;
        let taken = |i, j| (0..first).map(|k| left[(i, k)] * left[(j, k)]).sum::<c64>();
        let rest = Dense::from_fn(n - first, n - first, |i, j| a[(first + i, first + j)] - taken(first + i, first + j));
        let right = factor(rest, first)?;
        ensure!(info.to_vec(queue)? == [failing as i32], "`info` is not {failing} for {uplo:?} by {blocks:?}");
        if failing == 0 {
            let entry = |i: usize, j| if j < first { left[(i, j)] } else { right[(i.max(j) - first, j - first)] };
            below_threshold("L", residual::cholesky(&a, Uplo::Lower, &Dense::from_fn(n, n, entry), Precision::D))?;
        }
    }
    Ok(())
}

#[test]
fn parts_may_be_borrowed_and_stored_in_either_order() -> Result<()> {
    let (queue, shape) = (&lanes(machines()[0])?, (13, 22));
    let a = Generator::new(Precision::D, 1).matrix(Kind::Random, shape.0, shape.1);
    let orders = [Order::ColumnMajor, Order::RowMajor];
    for (blocks, order) in iproduct!([Blocks::Columns, Blocks::Rows], orders) {
        let distribution = Distribution { blocks, block: 4 };
        let own = |(number, lane)| {
            let (rows, columns) = distribution.part(shape, number, 3);
            Batch::<f64>::zeros(lane, rows + 1, columns, 1)
        };
        let mut memory: Vec<_> = queue.lanes().enumerate().map(own).try_collect()?;
        let parts = memory.iter_mut().map(|batch| {
            let Layout { rows, columns, .. } = batch.layout();
            batch.as_mut().block(1..rows, 0..columns)
        });
        let mut matrix = Distributed::from_parts(queue, distribution, shape, parts.try_collect()?)?;
        let (given, mut found) =
            (Guarded::<f64>::new(&[&a], shape, order, None), Guarded::new(&[&a], shape, order, None));
        matrix.write(queue, &given.elements, given.layout)?;
        found.elements[found.layout.index(0, 12, 21)] = 0.0;
        matrix.gather(queue, &mut found.elements, found.layout)?;
        ensure!(bytes(&found.elements) == bytes(&given.elements) && matrix.to_vec(queue)? == a.to_vec::<f64>());
        // The second lane's first entry, after the row of padding.
        let wanted = if blocks == Blocks::Columns { a[(0, 4)] } else { a[(4, 0)] };
        ensure!(memory[1].to_vec(queue.lanes().nth(1).unwrap())?[..2] == [0.0, wanted.re]);
    }
    Ok(())
}

#[test]
fn bad_distributions_are_refused() -> Result<()> {
    let (queue, order) = (&lanes(&[0, 1])?, Order::ColumnMajor);
    let zeros = |distribution, shape| Distributed::<f64>::zeros(queue, distribution, shape, order);
    let (mut pivots, mut info) = (Pivots::new(queue, 9, 9, 1)?, Info::new(queue, 1)?);
    assert_error(zeros(Distribution::by_rows(0), (9, 9)), &["`block` is 0"]);
    let a = &mut zeros(Distribution::by_rows(usize::MAX), (9, 9))?;
    assert_error(distributed::getrf(queue, a, &mut pivots, &mut info), &["`Blocks::Rows`", "`Blocks::Columns`"]);
    assert_error(distributed::potrf(&lanes(&[0])?, Uplo::Lower, a, &mut info), &["on 2 lanes", "has 1"]);
    assert_error(distributed::potrf_slab(queue, Uplo::Lower, usize::MAX, a, &mut info), &["`offset`"]);
    assert_error(a.write(queue, &[0.0; 81], Layout::column_major(3, 27, 1)), &["3 × 27", "9 × 9"]);
    if Need::Gpu.is_met() {
        assert_error(distributed::potrf(&lanes(&[0, 1])?, Uplo::Lower, a, &mut info), &["another queue"]);
        assert_error(queue.with_lanes(&[magma_core::Device::host().queue()?]), &["all be on GPUs"]);
    }
    let wide = &mut zeros(Distribution::by_columns(2), (3, 9))?;
    assert_error(distributed::potrf_slab(queue, Uplo::Lower, 0, wide, &mut info), &["3 × 9", "`Lower`"]);
    let parts = wide.parts_mut().collect();
    assert_error(Distributed::from_parts(queue, Distribution::by_columns(3), (3, 9), parts), &["`parts[0]` is 3 × 5"]);
    Ok(())
}

#[test]
fn panels_go_directly_between_peers_and_beside_the_update() -> Result<()> {
    if lacks(Need::Simulator) {
        return Ok(());
    }
    let (trial, trace) = (trial(Getrf, Precision::D, [48, 48, 0], |row| row), Trace::new());
    let (queue, specimen) = (planned(&trial, &lanes(&[0, 1, 4])?)?.with_trace(&trace), &trial.specimens()[0]);
    simulator().unwrap().reset();
    // The simulator orders streams at random, so only some runs show what may overlap.
    (0..100).try_for_each(|_| run::<f64>(&queue, &trial, Blocks::Columns, specimen).map(drop))?;
    let launches = simulator().unwrap().launches();
    for copy in ["copy from 0 to 1 directly", "copy from 1 to 4 through the host"] {
        ensure!(launches.iter().any(|launch| launch == copy), "there is no {copy}");
    }
    // The second panel, and the update of its lane's other block by the first.
    let spans = trace.timeline()?.spans;
    let named = |name, place| spans.iter().filter(move |span| span.name == name && span.place == place);
    let mut pairs = named("dgetrf 40 × 8", "GPU 1 lane 1 Urgent").zip(named("dgemm 40 × 8", "GPU 1 lane 1 Main"));
    ensure!(pairs.any(|(panel, update)| panel.start < update.start + update.duration), "the panel always waits");
    Ok(())
}

#[test]
fn a_failed_allocation_on_any_lane_leaves_the_matrix_and_leaks_nothing() -> Result<()> {
    if lacks(Need::Simulator) {
        return Ok(());
    }
    let (simulator, trial) = (simulator().unwrap(), trial(Getrf, Precision::D, [45, 45, 0], |row| row));
    let (queue, entries) = (&planned(&trial, &lanes(machines()[0])?)?, trial.specimens()[0].a.to_vec::<f64>());
    let layout = Layout::column_major(45, 45, 1);
    let mut a = Distributed::scatter(queue, Distribution::by_columns(BLOCK), &entries, layout)?;
    let (mut pivots, mut info) = (Pivots::new(queue, 45, 45, 1)?, Info::new(queue, 1)?);
    let live = simulator.usage().live_bytes;
    for failing in 1.. {
        simulator.fail_allocation(failing);
        let outcome = distributed::getrf(queue, &mut a, &mut pivots, &mut info);
        simulator.fail_allocation(0);
        let is_untouched = a.to_vec(queue)? == entries;
        queue.lanes().try_for_each(Queue::synchronize)?;
        ensure!(simulator.usage().live_bytes == live && is_untouched == outcome.is_err(), "allocation {failing}");
        if outcome.is_ok() {
            ensure!(failing > 3, "the lanes allocate nothing");
            break;
        }
    }
    Ok(())
}

#[test]
fn hundreds_of_blocks_come_back_in_the_other_order() -> Result<()> {
    let (queue, (m, n)) = (lanes(&[0, 4])?, (2, 1200));
    let (entries, mut back) = (Vec::from_iter((0..m * n).map(|at| at as f64)), vec![0.0; m * n]);
    let a = Distributed::scatter(&queue, Distribution::by_columns(2), &entries, Layout::column_major(m, n, 1))?;
    a.gather(&queue, &mut back, Layout::row_major(m, n, 1))?;
    ensure!((0..m * n).all(|at| back[at % m * n + at / m] == entries[at]));
    Ok(())
}
