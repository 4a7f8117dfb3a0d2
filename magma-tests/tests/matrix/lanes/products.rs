//! Products with a distributed triangle.

use anyhow::{Context, Result, ensure};
use itertools::{Itertools, iproduct};
use magma_core::{
    Batch, Order, Precision, Queue, Scalar, Transpose, Uplo, c64,
    distributed::{self, Blocks, Distributed, Distribution},
    plan::Routine,
};
use magma_macros::precisions;
use magma_tests::{
    dense::{Dense, is_within, narrow, widen},
    generate::{Generator, Kind},
    residual,
};

use super::{BLOCK, call::Guarded, lanes, machines, planned, trial};
use crate::harness::{
    setting::{Depth, Need, depth, lacks},
    simulator::simulator,
    verdict::below_threshold,
};

const N: usize = 37;

#[derive(Clone, Copy, Debug)]
struct Form {
    uplo: Uplo,
    blocks: Blocks,
    offset: usize,
    /// What makes one triangle from the other.
    mirror: Transpose,
}

impl Form {
    fn scatter<T: Scalar>(self, queue: &Queue, a: &Dense) -> Result<(Guarded<T>, Distributed<'static, T>)> {
        let far = Guarded::new(&[a], (N, N), Order::ColumnMajor, Some(self.uplo));
        let near =
            Distributed::scatter(queue, Distribution { blocks: self.blocks, block: BLOCK }, &far.elements, far.layout)?;
        Ok((far, near))
    }

    /// The square from the offset on, with both triangles.
    fn square(self, a: &Dense) -> Dense {
        let (mirrored, first) = (a.transposed(self.mirror), self.offset);
        Dense::from_fn(N - first, N - first, |i, j| match (first + i, first + j) {
            (i, j) if i == j && self.mirror == Transpose::Conjugate => a[(i, j)].re.into(),
            (i, j) if is_within(Some(self.uplo), i, j) => a[(i, j)],
            place => mirrored[place],
        })
    }
}

fn each_form<T: Scalar>(check: impl Fn(&Queue, Form, &mut Generator) -> Result<()>) -> Result<()> {
    if lacks(Need::Kernels(T::PRECISION)) {
        return Ok(());
    }
    let mirrors = [Transpose::Conjugate, Transpose::Yes];
    let all = iproduct!(mirrors, [11, 0, N], [Uplo::Lower, Uplo::Upper], [Blocks::Columns, Blocks::Rows]);
    let forms = all.take(if depth() == Depth::Full || Need::Host.is_met() { usize::MAX } else { 2 });
    for (machine, (mirror, offset, uplo, blocks)) in iproduct!(machines(), forms) {
        let queue = planned(&trial(Routine::Getrf, T::PRECISION, [N; 3], |row| row), &lanes(machine)?)?;
        let form = Form { uplo, blocks, offset, mirror };
        check(&queue, form, &mut Generator::new(T::PRECISION, 1))
            .with_context(|| format!("{form:?} on {machine:?}"))?;
    }
    Ok(())
}

fn on_each_lane<T: Scalar>(queue: &Queue, matrix: impl Fn(usize) -> Dense) -> Result<Vec<Batch<T>>> {
    let copy = |(number, lane)| {
        let matrix = matrix(number);
        Batch::from_slice(lane, &matrix.to_vec(), matrix.rows(), matrix.columns(), 1)
    };
    Ok(queue.lanes().enumerate().map(copy).try_collect()?)
}

