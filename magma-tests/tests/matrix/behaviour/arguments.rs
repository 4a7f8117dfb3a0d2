//! A wrong argument is an error that names it and the rule, and nothing is written.

use anyhow::Result;
use magma_core::{Transpose::No, Uplo::Lower, *};

use crate::harness::{
    setting::{Need, lacks, queue},
    verdict::assert_error,
};

fn counting(len: usize) -> Vec<f64> {
    (1..=len).map(|value| value as f64).collect()
}

fn batch(queue: &Queue, rows: usize, columns: usize, count: usize) -> Batch<f64> {
    Batch::from_slice(queue, &counting(rows * columns * count), rows, columns, count).unwrap()
}

fn assert_intact(queue: &Queue, batches: &[&Batch<f64>]) {
    for entries in batches.iter().map(|batch| batch.to_vec(queue).unwrap()) {
        assert_eq!(entries, counting(entries.len()));
    }
}

#[test]
fn shapes_that_disagree_in_lu() -> Result<()> {
    let q = &queue();
    let (mut a, mut x, mut wide) = (batch(q, 3, 3, 2), batch(q, 3, 3, 2), batch(q, 3, 4, 2));
    let (mut tall, mut many) = (batch(q, 4, 4, 2), batch(q, 3, 3, 5));
    let (pivots, info) = (&mut Pivots::new(q, 3, 3, 2)?, &mut Info::new(q, 2)?);
    let (other_pivots, other_info) = (&mut Pivots::new(q, 4, 3, 2)?, &mut Info::new(q, 7)?);
    let other_determinants = &mut Determinants::new(q, 7)?;

    let wrong_pivots = ["`pivots`", "4 rows", "3 × 3"];
    assert_error(getrf(q, a.as_mut(), other_pivots, info), &wrong_pivots);
    assert_error(getrs(q, No, a.as_ref(), other_pivots, x.as_mut()), &wrong_pivots);
    assert_error(gesv(q, a.as_mut(), other_pivots, x.as_mut(), info), &wrong_pivots);
    assert_error(getri(q, a.as_ref(), other_pivots, x.as_mut(), info), &wrong_pivots);
    assert_error(logdet(q, a.as_ref(), other_pivots, &mut Determinants::new(q, 2)?), &wrong_pivots);

    let wrong_info = ["`info` is for 7", "has 2"];
    assert_error(getrf(q, a.as_mut(), pivots, other_info), &wrong_info);
    assert_error(gesv(q, a.as_mut(), pivots, x.as_mut(), other_info), &wrong_info);
    assert_error(getri(q, a.as_ref(), pivots, x.as_mut(), other_info), &wrong_info);
    assert_error(invert(q, a.as_mut(), x.as_mut(), None, other_info), &wrong_info);

    let wrong_determinants = ["`determinants` is for 7", "has 2"];
    assert_error(logdet(q, a.as_ref(), pivots, other_determinants), &wrong_determinants);
    assert_error(invert(q, a.as_mut(), x.as_mut(), Some(other_determinants), info), &wrong_determinants);

    let not_square = ["3 × 4", "must be square"];
    assert_error(getrs(q, No, wide.as_ref(), pivots, x.as_mut()), &not_square);
    assert_error(gesv(q, wide.as_mut(), pivots, x.as_mut(), info), &not_square);
    assert_error(getri(q, wide.as_ref(), pivots, x.as_mut(), info), &not_square);
    assert_error(getri(q, a.as_ref(), pivots, wide.as_mut(), info), &not_square);
    assert_error(invert(q, wide.as_mut(), x.as_mut(), None, info), &not_square);
    assert_error(logdet(q, wide.as_ref(), pivots, &mut Determinants::new(q, 2)?), &not_square);
    assert_error(wide.inverse(q), &not_square);

    for (other, fault) in [(&mut tall, "`b` has 4 rows"), (&mut many, "`b` has 5 matrices")] {
        assert_error(getrs(q, Transpose::Yes, a.as_ref(), pivots, other.as_mut()), &[fault, "as many as A"]);
        assert_error(gesv(q, a.as_mut(), pivots, other.as_mut(), info), &[fault, "as many as A"]);
        assert_error(getri(q, a.as_ref(), pivots, other.as_mut(), info), &["`inverse`", "must have 2 of order 3"]);
        assert_error(invert(q, a.as_mut(), other.as_mut(), None, info), &["`inverse`", "must have 2 of order 3"]);
    }
    assert_intact(q, &[&a, &x, &wide, &tall, &many]);
    assert_eq!(pivots.to_vec(q)?, [0; 6]);
    Ok(())
}

