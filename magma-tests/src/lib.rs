//! The tester and the test matrix.
