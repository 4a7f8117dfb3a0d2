//! Random shapes, strides, offsets, flags and blockings, from a fixed seed. A failure shrinks to a small trial.

use magma_core::{
    Order, Precision, Scalar, Transpose,
    plan::{Plan, Routine},
};
use magma_macros::precisions;
use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed, TestRunner},
};

use crate::harness::{
    call,
    flags::{DIAGONALS, Flags, SIDES, TRANSPOSES, UPLOS},
    plans::{chunked, product, tiled},
    setting::{Depth, Need, depth, lacks, queue},
    storage::{Placement, Storage},
    sweep::Sweep,
    trial::{Trial, problem},
};

/// Only plans whose kernels take their size at run time, so that the number of cases does not add compiles.
fn sweep(routine: Routine) -> impl Strategy<Value = Sweep> {
    use Routine::*;
    let streams_from = select(vec![0, 10, Plan::NEVER_STREAMED]);
    (1..20_usize, 0..20_usize, streams_from, any::<[bool; 2]>()).prop_map(
        move |(leaf, more, streams_from, composite)| {
            let blocked = |leaf| Plan::Blocked { block: leaf + more, leaf, streams_from };
            let factor = |kernel| if composite[0] { blocked(leaf) } else { kernel };
            let solve = if composite[1] { Plan::Recursive { leaf, streams_from } } else { tiled(16, 1) };
            let (lu, cholesky, qr) = (factor(tiled(16, 1)), factor(chunked(16, 16, 2, true)), blocked(leaf.min(16)));
            let (row, cublas) = (|plan| Sweep::new(plan, &[]), Plan::Cublas { streamed: composite[1] });
            let composed = row(Plan::Composed);
            match routine {
                Getrf => row(lu).step(Getrs, solve),
                Getrs | Getri | Potrs => row(solve),
                Gesv => composed.step(Getrf, lu).step(Getrs, solve),
                Inverse => composed.step(Getrf, lu).step(Getri, solve),
                Potrf => row(cholesky).step(Getrs, solve),
                Posv => composed.step(Potrf, cholesky).step(Potrs, solve),
                Potri => composed.step(Getri, solve),
                Trsm => composed.step(Getrs, solve),
                Geqrf | Ungqr => row(qr),
                Unmqr => row(chunked(16, 16, 2, true)),
                Gels => composed.step(Geqrf, qr).step(Getrs, solve),
                Gemm => row(if composite[0] { cublas } else { product(16, 32, 2, 1, true) }),
                Gemv => row(if composite[0] { cublas } else { Plan::Dots }),
                Herk => composed.step(Gemm, product(16, 32, 2, 1, true)),
                Laswp | Lacpy | Laset | Geadd => composed,
            }
        },
    )
}

/// Orders and misalignment select kernels, so they vary on the host alone. The routines' tables vary them on a GPU.
fn storage() -> impl Strategy<Value = Storage> {
    let varies = Need::Host.is_met();
    (select(Placement::ALL.to_vec()), 0..4_usize, any::<[bool; 2]>()).prop_map(move |(placement, slack, flags)| {
        let order = if varies && flags[0] { Order::RowMajor } else { Order::ColumnMajor };
        Storage { order, placement, misaligned: varies && flags[1], slack }
    })
}

/// Most flags select kernels too, so on a GPU only the transpose of `getrs` varies.
fn flags(routine: Routine) -> impl Strategy<Value = Flags> {
    let (transpose, switches) = (|| select(&TRANSPOSES), any::<[bool; 3]>());
    (transpose(), transpose(), select(&UPLOS), select(&SIDES), select(&DIAGONALS), switches, 0..9_usize).prop_map(
        move |(transpose, transpose_right, uplo, side, diagonal, [triangle, symmetric, reverse], spare)| {
            let plain = Flags::PLAIN;
            let flags =
                Flags { transpose, transpose_right, uplo, side, diagonal, triangle, symmetric, reverse, ..plain };
            match routine {
                Routine::Getrs => Flags { transpose, ..plain },
                _ if Need::Gpu.is_met() => plain,
                Routine::Getrf | Routine::Gesv | Routine::Getri | Routine::Inverse => plain,
                Routine::Ungqr => Flags { spare, ..plain },
                Routine::Herk if transpose != Transpose::No => {
                    Flags { symmetric: transpose == Transpose::Yes, ..flags }
                }
                _ => flags,
            }
        },
    )
}

fn trial(routine: Routine, precision: Precision) -> impl Strategy<Value = Trial> {
    let (sizes, storages) = ([1..80_usize, 1..80_usize, 1..40_usize], [storage(), storage(), storage()]);
    (sweep(routine), sizes, 1..7_usize, storages, flags(routine), any::<bool>()).prop_map(
        move |(sweep, [m, n, rhs], batch, [a, right, x], flags, broadcast)| {
            // Panels of more than 32 rows share one kernel.
            let is_panelled = Need::Gpu.is_met() && matches!(routine, Routine::Geqrf | Routine::Ungqr | Routine::Gels);
            let sizes = [if is_panelled { m + n + 32 } else { m }, n, rhs];
            let broadcast = broadcast && call::broadcasts(routine);
            Trial { a, right, x, flags, broadcast, ..sweep.trial(problem(routine, precision, sizes, batch)) }
        },
    )
}

#[precisions]
#[test]
fn random_trials<T: Scalar>() {
    if lacks(Need::Kernels(T::PRECISION)) {
        return;
    }
    let cases = if depth() == Depth::Full || Need::Host.is_met() { 800 } else { 100 };
    let config = Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let (queue, trials) =
        (queue(), select(Routine::ALL.to_vec()).prop_flat_map(|routine| trial(routine, T::PRECISION)));
    let outcome = TestRunner::new(Config { max_shrink_iters: 100, ..config }).run(&trials, |trial| {
        let outcome = trial.planned(&queue).and_then(|queue| call::and_check::<T>(&queue, &trial));
        outcome.map_err(|error| TestCaseError::fail(format!("{}: {error:#}", trial.name())))
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}
