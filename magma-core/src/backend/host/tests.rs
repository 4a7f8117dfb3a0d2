//! The paths that only the host has: each size, order and scale that leads to different code.

use std::cmp::Ordering;

use itertools::iproduct;
use magma_kernels::Sweeps;
use magma_macros::precisions;
use num_traits::{Float, ToPrimitive};

use super::{Host, blas, cholesky, lu, matrix::Matrix, openblas::SingleThreaded, qr};
use crate::{
    Error, Layout, Order, Scalar,
    backend::{Backend, Part},
    c64,
    matrix::View,
    scalar::{narrow, widen},
};

const ORDERS: [Order; 2] = [Order::ColumnMajor, Order::RowMajor];

/// One padded matrix. Its memory is leaked, so that the `Matrix` may be used freely.
fn matrix<T: bytemuck::Pod>(rows: usize, columns: usize, order: Order, conjugate: bool) -> Matrix<T> {
    let layout = Layout { order, ld: rows.max(columns) + 3, ..Layout::column_major(rows, columns, 1) };
    let memory = bytemuck::zeroed_vec::<T>(layout.required_len()).leak();
    let view = View { conjugate, ..View::strided(memory.as_mut_ptr() as u64, size_of::<T>(), layout) };
    // SAFETY: the memory is initialised, large enough, never freed and used by one test.
    unsafe { Matrix::of(&view, 0) }
}

fn pivots(steps: usize) -> Matrix<i32> {
    matrix(steps, 1, Order::ColumnMajor, false)
}

/// Parts in (-1, 1) without a pattern.
fn noise(i: usize, j: usize) -> c64 {
    let part = |phase: f64| ((i * i * 31 + j * j * 17 + i * j * 7 + j) as f64 + phase).sin();
    c64::new(part(1.0), part(1e3 * (i + 2 * j) as f64))
}

#[track_caller]
fn assert_near<T: Scalar>(got: c64, wanted: c64, scale: f64) {
    let tolerance = 30.0 * scale * T::Real::epsilon().to_f64().unwrap();
    assert!((got - wanted).norm() <= tolerance, "{got} is not within {tolerance} of {wanted}");
}

#[precisions]
#[test]
fn factors_multiply_back<T: Scalar>() {
    let _single_threaded = SingleThreaded::enter();
    for (m, n) in [(1, 1), (1, 40), (40, 1), (7, 7), (33, 33), (150, 150), (900, 70), (70, 900)] {
        for order in ORDERS {
            let (a, original, pivots) = (matrix::<T>(m, n, order, false), matrix(m, n, order, false), pivots(m.min(n)));
            a.fill(|i, j| if j == 20 || j == 25 { T::zero() } else { narrow(noise(i, j)) });
            original.fill(|i, j| a.read(i, j));
            assert_eq!(lu::factor(a, pivots, 5), (m.min(n) > 20).then_some(25));
            blas::swap_rows(original, pivots, 5, false);
            for (i, j) in (0..m).flat_map(|i| (0..n).map(move |j| (i, j))) {
                let l = |k| if k == i { 1.0.into() } else { widen(a.get(i, k)) };
                let product = (0..=i.min(j)).map(|k| l(k) * widen(a.get(k, j))).sum();
                assert_near::<T>(product, widen(original.get(i, j)), m.min(n) as f64);
            }
        }
    }
}

