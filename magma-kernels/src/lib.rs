//! The device code, its compiler and its cache.
