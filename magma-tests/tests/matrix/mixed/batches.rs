//! Batches that own their memory, and wrong arguments.

use anyhow::Result;
use magma_core::{
    Diagonal, Error, Info, Order, Side,
    Transpose::No,
    Uplo::Lower,
    mixed::{self, MixedBatch, MixedPivots, RawMatrix},
};

use crate::harness::{
    setting::{Need, lacks, queue},
    verdict::assert_error,
};

#[test]
fn matrices_follow_one_another_in_either_order() -> Result<()> {
    let (q, shapes) = (&queue(), [(2, 2), (0, 3), (1, 1), (2, 1)]);
    let entries = [1.0, 2.0, 3.0, 4.0, 0.0, 1.0, 4.0];
    let batches = [
        (MixedBatch::from_slice(q, &entries, &shapes)?, [2.0, 0.5, 4.0, 1.0]),
        (MixedBatch::from_row_major(q, &[1.0, 3.0, 2.0, 4.0, 0.0, 1.0, 4.0], &shapes)?, [2.0, 4.0, 0.5, 1.0]),
    ];
    for (mut a, first) in batches {
        let (mut pivots, mut info) = (MixedPivots::new(q, &shapes)?, Info::new(q, 4)?);
        mixed::getrf(q, a.as_mut(), &mut pivots, &mut info)?;
        assert_eq!(a.to_vec(q)?, [&first[..], &[0.0, 4.0, 0.25]].concat());
        assert_eq!(pivots.to_vec(q)?, [2, 2, 1, 2]);
        assert!(matches!(info.check(q), Err(Error::Singular { matrix: 2, column: 0 })));
    }
    Ok(())
}

#[test]
fn a_batch_may_have_no_matrices() -> Result<()> {
    let q = &queue();
    let (mut a, mut b) = (MixedBatch::<f64>::zeros(q, &[])?, MixedBatch::zeros(q, &[])?);
    let (pivots, info) = (&mut MixedPivots::new(q, &[])?, &mut Info::new(q, 0)?);
    mixed::getrf(q, a.as_mut(), pivots, info)?;
    mixed::getrs(q, No, a.as_ref(), pivots, b.as_mut())?;
    mixed::potrf(q, Lower, a.as_mut(), info)?;
    mixed::potrs(q, Lower, a.as_ref(), b.as_mut())?;
    mixed::gemm(q, No, No, 1.0, a.as_ref(), a.as_ref(), 0.0, b.as_mut())?;
    Ok(mixed::trsm(q, Side::Left, Lower, No, Diagonal::Unit, 1.0, a.as_ref(), b.as_mut())?)
}

#[test]
fn a_shape_that_disagrees_is_named_with_its_matrix() -> Result<()> {
    let q = &queue();
    let batch =
        |second: (usize, usize)| MixedBatch::from_slice(q, &vec![7.0; 4 + second.0 * second.1], &[(2, 2), second]);
    let (mut a, mut wide, mut tall) = (batch((3, 3))?, batch((3, 4))?, batch((4, 3))?);
    let (pivots, info) = (&mut MixedPivots::new(q, &[(2, 2), (3, 3)])?, &mut Info::new(q, 2)?);
    let other_pivots = &mut MixedPivots::new(q, &[(2, 2), (2, 2)])?;

    let wrong_pivots = ["in matrix 1", "`pivots` has 2", "needs 3"];
    assert_error(mixed::getrf(q, a.as_mut(), other_pivots, info), &wrong_pivots);
    assert_error(mixed::getrs(q, No, a.as_ref(), other_pivots, wide.as_mut()), &wrong_pivots);
    assert_error(mixed::getrf(q, a.as_mut(), &mut MixedPivots::new(q, &[])?, info), &["`pivots` is for 0", "has 2"]);
    assert_error(mixed::potrf(q, Lower, a.as_mut(), &mut Info::new(q, 7)?), &["`info` is for 7", "has 2"]);

    let not_square = ["in matrix 1", "3 × 4", "must be square"];
    assert_error(mixed::getrs(q, No, wide.as_ref(), pivots, a.as_mut()), &not_square);
    assert_error(mixed::potrf(q, Lower, wide.as_mut(), info), &not_square);
    assert_error(mixed::potrs(q, Lower, wide.as_ref(), a.as_mut()), &not_square);
    assert_error(mixed::trsm(q, Side::Left, Lower, No, Diagonal::Unit, 1.0, wide.as_ref(), a.as_mut()), &not_square);

    let too_tall = ["in matrix 1", "`b` has 4 rows"];
    assert_error(mixed::getrs(q, No, a.as_ref(), pivots, tall.as_mut()), &too_tall);
    assert_error(mixed::potrs(q, Lower, a.as_ref(), tall.as_mut()), &too_tall);
    let result = mixed::trsm(q, Side::Right, Lower, No, Diagonal::Unit, 1.0, a.as_ref(), wide.as_mut());
    assert_error(result, &["in matrix 1", "`b` has 4 columns"]);
    let result = mixed::gemm(q, No, No, 1.0, a.as_ref(), tall.as_ref(), 0.0, wide.as_mut());
    assert_error(result, &["in matrix 1", "op(`b`) has 4 rows"]);
    let result = mixed::gemm(q, No, No, 1.0, a.as_ref(), a.as_ref(), 0.0, wide.as_mut());
    assert_error(result, &["in matrix 1", "`c` is 3 × 4", "3 × 3"]);
    for batch in [a, wide, tall] {
        assert!(batch.to_vec(q)?.iter().all(|&entry| entry == 7.0));
    }
    Ok(())
}

#[test]
fn shapes_that_do_not_suit_their_memory() -> Result<()> {
    let q = &queue();
    assert_error(MixedBatch::from_slice(q, &[0.0; 5], &[(2, 2), (1, 2)]), &["`entries` has length 5", "need 6"]);
    assert_error(MixedBatch::from_slice(q, &[0.0; 5], &[(usize::MAX, 2)]), &["`entries` has length 5"]);
    let owner = MixedBatch::<f64>::zeros(q, &[(3, 2)])?;
    let sound = owner.matrices()[0];
    // SAFETY: no batch comes of it.
    let with = |flawed| unsafe { MixedBatch::<f64>::from_raw(q, &[sound, flawed], Order::ColumnMajor) };
    assert_error(with(RawMatrix { ld: 2, ..sound }), &["matrix 1", "`ld` is 2"]);
    assert_error(with(RawMatrix { address: sound.address + 4, ..sound }), &["matrix 1", "aligned to 8"]);
    Ok(())
}

#[test]
fn another_queue_takes_a_batch_only_after_a_hand_over() -> Result<()> {
    if lacks(Need::Gpu) {
        return Ok(());
    }
    let (first, second) = (&queue(), &queue());
    let (mut a, mut pivots) =
        (MixedBatch::from_slice(first, &[2.0, 1.0], &[(2, 1)])?, MixedPivots::new(first, &[(2, 1)])?);
    let info = &mut Info::new(second, 1)?;
    assert_error(mixed::getrf(second, a.as_mut(), &mut pivots, info), &["`a`", "another queue"]);
    a.hand_over(second)?;
    assert_error(mixed::getrf(second, a.as_mut(), &mut pivots, info), &["`pivots`", "another queue"]);
    pivots.hand_over(second)?;
    mixed::getrf(second, a.as_mut(), &mut pivots, info)?;
    assert_eq!(a.to_vec(second)?, [2.0, 0.5]);
    Ok(())
}