#[test]
fn shapes_that_disagree_in_cholesky() -> Result<()> {
    let q = &queue();
    let (mut a, mut x, mut wide) = (batch(q, 3, 3, 2), batch(q, 3, 3, 2), batch(q, 3, 4, 2));
    let (mut tall, mut many) = (batch(q, 4, 4, 2), batch(q, 3, 3, 5));
    let (info, other_info) = (&mut Info::new(q, 2)?, &mut Info::new(q, 7)?);

    let wrong_info = ["`info` is for 7", "has 2"];
    assert_error(potrf(q, Lower, a.as_mut(), other_info), &wrong_info);
    assert_error(posv(q, Lower, a.as_mut(), x.as_mut(), other_info), &wrong_info);
    assert_error(potri(q, Lower, a.as_mut(), other_info), &wrong_info);
    assert_error(cholesky_logdet(q, a.as_ref(), &mut Buffer::zeros(q, 7)?), &["`logarithms` is for 7", "has 2"]);

    let not_square = ["3 × 4", "must be square"];
    assert_error(potrf(q, Lower, wide.as_mut(), info), &not_square);
    assert_error(potrs(q, Lower, wide.as_ref(), x.as_mut()), &not_square);
    assert_error(posv(q, Lower, wide.as_mut(), x.as_mut(), info), &not_square);
    assert_error(potri(q, Lower, wide.as_mut(), info), &not_square);
    assert_error(cholesky_logdet(q, wide.as_ref(), &mut Buffer::zeros(q, 2)?), &not_square);
    assert_error(wide.cholesky(q, Lower), &not_square);

    for (other, fault) in [(&mut tall, "`b` has 4 rows"), (&mut many, "`b` has 5 matrices")] {
        assert_error(potrs(q, Lower, a.as_ref(), other.as_mut()), &[fault, "as many as A"]);
        assert_error(posv(q, Lower, a.as_mut(), other.as_mut(), info), &[fault, "as many as A"]);
    }
    assert_intact(q, &[&a, &x, &wide, &tall, &many]);
    Ok(())
}

#[test]
fn shapes_that_disagree_in_qr() -> Result<()> {
    let q = &queue();
    let (mut a, mut b, mut wide) = (batch(q, 4, 3, 2), batch(q, 4, 1, 2), batch(q, 3, 4, 2));
    let (mut many, tau, info) = (batch(q, 4, 1, 5), &mut Tau::new(q, 3, 2)?, &mut Info::new(q, 2)?);

    assert_error(Tau::from_slice(q, &[0.0; 5], 3, 2), &["`values` has length 5", "need 6"]);
    assert_error(geqrf(q, a.as_mut(), &mut Tau::new(q, 2, 2)?), &["`tau` has 2 reflectors", "4 × 3 need 3"]);
    for (other, fault) in
        [(&mut Tau::new(q, 4, 2)?, "`tau` has 4 reflectors"), (&mut Tau::new(q, 3, 7)?, "`tau` is for 7")]
    {
        assert_error(geqrf(q, a.as_mut(), other), &[fault]);
        assert_error(ungqr(q, a.as_mut(), other), &[fault]);
        assert_error(unmqr(q, Side::Left, No, a.as_ref(), other, b.as_mut()), &[fault]);
        assert_error(gels(q, No, a.as_mut(), other, b.as_mut(), info), &[fault]);
    }
    assert_error(ungqr(q, wide.as_mut(), tau), &["`a` is 3 × 4", "more columns than rows"]);
    assert_error(unmqr(q, Side::Left, No, a.as_ref(), tau, wide.as_mut()), &["`c` has 3 rows", "as Q (4)"]);
    assert_error(unmqr(q, Side::Right, No, a.as_ref(), tau, b.as_mut()), &["`c` has 1 columns", "as Q (4)"]);
    assert_error(unmqr(q, Side::Left, No, a.as_ref(), tau, many.as_mut()), &["`c` has 5 matrices"]);
    assert_error(gels(q, No, a.as_mut(), tau, wide.as_mut(), info), &["`b` has 3 rows", "longer side of A (4)"]);
    assert_error(gels(q, No, a.as_mut(), tau, many.as_mut(), info), &["`b` has 5 matrices"]);
    assert_error(gels(q, No, a.as_mut(), tau, b.as_mut(), &mut Info::new(q, 7)?), &["`info` is for 7"]);
    assert_error(a.least_squares(q, wide.as_ref()), &["`b` has 3 rows"]);
    assert_error(a.least_squares(q, many.as_ref()), &["`b` has 5 matrices"]);
    assert_error(batch(q, 4, 5, 0).qr(q)?.solve(q, b.as_mut()), &["4 × 5", "`Batch::least_squares`"]);
    assert_intact(q, &[&a, &b, &wide, &many]);
    Ok(())
}

