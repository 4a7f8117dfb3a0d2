//! The owning layer: it leaves its inputs alone, keeps their order, and answers a singular R with NaN.

use anyhow::{Result, ensure};
use magma_core::{
    Diagonal, Queue, Scalar, Transpose, Uplo,
    plan::{
        Plan, Problem,
        Routine::{Gels, Geqrf, Ungqr},
    },
};
use magma_macros::precisions;
use magma_tests::{
    dense::{Dense, widen},
    generate::{Generator, Kind},
    residual::triangle,
};

use super::verdict;
use crate::harness::{
    outcome::gather,
    owned::{on_batch, trials},
    plans::{blocked, lanes},
    setting::{Need, lacks},
    storage::{Stored, read_batch},
    sweep::Sweep,
    trial::{Trial, check_each, run_all},
    verdict::{first_zero, same_entries},
};

fn factor_and_use<T: Scalar>(queue: &Queue, trial: &Trial) -> Result<()> {
    let (Problem { m, n, rhs, batch, precision, .. }, flags) = (trial.problem, trial.flags);
    on_batch::<T>(queue, trial, |a, specimens| {
        let qr = a.qr(queue)?;
        let tau = Vec::from_iter(qr.tau().to_vec(queue)?.into_iter().map(widen));
        let factored = gather(read_batch(queue, qr.factors())?, &[], &tau, &vec![0; batch]);
        let (q, r) = (qr.q(queue)?, qr.r(queue)?);
        let found = [qr.factors(), &q, &r].map(|result| result.layout()).map(|it| (it.rows, it.columns, it.order));
        let wanted = [(m, n), (m, m.min(n)), (m.min(n), n)].map(|(rows, columns)| (rows, columns, trial.a.order));
        ensure!(found == wanted, "the factors, Q and R are {found:?}");
        let (q, r) = (read_batch(queue, &q)?, read_batch(queue, &r)?);

        let c = Generator::new(precision, 0).matrix(Kind::Random, m, m);
        let mut products = Stored::new(queue, trial.x, [m, m, batch], vec![&c; batch])?;
        qr.apply_q(queue, flags.side, flags.transpose, products.view_mut())?;
        let products = products.read()?;
        check_each(specimens, |k, specimen| {
            verdict::factorization(&specimen.a, &factored[k], precision)?;
            verdict::formed(&factored[k], &q[k], precision)?;
            same_entries(&r[k], &triangle(&factored[k].factors.corner(m.min(n), n), Uplo::Upper, Diagonal::Stored))?;
            verdict::applied(&factored[k], flags, &c, &products[k], precision)
        })?;
        if m < n {
            return Ok(());
        }
        let mut b = Stored::new(queue, trial.x, [m, rhs, batch], specimens.iter().map(|specimen| &specimen.b))?;
        qr.solve(queue, b.view_mut())?;
        let x = b.read()?;
        check_each(specimens, |k, specimen| {
            verdict::least_squares(specimen, Transpose::No, &x[k], first_zero(&r[k]), precision)
        })
    })
}

fn least_squares<T: Scalar>(queue: &Queue, trial: &Trial) -> Result<()> {
    let Problem { m, n, rhs, batch, precision, .. } = trial.problem;
    on_batch::<T>(queue, trial, |a, specimens| {
        let b: Vec<Dense> = specimens.iter().map(|specimen| specimen.b.corner(m, rhs)).collect();
        let b = Stored::new(queue, trial.x, [m, rhs, batch], &b)?;
        let solution = a.least_squares(queue, b.view())?;
        b.check_unchanged()?;
        let (layout, info) = (solution.matrices.layout(), solution.info.to_vec(queue)?);
        ensure!((layout.rows, layout.columns) == (n, rhs), "X is {layout:?}");
        let x = read_batch(queue, &solution.matrices)?;
        check_each(specimens, |k, specimen| verdict::solution(specimen, &x[k], info[k], precision))
    })
}

#[precisions]
#[test]
fn owned_qr<T: Scalar>() {
    if lacks(Need::Kernels(T::PRECISION)) {
        return;
    }
    let row = |plan| Sweep::new(plan, &[]);
    let columnwise = row(blocked(4, 1)).step(Ungqr, blocked(4, 1));
    let columnwise = columnwise.step(Geqrf, Plan::Unblocked).step(Ungqr, Plan::Unblocked);
    let rows = [
        ((40, 13), row(lanes(8, 4, 4, 4))),
        ((9, 14), columnwise.clone()),
        ((20, 1), row(Plan::Unblocked)),
        ((50, 14), row(blocked(8, 4))),
        ((14, 14), columnwise.row_major().on_the_right()),
    ];
    let problem = Problem { rhs: 2, ..Problem::square(Geqrf, T::PRECISION, 0, 0) };
    run_all(&trials(problem, &rows), factor_and_use::<T>);
}

#[precisions]
#[test]
fn owned_least_squares<T: Scalar>() {
    if lacks(Need::Kernels(T::PRECISION)) {
        return;
    }
    let row = Sweep::new(Plan::Composed, &[]);
    let rows = [((40, 13), row.clone()), ((1, 1), row.clone()), ((13, 40), row.row_major_a())];
    let problem = Problem { rhs: 2, ..Problem::square(Gels, T::PRECISION, 0, 0) };
    run_all(&trials(problem, &rows), least_squares::<T>);
}