#[precisions]
#[test]
fn solves_hold_in_every_order<T: Scalar>() {
    let _single_threaded = SingleThreaded::enter();
    for (n, rhs, identity) in [(3, 2, false), (40, 9, false), (20, 400, false), (140, 3, false), (131, 131, true)] {
        for case in 0..16 {
            let (transposed, conjugate) = (identity || case & 4 != 0, case & 8 != 0);
            let (a, pivots) = (matrix::<T>(n, n, ORDERS[case & 1], false), pivots(n));
            let entry = |i, j| narrow::<T>(noise(i, j));
            a.fill(entry);
            assert_eq!(lu::factor(a, pivots, 0), None);
            let factors = matrix::<T>(n, n, ORDERS[case & 1], conjugate);
            factors.fill(|i, j| a.read(i, j));

            let x = matrix::<T>(n, rhs, ORDERS[case >> 1 & 1], false);
            x.fill(entry);
            let (triangles, sweeps) =
                if transposed { (factors.transpose(), Sweeps::LU_TRANSPOSED) } else { (factors, Sweeps::LU) };
            lu::substitute(triangles, Some(pivots), x, Sweeps { identity, ..sweeps });

            factors.fill(entry);
            for (i, j) in (0..n).flat_map(|i| (0..rhs).step_by(1 + rhs / 10).map(move |j| (i, j))) {
                let product = (0..n).map(|k| widen(triangles.get(i, k)) * widen(x.get(k, j))).sum();
                let wanted = if identity { <f64 as From<bool>>::from(i == j).into() } else { widen(entry(i, j)) };
                assert_near::<T>(product, wanted, 4.0 * (0..n).map(|k| widen(x.get(k, j)).norm()).sum::<f64>());
            }
        }
    }
}

#[precisions]
#[test]
fn subnormal_and_huge_pivots_divide<T: Scalar>() {
    let smallest = T::Real::min_positive_value().to_f64().unwrap();
    for scale in [smallest / 1024.0, 2.0 / smallest] {
        for (n, order) in [2, 40, 300].into_iter().flat_map(|n| ORDERS.map(|order| (n, order))) {
            // Bidiagonal, with multipliers of 1/2. The first column is also the right-hand side.
            let entry = |i, j| {
                narrow(
                    c64::new(scale, scale)
                        * if i == j {
                            1.0
                        } else if i == j + 1 {
                            0.5
                        } else {
                            0.0
                        },
                )
            };
            let (a, x, pivots) = (matrix::<T>(n, n, order, false), matrix(n, 9, order, false), pivots(n));
            a.fill(entry);
            x.fill(|i, _| entry(i, 0));
            assert_eq!(lu::factor(a, pivots, 0), None);
            assert_near::<T>(widen(a.get(n - 1, n - 2)), 0.5.into(), 1.0);
            lu::substitute(a, Some(pivots), x, Sweeps::LU);
            (0..n).for_each(|i| assert_near::<T>(widen(x.get(i, 8)), if i == 0 { 1.0 } else { 0.0 }.into(), 1.0));

            let (sign, logarithm) = lu::determinant(a, Some(pivots));
            let unit = widen(narrow::<T>(c64::new(1.0, 1.0)));
            assert_near::<T>(widen(sign), (unit / unit.norm()).powu(n as u32), n as f64);
            let wanted = n as f64 * (scale.ln() + unit.norm().ln());
            assert_near::<T>(logarithm.to_f64().unwrap().into(), wanted.into(), wanted.abs());
        }
    }
}

#[precisions]
#[test]
fn nan_reaches_the_solution<T: Scalar>() {
    for n in [3, 40, 300] {
        let (a, x, pivots) = (matrix::<T>(n, n, ORDERS[0], false), matrix(n, 9, ORDERS[0], false), pivots(n));
        a.fill(|i, j| narrow(if (i, j) == (2, 1) { f64::NAN.into() } else { noise(i, j) }));
        x.fill(|_, _| T::one());
        assert_eq!(lu::factor(a, pivots, 0), None);
        lu::substitute(a, Some(pivots), x, Sweeps::LU);
        assert!((0..n).all(|j| (j + 1..=n).contains(&(pivots.read(j, 0) as usize)) && x.get(j, 0).is_nan()));
    }
}