#[test]
fn shapes_that_disagree_in_the_blas() -> Result<()> {
    let q = &queue();
    let (a, mut c, mut wide, many) = (batch(q, 3, 3, 2), batch(q, 3, 3, 2), batch(q, 3, 4, 2), batch(q, 3, 3, 5));
    let (x, mut y, turned) = (batch(q, 3, 1, 2), batch(q, 3, 1, 2), Transpose::Yes);

    assert_error(gemm(q, No, turned, 1.0, a.as_ref(), wide.as_ref(), 0.0, c.as_mut()), &["op(`b`) has 4 rows", "(3)"]);
    assert_error(gemm(q, No, No, 1.0, a.as_ref(), wide.as_ref(), 0.0, c.as_mut()), &["`c` is 3 × 3", "be 3 × 4"]);
    assert_error(wide.multiply(q, a.as_ref()), &["`b` has 3 rows", "(4)"]);
    assert_error(gemv(q, No, 1.0, wide.as_ref(), x.as_ref(), 0.0, y.as_mut()), &["`x` is 3 × 1", "be 4 × 1"]);
    assert_error(gemv(q, turned, 1.0, wide.as_ref(), x.as_ref(), 0.0, y.as_mut()), &["`y` is 3 × 1", "be 4 × 1"]);
    assert_error(trsm(q, Side::Left, Lower, No, Diagonal::Unit, 1.0, wide.as_ref(), c.as_mut()), &["must be square"]);
    assert_error(
        trsm(q, Side::Right, Lower, No, Diagonal::Unit, 1.0, a.as_ref(), wide.as_mut()),
        &["`b` has 4 columns"],
    );
    assert_error(syrk(q, Lower, No, 1.0, a.as_ref(), 0.0, wide.as_mut()), &["`c` is 3 × 4", "must be square"]);
    assert_error(herk(q, Lower, turned, 1.0, wide.as_ref(), 0.0, c.as_mut()), &["op(`a`) has 4 rows", "(3)"]);
    assert_error(lacpy(q, None, wide.as_ref(), c.as_mut()), &["`b` is 3 × 3", "be 3 × 4"]);
    assert_error(geadd(q, turned, 1.0, wide.as_ref(), 0.0, c.as_mut()), &["`b` is 3 × 3", "be 4 × 3"]);
    assert_error(laswp(q, Transpose::No, &Pivots::new(q, 4, 4, 2)?, c.as_mut()), &["`pivots`", "4 rows"]);
    assert_error(laswp(q, Transpose::No, &Pivots::new(q, 3, 3, 5)?, c.as_mut()), &["`pivots`", "5 matrices"]);

    let too_many = ["has 5 matrices", "one or as many as"];
    assert_error(gemm(q, No, No, 1.0, many.as_ref(), a.as_ref(), 0.0, c.as_mut()), &too_many);
    assert_error(gemm(q, No, No, 1.0, a.as_ref(), many.as_ref(), 0.0, c.as_mut()), &too_many);
    assert_error(a.multiply(q, many.as_ref()), &too_many);
    assert_error(gemv(q, No, 1.0, many.as_ref(), x.as_ref(), 0.0, y.as_mut()), &too_many);
    assert_error(herk(q, Lower, No, 1.0, many.as_ref(), 0.0, c.as_mut()), &too_many);
    assert_error(lacpy(q, None, many.as_ref(), c.as_mut()), &too_many);
    assert_error(geadd(q, No, 1.0, many.as_ref(), 0.0, c.as_mut()), &too_many);
    assert_intact(q, &[&c, &wide, &y]);
    Ok(())
}

#[test]
fn a_complex_rank_update_refuses_the_other_ones_transpose() -> Result<()> {
    let q = &queue();
    let (a, mut c) = (Batch::<c64>::zeros(q, 3, 3, 1)?, Batch::zeros(q, 3, 3, 1)?);
    assert_error(herk(q, Lower, Transpose::Yes, 1.0, a.as_ref(), 0.0, c.as_mut()), &["is `Yes`", "or `Conjugate`"]);
    let result = syrk(q, Lower, Transpose::Conjugate, c64::ONE, a.as_ref(), c64::ONE, c.as_mut());
    assert_error(result, &["is `Conjugate`", "or `Yes`"]);
    Ok(())
}

