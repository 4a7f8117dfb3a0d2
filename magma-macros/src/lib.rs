//! One generic item in, its s, d, c and z forms out. See [`macro@precisions`].

mod dispatch;
mod generic;
mod named;
mod options;
mod precision;
#[cfg(test)]
#[rustfmt::skip] // It would spread each quoted one-line function over several lines.
mod tests;

use proc_macro2::TokenStream;

use crate::{generic::GenericFn, options::Options};

/// Generates the s, d, c and z forms of a function whose first type parameter is a scalar.
///
/// The scalars are `f32`, `f64`, `magma_core::c32` and `magma_core::c64`.
///
/// # Named forms
///
/// The generic function stays, and each precision gets a function that forwards to it under LAPACK's name. It must
/// be a free function or take `self`. `#[test]`, `#[ignore]` and `#[should_panic]` move to the named forms, so one
/// generic test is four tests.
///
/// ```
/// # use magma_macros::precisions;
/// #[precisions(only = "sd")]
/// fn double<T: Copy + std::ops::Add<Output = T>>(x: T) -> T {
///     x + x
/// }
///
/// assert_eq!(sdouble(1.5), 3.0_f32);
/// assert_eq!(ddouble(1.5), 3.0_f64);
/// ```
///
/// # Run-time dispatch
///
/// With `dispatch`, the result is one function without the scalar parameter. It takes
/// `precision: magma_core::Precision` first (after `self`) and runs that precision's copy of the body. In each copy
/// the scalar is concrete, and `__p__` or `__P__` inside an identifier is the precision's letter in lower or upper
/// case. The signature must not mention the scalar.
///
/// ```
/// # use magma_macros::precisions;
/// # extern crate self as magma_core;
/// # pub enum Precision { S, D, C, Z }
/// # pub type c32 = [f32; 2];
/// # pub type c64 = [f64; 2];
/// # fn main() {
/// #[precisions(dispatch)]
/// fn bytes<T>(count: usize) -> usize {
///     count * size_of::<T>()
/// }
///
/// assert_eq!(bytes(Precision::Z, 2), 32);
/// # }
/// ```
///
/// # Options
///
/// | Option | Effect |
/// |---|---|
/// | `only = "sd"` | Generates only these named forms. |
/// | `real = "orgqr"` | On `ungqr`, names the real forms `sorgqr` and `dorgqr`. With `dispatch`, it turns `__p__ungqr_` into `sorgqr_` and `dorgqr_`. |
/// | `dispatch` | Generates one function that chooses at run time. |
#[proc_macro_attribute]
pub fn precisions(options: proc_macro::TokenStream, item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand(options.into(), item.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}

fn expand(options: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    let options = Options::parse(options)?;
    let function = GenericFn::parse(item)?;
    if options.dispatch { dispatch::expand(&function, &options) } else { named::expand(&function, &options) }
}
