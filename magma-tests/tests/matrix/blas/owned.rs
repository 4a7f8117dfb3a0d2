//! `Batch::multiply`, and a second factor that serves a whole batch.

use anyhow::Result;
use magma_core::{Batch, Order, Transpose, gemv};

use crate::harness::setting::queue;

#[test]
fn a_product_keeps_the_order_of_its_first_factor_and_broadcasts_either() -> Result<()> {
    let q = &queue();
    // [1 3; 2 4] and [0 1; 1 0].
    let two = Batch::from_slice(q, &[1.0, 2.0, 3.0, 4.0, 0.0, 1.0, 1.0, 0.0], 2, 2, 2)?;
    // [1 1; 0 2]
    let one = Batch::from_row_major(q, &[1.0, 1.0, 0.0, 2.0], 2, 2, 1)?;
    assert_eq!(two.multiply(q, one.as_ref())?.to_vec(q)?, [1.0, 2.0, 7.0, 10.0, 0.0, 1.0, 2.0, 1.0]);
    let product = one.multiply(q, two.as_ref())?;
    assert_eq!(product.layout().order, Order::RowMajor);
    assert_eq!(product.to_vec(q)?, [3.0, 7.0, 4.0, 8.0, 1.0, 1.0, 2.0, 0.0]);

    let (x, mut y) = (Batch::from_slice(q, &[1.0, 2.0], 2, 1, 1)?, Batch::zeros(q, 2, 1, 2)?);
    gemv(q, Transpose::No, 1.0, two.as_ref(), x.as_ref(), 0.0, y.as_mut())?;
    assert_eq!(y.to_vec(q)?, [7.0, 10.0, 2.0, 1.0]);
    Ok(())
}

#[test]
fn a_product_without_depth_is_zero() -> Result<()> {
    let q = &queue();
    let (a, b) = (Batch::<f64>::zeros(q, 2, 0, 3)?, Batch::zeros(q, 0, 4, 3)?);
    // The pool hands this memory out next.
    drop(Batch::from_slice(q, &[f64::NAN; 24], 2, 4, 3)?);
    assert_eq!(a.multiply(q, b.as_ref())?.to_vec(q)?, [0.0; 24]);
    Ok(())
}
