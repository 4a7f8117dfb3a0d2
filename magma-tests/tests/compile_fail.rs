//! Programs that must not compile: borrows that would race or dangle, and misuses of `#[precisions]`.
//!
//! `TRYBUILD=overwrite` rewrites the expected messages.

#[test]
fn programs_that_must_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/compile_fail/*.rs");
}
