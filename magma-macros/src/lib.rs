//! One generic item in, its s, d, c and z forms out.
