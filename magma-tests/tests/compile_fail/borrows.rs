use magma_core::{cudarc::driver::CudaSlice, *};

fn one_batch_as_a_and_b(queue: &Queue, a: &mut Batch<f64>, pivots: &mut Pivots, info: &mut Info) -> Result<()> {
    gesv(queue, a.as_mut(), pivots, a.as_mut(), info)
}

fn inverse_over_its_factors(queue: &Queue, a: &mut Batch<f64>, pivots: &Pivots, info: &mut Info) -> Result<()> {
    getri(queue, a.as_ref(), pivots, a.as_mut(), info)
}

fn view_of_freed_memory(a: Batch<f64>) -> usize {
    let view = a.as_ref();
    drop(a);
    view.rows()
}

fn view_across_a_hand_over(other: &Queue, a: &mut Batch<f64>) -> usize {
    let view = a.as_ref();
    let _ = a.hand_over(other);
    view.rows()
}

fn slice_freed_while_lent(queue: &Queue, slice: CudaSlice<f64>) {
    let lent = Borrowed::<f64>::new(queue, &slice);
    drop(slice);
    drop(lent);
}

fn product_over_its_factor(queue: &Queue, a: &mut Batch<f64>) -> Result<()> {
    gemm(queue, Transpose::No, Transpose::No, 1.0, a.as_ref(), a.as_ref(), 0.0, a.as_mut())
}

fn one_mixed_batch_as_factors_and_b(queue: &Queue, a: &mut mixed::MixedBatch<f64>) -> Result<()> {
    mixed::potrs(queue, Uplo::Lower, a.as_ref(), a.as_mut())
}

fn main() {}
