//! Views reach other people's memory, and parts of it, without a copy. Each test solves small systems exactly.

use anyhow::Result;
use magma_core::{
    Batch, BatchMut, Borrowed, BorrowedMut, Device, Info, Layout, Pivots, Queue, Transpose, c64,
    cudarc::driver::CudaContext, gesv, getrs,
};

use crate::harness::{
    setting::{Need, device, lacks, queue},
    verdict::assert_error,
};

const A: [f64; 4] = [1.0, 2.0, 3.0, 4.0];
const FACTORS: [f64; 4] = [2.0, 0.5, 4.0, 1.0];
const B: [f64; 2] = [5.0, 8.0];
const X: [f64; 2] = [2.0, 1.0];

fn solve<T: magma_core::Scalar>(queue: &Queue, a: BatchMut<'_, T>, b: BatchMut<'_, T>) -> Result<()> {
    let (n, count) = (a.as_ref().rows(), a.as_ref().count());
    Ok(gesv(queue, a, &mut Pivots::new(queue, n, n, count)?, b, &mut Info::new(queue, count)?)?)
}

#[test]
fn a_block_of_some_matrices_splits_into_a_and_b() -> Result<()> {
    // Three matrices of 3 × 3, with [A B] in the last two rows.
    let stored = |a: [f64; 4], b: [f64; 2]| [9.0, a[0], a[1], 9.0, a[2], a[3], 9.0, b[0], b[1]];
    let queue = queue();
    let mut all = Batch::from_slice(&queue, &stored(A, B).repeat(3), 3, 3, 3)?;
    let (a, b) = all.as_mut().matrices(1..2)?.block(1..3, 0..3)?.split_columns(2)?;
    solve(&queue, a, b)?;
    assert_eq!(all.to_vec(&queue)?, [stored(A, B), stored(FACTORS, X), stored(A, B)].concat());
    Ok(())
}

#[test]
fn the_transpose_of_row_major_data_is_column_major() -> Result<()> {
    let queue = queue();
    let (mut a, mut b) = (Batch::from_row_major(&queue, &A, 2, 2, 1)?, Batch::from_row_major(&queue, &B, 1, 2, 1)?);
    solve(&queue, a.as_mut().transpose(), b.as_mut().transpose())?;
    assert_eq!((a.to_vec(&queue)?, b.to_vec(&queue)?), (FACTORS.into(), X.into()));
    Ok(())
}

#[test]
fn a_stride_of_zero_repeats_the_factors() -> Result<()> {
    let queue = queue();
    let factors = Batch::from_slice(&queue, &FACTORS, 2, 2, 1)?;
    let repeated = factors.buffer().view(Layout { stride: 0, count: 3, ..factors.layout() })?;
    let mut b = Batch::from_slice(&queue, &B.repeat(3), 2, 1, 3)?;
    getrs(&queue, Transpose::No, repeated, &Pivots::from_slice(&queue, &[2; 6], 2, 2, 3)?, b.as_mut())?;
    assert_eq!(b.to_vec(&queue)?, X.repeat(3));
    Ok(())
}

#[test]
fn the_host_works_in_a_callers_slices() -> Result<()> {
    let (mut a, mut b) = (A, B);
    let view = |entries, columns| BatchMut::from_host(entries, Layout::column_major(2, columns, 1));
    solve(&Device::host().queue()?, view(&mut a[..], 2)?, view(&mut b[..], 1)?)?;
    assert_eq!((a, b), (FACTORS, X));
    Ok(())
}

/// cudarc's streams do not synchronise with the default stream, and nothing here waits before the last copy.
#[test]
fn a_callers_slices_are_solved_in_the_order_of_its_stream() -> Result<()> {
    if lacks(Need::Gpu) {
        return Ok(());
    }
    let context = CudaContext::new(queue().cuda_stream().unwrap().context().ordinal())?;
    let (square, column) = (Layout::column_major(2, 2, 500), Layout::column_major(2, 1, 500));
    for stream in [context.new_stream()?, context.default_stream()] {
        let queue = Queue::from_cuda_stream(stream.clone())?;
        assert_eq!(queue.device().name(), device().name());
        let (original, mut a) = (stream.clone_htod(&A.repeat(500))?, stream.alloc_zeros::<f64>(2000)?);
        let (mut b, mut again) = (stream.clone_htod(&B.repeat(500))?, stream.clone_htod(&B.repeat(500))?);
        let (mut pivots, mut info) = (Pivots::new(&queue, 2, 2, 500)?, Info::new(&queue, 500)?);
        stream.memcpy_dtod(&original, &mut a)?;
        {
            let (mut a, mut b) = (BorrowedMut::<f64>::new(&queue, &mut a)?, BorrowedMut::new(&queue, &mut b)?);
            gesv(&queue, a.view_mut(square)?, &mut pivots, b.view_mut(column)?, &mut info)?;
        }
        {
            let (a, mut again) = (Borrowed::<f64>::new(&queue, &a)?, BorrowedMut::new(&queue, &mut again)?);
            getrs(&queue, Transpose::No, a.view(square)?, &pivots, again.view_mut(column)?)?;
        }
        assert_eq!([stream.clone_dtoh(&b)?, stream.clone_dtoh(&again)?], [X.repeat(500), X.repeat(500)]);
        assert_error(Borrowed::<f64>::new(&queue, &a)?.view(Layout { count: 501, ..square }), &["2000 elements"]);
        assert_error(Borrowed::<f64>::new(&device().queue()?, &a), &["another stream", "`Queue::from_cuda_stream`"]);
        assert_error(Borrowed::<f64>::new(&Device::host().queue()?, &a), &["the host cannot borrow"]);
    }
    Ok(())
}

#[test]
fn a_slice_of_reals_holds_complex_numbers_that_are_only_8_byte_aligned() -> Result<()> {
    if lacks(Need::Gpu) {
        return Ok(());
    }
    let queue = queue();
    let stream = queue.cuda_stream().unwrap();
    // 2i x = 2 + 4i
    let mut reals = stream.clone_htod(&[9.0, 0.0, 2.0, 2.0, 4.0])?;
    {
        let mut shifted = reals.slice_mut(1..);
        let mut numbers = BorrowedMut::<c64>::new(&queue, &mut shifted)?;
        let (a, b) = numbers.view_mut(Layout::column_major(1, 2, 1))?.split_columns(1)?;
        solve(&queue, a, b)?;
    }
    assert_eq!(stream.clone_dtoh(&reals)?, [9.0, 0.0, 2.0, 2.0, -1.0]);
    Ok(())
}