#[precisions]
#[test]
fn cholesky_factors_multiply_back_and_find_nan<T: Scalar>() {
    let _single_threaded = SingleThreaded::enter();
    for (n, order) in iproduct!([7, 33, 260, 800], ORDERS) {
        let a = matrix::<T>(n, n, order, false);
        let entry = |i: usize, j: usize| match i.cmp(&j) {
            Ordering::Greater => narrow(noise(i, j)),
            Ordering::Equal => narrow(c64::new(2.0 * n as f64, f64::NAN)),
            Ordering::Less => narrow::<T>(c64::new(-7.0, 7.0)),
        };
        a.fill(entry);
        assert_eq!(cholesky::factor(a), None);
        for (i, j) in iproduct!(0..n, 0..n).step_by(1 + n / 100 * 3).filter(|(i, j)| i >= j) {
            let product = (0..=j).map(|k| widen(a.get(i, k)) * widen(a.get(j, k)).conj()).sum();
            let wanted = if i == j { widen(entry(i, j)).re.into() } else { widen(entry(i, j)) };
            assert_near::<T>(product, wanted, n as f64);
            assert!(i == j || a.get(j, i) == entry(j, i));
        }

        a.fill(entry);
        a.write(n - 2, 1, narrow(f64::NAN.into()));
        assert_eq!(cholesky::factor(a), Some(n - 2));
    }
}

#[precisions]
#[test]
fn reflectors_multiply_back_at_every_scale<T: Scalar>() {
    let _single_threaded = SingleThreaded::enter();
    let smallest = T::Real::min_positive_value().to_f64().unwrap();
    let shapes = [(1, 1), (5, 3), (20, 30), (33, 33), (150, 77), (40, 300)];
    for ((m, n), order, scale) in iproduct!(shapes, ORDERS, [1.0, 1024.0 * smallest, 1.0 / (64.0 * smallest)]) {
        let k = m.min(n);
        let (a, tau) = (matrix::<T>(m, n, order, false), matrix(k, 1, ORDERS[0], false));
        let entry = |i, j| narrow::<T>(noise(i, j) * scale);
        a.fill(entry);
        qr::factor(a, tau);
        let r = |i, j| if i <= j { a.get(i, j) } else { T::zero() };
        let check = |got: T, wanted: T| assert_near::<T>(widen(got) / scale, widen(wanted) / scale, m as f64);
        let v = a.split_columns(k).0;

        for (c_order, conjugate) in iproduct!(ORDERS, [false, true]) {
            let (c, v) = (matrix::<T>(m, n, c_order, false), if conjugate { v.conjugated() } else { v });
            let form = |x: T| if conjugate { x.conj() } else { x };
            c.fill(|i, j| form(entry(i, j)));
            qr::reflect(v, tau, c, true);
            iproduct!(0..m, 0..n).for_each(|(i, j)| check(c.get(i, j), form(r(i, j))));
            qr::reflect(v, tau, c, false);
            iproduct!(0..m, 0..n).for_each(|(i, j)| check(c.get(i, j), form(entry(i, j))));
        }

        let q = matrix::<T>(m, k, order, false);
        q.fill(|i, j| v.get(i, j));
        qr::form(q, tau);
        for (i, j) in iproduct!(0..m, 0..n) {
            check((0..k).fold(T::zero(), |sum, l| sum + q.get(i, l) * r(l, j)), entry(i, j));
        }
    }
}

#[test]
fn the_diagonal_of_a_deep_herk_keeps_its_accuracy() {
    let (a, c) = (matrix::<f32>(1, 100_000, Order::RowMajor, false), matrix(1, 1, Order::ColumnMajor, false));
    a.fill(|_, j| narrow(noise(0, j)));
    blas::multiply_part(1.0, a, a.transpose(), 0.0, c, Part::Lower);
    let exact: f64 = (0..a.columns()).map(|j| f64::from(a.read(0, j)).powi(2)).sum();
    assert_near::<f32>(widen(c.read(0, 0)), exact.into(), exact / 4.0);
}

#[test]
fn wild_pivots_stay_within_the_matrix() {
    let wild = pivots(4);
    wild.fill(|j, _| [i32::MAX, i32::MIN, 0, 11][j]);
    assert_eq!([0, 1, 2, 3].map(|j| blas::pivot_row(wild, j, 10, 6)), [5, 1, 2, 3]);
}

#[test]
fn a_failed_allocation_is_an_error() {
    for bytes in [1 << 60, isize::MAX as usize] {
        assert!(matches!(std::hint::black_box(&Host as &dyn Backend).allocate(bytes), Err(Error::OutOfMemory { .. })));
    }
}
