//! The calls on matrices in host memory.

use anyhow::{Context, Result, ensure};
use itertools::iproduct;
use magma_core::{
    Batch, Info, Layout, Order, Pivots, Queue, Scalar, Tau, Transpose, Uplo, c64, host,
    plan::{Panel, Plan, Problem, Routine},
};
use magma_macros::precisions;
use magma_tests::{
    dense::{Dense, is_within, narrow, widen},
    generate::{Generator, Kind},
    residual,
};

use crate::harness::{
    plans::{blocked, large},
    setting::{Depth, Need, depth, lacks, queue},
    sweep::Sweep,
    verdict::{all_nan, assert_error, below_threshold},
};

const COUNT: usize = 2;

/// Matrices with gaps all around, which hold NaN, as does the triangle that is not in use.
struct Padded<T> {
    elements: Vec<T>,
    layout: Layout,
    /// The last matrix.
    before: Dense,
}

impl<T: Scalar> Padded<T> {
    fn new(matrix: impl Fn(&mut Generator) -> Dense, order: Order, part: Option<Uplo>) -> Self {
        let mut generator = Generator::new(T::PRECISION, 1);
        let matrices = [(); COUNT].map(|()| matrix(&mut generator));
        let dense = Layout::dense(order, matrices[0].rows(), matrices[0].columns(), COUNT);
        let layout = Layout { ld: dense.ld + 3, stride: (dense.rows + 3) * (dense.columns + 3), offset: 1, ..dense };
        let nan = c64::new(f64::NAN, f64::NAN);
        let mut elements = vec![narrow(nan); layout.required_len() + 5];
        for (k, matrix) in matrices.iter().enumerate() {
            matrix.map_indexed(|i, j, x| if is_within(part, i, j) { x } else { nan }).write_to(
                &mut elements,
                layout,
                k,
            );
        }
        Self { elements, layout, before: matrices[COUNT - 1].clone() }
    }

    fn random(m: usize, n: usize, order: Order) -> Self {
        Self::new(|generator| generator.matrix(Kind::Random, m, n), order, None)
    }