#[test]
fn layouts_that_leave_their_memory_or_overlap() -> Result<()> {
    let (q, tight) = (&queue(), Layout::column_major(3, 2, 4));
    let mut buffer = Buffer::<f64>::zeros(q, 24)?;
    assert_error(buffer.view(Layout { ld: 2, ..tight }), &["`ld` is 2", "at least `rows` (3)"]);
    assert_error(buffer.view(Layout { ld: 1, ..Layout::row_major(3, 2, 4) }), &["at least `columns` (2)"]);
    assert_error(buffer.view(Layout { ld: 1 << 31, ..tight }), &["`ld`", "at most"]);
    assert_error(buffer.view(Layout { offset: 1, ..tight }), &["24 elements", "need 25"]);
    for huge in [Layout { stride: usize::MAX / 2, ..tight }, Layout { offset: usize::MAX, ..tight }] {
        assert_error(buffer.view(huge), &["24 elements"]);
    }
    for stride in [0, 3, 5] {
        buffer.view(Layout { stride, ..tight })?;
        assert_error(buffer.view_mut(Layout { stride, ..tight }), &["`stride`", "overlap", "at least 6"]);
    }
    assert_error(buffer.view(tight)?.block(0..4, 0..1), &["`rows` is 0..4", "within 0..3"]);
    assert_error(buffer.view(tight)?.matrices(2..5), &["`matrices` is 2..5", "within 0..4"]);
    assert_error(buffer.view_mut(tight)?.split_columns(3), &["`columns`", "within 0..2"]);
    assert_error(buffer.read(q, 20, &mut [0.0; 5]), &["20..25", "24 elements"]);
    assert_error(buffer.write(q, &[0.0; 5]), &["length 5", "24"]);
    assert_error(Batch::from_slice(q, &[0.0; 5], 3, 2, 1), &["`entries` has length 5", "need 6"]);
    assert_error(Batch::<f64>::zeros(q, usize::MAX, 1, 1), &["at most"]);
    // SAFETY: no view comes of either.
    unsafe {
        assert_error(BatchRef::<f64>::from_raw(q, buffer.address() + 4, tight), &["aligned to 8"]);
        assert_error(BatchRef::<f64>::from_pointers(q, buffer.address() + 4, tight), &["aligned to 8"]);
    }
    Ok(())
}

#[test]
fn pivots_that_are_not_rows() {
    let q = &queue();
    assert_error(Pivots::from_slice(q, &[1, 2, 3], 2, 2, 2), &["`ipiv` has length 3", "need 4"]);
    for (ipiv, fault) in [([0, 2], "`ipiv[0]` is 0"), ([3, 2], "is 3"), ([1, 1], "from 2 to 2"), ([-1, 2], "is -1")] {
        assert_error(Pivots::from_slice(q, &ipiv, 2, 2, 1), &[fault]);
    }
}

#[test]
fn memory_of_another_queue() -> Result<()> {
    if lacks(Need::Gpu) {
        return Ok(());
    }
    let (q, other) = (&queue(), &queue());
    let (mut a, mut b, mut foreign) = (batch(q, 3, 3, 2), batch(q, 3, 3, 2), batch(other, 3, 3, 2));
    let (pivots, info) = (&mut Pivots::new(q, 3, 3, 2)?, &mut Info::new(q, 2)?);
    let refusal = |name| [name, "another queue", "`hand_over`"];
    assert_error(gesv(q, foreign.as_mut(), pivots, b.as_mut(), info), &refusal("`a`"));
    assert_error(gesv(q, a.as_mut(), pivots, foreign.as_mut(), info), &refusal("`b`"));
    assert_error(gesv(q, a.as_mut(), &mut Pivots::new(other, 3, 3, 2)?, b.as_mut(), info), &refusal("`pivots`"));
    assert_error(gesv(q, a.as_mut(), pivots, b.as_mut(), &mut Info::new(other, 2)?), &refusal("`info`"));
    assert_error(invert(q, a.as_mut(), foreign.as_mut(), None, info), &refusal("`inverse`"));
    assert_error(posv(q, Lower, a.as_mut(), foreign.as_mut(), info), &refusal("`b`"));
    assert_error(geqrf(q, a.as_mut(), &mut Tau::new(other, 3, 2)?), &refusal("`tau`"));
    assert_error(gemm(q, No, No, 1.0, a.as_ref(), foreign.as_ref(), 0.0, b.as_mut()), &refusal("`b`"));
    assert_error(laswp(q, Transpose::No, &Pivots::new(other, 3, 3, 2)?, a.as_mut()), &refusal("`pivots`"));
    assert_error(foreign.cholesky(q, Lower), &refusal("`self`"));
    assert_error(foreign.qr(q), &refusal("`self`"));
    assert_error(foreign.lu(q), &refusal("`self`"));
    assert_error(foreign.to_vec(q), &refusal("`self`"));
    let on_host = counting(18);
    assert_error(getrs(q, No, BatchRef::from_host(&on_host, a.layout())?, pivots, b.as_mut()), &["device"]);
    assert_intact(q, &[&a, &b]);
    assert_intact(other, &[&foreign]);
    Ok(())
}
