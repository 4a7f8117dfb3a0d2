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

fn main() {}