fn multiply<T: Scalar>(queue: &Queue, form: Form, generator: &mut Generator) -> Result<()> {
    let (n, [alpha, beta]) = (N - form.offset, [c64::new(0.75, 0.5), c64::new(-0.5, 0.25)].map(narrow::<T>));
    let [a, b, c] = [(N, N), (n, 5), (n, 5)].map(|(rows, columns)| generator.matrix(Kind::Random, rows, columns));
    let ((mut far, near), copies) = (form.scatter::<T>(queue, &a)?, on_each_lane::<T>(queue, |_| b.clone())?);
    let mut results = on_each_lane::<T>(queue, |lane| if lane == 0 { c.clone() } else { c.map(|_| f64::NAN.into()) })?;
    let routine = if form.mirror == Transpose::Conjugate { distributed::hemm } else { distributed::symm };
    let (given, mut found) =
        (copies.iter().map(Batch::as_ref).collect_vec(), results.iter_mut().map(Batch::as_mut).collect_vec());
    routine(queue, form.uplo, alpha, &near, form.offset, &given, beta, &mut found)?;

    let results: Vec<_> = results.iter().zip(queue.lanes()).map(|(result, lane)| result.to_vec(lane)).try_collect()?;
    ensure!(results.iter().all_equal(), "the lanes have different results");
    near.gather(queue, &mut far.elements, far.layout)?;
    ensure!(form.square(&far.read()?[0]).entries() == form.square(&a).entries(), "A has changed");
    let found = Dense::from_slice(&results[0], n, 5);
    below_threshold("C", residual::product(widen(alpha), &form.square(&a), &b, widen(beta), &c, &found, T::PRECISION))
}

#[precisions]
#[test]
fn distributed_hemm<T: Scalar>() -> Result<()> {
    each_form::<T>(multiply::<T>)
}

#[precisions]
#[test]
fn distributed_herk<T: Scalar>() -> Result<()> {
    each_form::<T>(|queue, form @ Form { uplo, offset, mirror, .. }, generator| {
        let (n, [alpha, beta]) = (N - offset, [0.75, -0.5].map(|x| narrow::<T>(x.into())));
        let [c, a] = [(N, N), (n, 6)].map(|(rows, columns)| generator.matrix(Kind::Random, rows, columns));
        let transpose = if offset == 0 { mirror } else { Transpose::No };
        let (copies, (mut far, mut near)) =
            (on_each_lane::<T>(queue, |_| a.transposed(transpose))?, form.scatter::<T>(queue, &c)?);
        let given = copies.iter().map(Batch::as_ref).collect_vec();
        match mirror {
            Transpose::Conjugate => {
                distributed::herk(queue, uplo, transpose, alpha.re(), &given, beta.re(), &mut near, offset)
            }
            _ => distributed::syrk(queue, uplo, transpose, alpha, &given, beta, &mut near, offset),
        }?;
        near.gather(queue, &mut far.elements, far.layout)?;
        let found = &far.read()?[0];
        let is_kept = |(i, j)| !is_within(Some(uplo), i, j) || i.min(j) >= offset || found[(i, j)] == c[(i, j)];
        ensure!(iproduct!(0..N, 0..N).all(is_kept), "an entry before the offset has changed");
        let [c, found] = [&c, found].map(|matrix| form.square(matrix));
        let ratio = residual::product(widen(alpha), &a, &a.transposed(mirror), widen(beta), &c, &found, T::PRECISION);
        below_threshold("C", ratio)
    })
}

#[test]
fn shares_cross_between_groups_of_peers_once_each_way() -> Result<()> {
    if lacks(Need::Simulator) {
        return Ok(());
    }
    let queue = planned(&trial(Routine::Getrf, Precision::D, [N; 3], |row| row), &lanes(&[0, 4, 1, 5, 6])?)?;
    let form = Form { uplo: Uplo::Lower, blocks: Blocks::Columns, offset: 0, mirror: Transpose::Conjugate };
    simulator().unwrap().reset();
    multiply::<f64>(&queue, form, &mut Generator::new(Precision::D, 1))?;
    let slow = simulator().unwrap().launches().into_iter().filter(|launch| launch.ends_with("through the host"));
    assert_eq!(slow.collect_vec(), ["copy from 4 to 0 through the host", "copy from 0 to 4 through the host"]);
    Ok(())
}