    /// Runs `call`, which must leave NaN where it was and put it nowhere else, and gives the last matrix.
    fn after(&mut self, call: impl FnOnce(host::Matrices<'_, T>) -> magma_core::Result<()>) -> Result<Dense> {
        let gaps = |elements: &[T]| Vec::from_iter(elements.iter().map(|&x| widen(x).is_nan()));
        let before = gaps(&self.elements);
        call((&mut self.elements, self.layout))?;
        ensure!(gaps(&self.elements) == before, "a gap was written, or a result is NaN");
        Ok(Dense::from_layout(&self.elements, self.layout, COUNT - 1))
    }
}

/// Runs `check` whole and by slabs of 16 columns.
fn each_way<T: Scalar>(
    routine: Routine,
    shapes: &[(usize, usize)],
    check: impl Fn(&Queue, usize, usize, Order) -> Result<()>,
) -> Result<()> {
    if lacks(Need::Kernels(T::PRECISION)) {
        return Ok(());
    }
    let orders = [Order::ColumnMajor, Order::RowMajor].into_iter().take(if depth() == Depth::Full { 2 } else { 1 });
    for (&(m, n), plan, order) in iproduct!(shapes, [blocked(16, 16), large(4, Panel::Ahead)], orders) {
        let problem = Problem { m, ..Problem::square(routine, T::PRECISION, n, COUNT) };
        let queue = Sweep::new(plan, &[]).trial(problem).planned(&queue())?;
        check(&queue, m, n, order).with_context(|| format!("{problem}, {plan}, {order:?}"))?;
    }
    Ok(())
}

#[precisions]
#[test]
fn lu_in_host_memory<T: Scalar>() -> Result<()> {
    each_way::<T>(Routine::Getrf, &[(53, 53), (50, 37), (37, 70)], |queue, m, n, order| {
        let (mut pivots, mut info) = (Pivots::new(queue, m, n, COUNT)?, Info::new(queue, COUNT)?);
        let mut a = Padded::<T>::random(m, n, order);
        let factors = a.after(|a| host::getrf(queue, a, &mut pivots, &mut info))?;
        let last = &pivots.to_vec(queue)?[m.min(n) * (COUNT - 1)..];
        below_threshold("the factors", residual::lu(&a.before, &factors, last, T::PRECISION))?;
        if m == n {
            let (mut a, mut b) = (Padded::<T>::random(m, n, order), Padded::random(m, 1, Order::ColumnMajor));
            let x = b.after(|b| host::gesv(queue, (&mut a.elements, a.layout), &mut pivots, b, &mut info))?;
            below_threshold("the solution", residual::solve(&a.before, Transpose::No, &x, &b.before, T::PRECISION))?;
        }
        Ok(info.check(queue)?)
    })
}

#[precisions]
#[test]
fn cholesky_in_host_memory<T: Scalar>() -> Result<()> {
    each_way::<T>(Routine::Potrf, &[(53, 53)], |queue, _, n, order| {
        let uplo = if order == Order::ColumnMajor { Uplo::Lower } else { Uplo::Upper };
        // The minor that ends at `failing` is not positive definite.
        let matrices = |failing| {
            let shifted =
                |i, j, x| if i != j { x } else { c64::from(if i + 1 == failing { -1.0 } else { 2.0 * n as f64 }) };
            let matrix = |generator: &mut Generator| {
                residual::hermitian(&generator.matrix(Kind::Random, n, n), uplo).map_indexed(shifted)
            };
            (Padded::<T>::new(matrix, order, Some(uplo)), Padded::<T>::random(n, 1, Order::ColumnMajor))
        };
        let ((mut a, _), mut info) = (matrices(0), Info::new(queue, COUNT)?);
        let factor = a.after(|a| host::potrf(queue, uplo, a, &mut info))?;
        below_threshold("the factor", residual::cholesky(&a.before, uplo, &factor, T::PRECISION))?;
        let (mut a, mut b) = matrices(0);
        let x = b.after(|b| host::posv(queue, uplo, (&mut a.elements, a.layout), b, &mut info))?;
        below_threshold("the solution", residual::solve(&a.before, Transpose::No, &x, &b.before, T::PRECISION))?;

        let (mut a, mut b) = matrices(43);
        host::posv(queue, uplo, (&mut a.elements, a.layout), (&mut b.elements, b.layout), &mut info)?;
        ensure!(info.to_vec(queue)? == [43; COUNT], "`info` is not counted in the whole matrix");
        all_nan(&Dense::from_layout(&b.elements, b.layout, 0))
    })
}

#[precisions]
#[test]
fn qr_in_host_memory<T: Scalar>() -> Result<()> {
    each_way::<T>(Routine::Geqrf, &[(90, 37)], |queue, m, n, order| {
        let (mut tau, mut info) = (Tau::new(queue, n, COUNT)?, Info::new(queue, COUNT)?);
        let mut a = Padded::<T>::random(m, n, order);
        let factors = a.after(|a| host::geqrf(queue, a, &mut tau))?;
        let last = Vec::from_iter(tau.to_vec(queue)?[n * (COUNT - 1)..].iter().copied().map(widen));
        below_threshold("the factors", residual::qr(&a.before, &factors, &last, T::PRECISION))?;
        let (mut a, mut b) = (Padded::<T>::random(m, n, order), Padded::random(m, 1, Order::ColumnMajor));
        let x = b.after(|b| host::gels(queue, Transpose::No, (&mut a.elements, a.layout), &mut tau, b, &mut info))?;
        let ratio = residual::least_squares(&a.before, Transpose::No, &x.corner(n, 1), &b.before, T::PRECISION);
        below_threshold("the solution", ratio)
    })
}

/// Long columns are cut into pieces, and short ones go together. Both pass through the staging memory more than once.
#[test]
fn large_transfers_keep_every_entry_in_its_place() -> Result<()> {
    if lacks(Need::Hardware) {
        return Ok(());
    }
    let queue = &queue().with_plan(Routine::Getrf, Plan::Halved { above: 2 });
    for (m, n, count) in [(2_500_000, 3, 1), (3, 3, 600_000)] {
        let mut a = Generator::new(f64::PRECISION, 1).matrix(Kind::Random, m, n * count).to_vec::<f64>();
        let (mut pivots, mut info) = (Pivots::new(queue, m, n, count)?, Info::new(queue, count)?);
        let mut wanted = Batch::from_slice(queue, &a, m, n, count)?;
        magma_core::getrf(queue, wanted.as_mut(), &mut pivots, &mut info)?;
        host::getrf(queue, (&mut a, Layout::column_major(m, n, count)), &mut pivots, &mut info)?;
        ensure!(a == wanted.to_vec(queue)?, "{m} × {n} differs from the call on the device");
    }
    Ok(())
}

#[test]
fn bad_arguments_leave_host_memory_untouched() -> Result<()> {
    let queue = &queue();
    let (mut a, mut b, square) = ([1.0, 2.0, 3.0, 4.0], [5.0; 3], Layout::column_major(2, 2, 1));
    let (mut pivots, mut info) = (Pivots::new(queue, 2, 2, 1)?, Info::new(queue, 1)?);
    assert_error(host::getrf(queue, (&mut a[..3], square), &mut pivots, &mut info), &["3 elements", "need 4"]);
    assert_error(host::potrf(queue, Uplo::Lower, (&mut a, Layout::column_major(4, 1, 1)), &mut info), &["square"]);
    let long = (&mut b[..], Layout::column_major(3, 1, 1));
    assert_error(host::gesv(queue, (&mut a, square), &mut pivots, long, &mut info), &["`b` has 3 rows"]);
    let overlapping = Layout { stride: 1, ..Layout::column_major(2, 1, 2) };
    assert_error(host::geqrf(queue, (&mut a, overlapping), &mut Tau::new(queue, 1, 2)?), &["overlap"]);
    assert_eq!((a, b), ([1.0, 2.0, 3.0, 4.0], [5.0; 3]));

    let mut empty = Pivots::new(queue, 0, 0, 1)?;
    host::getrf::<f64>(queue, (&mut [], Layout::column_major(0, 0, 1)), &mut empty, &mut info)?;
    Ok(info.check(queue)?)
}
