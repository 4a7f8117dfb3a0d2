use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

use crate::expand;

fn compact(code: impl ToTokens) -> String {
    code.into_token_stream().to_string().replace(' ', "")
}

#[track_caller]
fn assert_generates(options: TokenStream, item: TokenStream, parts: &[TokenStream]) {
    let output = expand(options, item).unwrap();
    syn::parse2::<syn::File>(output.clone()).expect("the output is Rust");
    for part in parts {
        assert!(compact(&output).contains(&compact(part)), "`{part}` is not in `{output}`");
    }
}

fn function_names(options: TokenStream, item: TokenStream) -> Vec<String> {
    let file: syn::File = syn::parse2(expand(options, item).unwrap()).unwrap();
    let name = |item| syn::parse2::<syn::ItemFn>(item).unwrap().sig.ident.to_string();
    file.items.into_iter().map(ToTokens::into_token_stream).map(name).collect()
}

#[test]
fn names_follow_lapack() {
    let item = quote!(fn ungqr<T>() {});
    assert_eq!(function_names(quote!(), item.clone()), ["ungqr", "sungqr", "dungqr", "cungqr", "zungqr"]);
    assert_eq!(function_names(quote!(real = "orgqr"), item.clone()), ["ungqr", "sorgqr", "dorgqr", "cungqr", "zungqr"]);
    assert_eq!(function_names(quote!(only = "zd"), item), ["ungqr", "dungqr", "zungqr"]);
}

#[test]
fn named_forms_substitute_the_scalar_and_keep_other_parameters() {
    let item = quote!(pub fn norm<'a, E: Scalar, const N: usize>(mut x: &'a [E; N], (a, b): Pair) -> E::Real {});
    let form = quote! {
        pub fn znorm<'a, const N: usize>(x: &'a [::magma_core::c64; N], argument1: Pair) -> f64 {
            norm::<::magma_core::c64, N>(x, argument1)
        }
    };
    assert_generates(quote!(), item.clone(), &[item, form]);
}

#[test]
fn named_forms_forward_unsafe_methods() {
    let form = quote!(unsafe fn sscal(&mut self, x: f32) { unsafe { Self::scal::<f32>(self, x) } });
    assert_generates(quote!(), quote!(unsafe fn scal<T>(&mut self, x: T) {}), &[form]);
}

#[test]
fn test_attributes_move_to_the_named_forms() {
    let output = compact(expand(quote!(), quote!(#[test] #[ignore] fn works<T>() {})).unwrap());
    assert!(output.starts_with("#[cfg(test)]fnworks<T>(){}"), "{output}");
    assert_eq!(output.matches("#[test]#[ignore]fn").count(), 4);
}

#[test]
fn dispatch_copies_the_body_per_precision() {
    let item = quote!(fn herk<T>(&self, a: Address) { cublas__P__herk_v2(Op::T, vec![a as *mut T::Real]); __p__f::<T>() });
    let parts = [
        quote!(fn herk(&self, precision: ::magma_core::Precision, a: Address)),
        quote!(::magma_core::Precision::D => { cublasDsyrk_v2(Op::T, vec![a as *mut f64]); df::<f64>() }),
        quote!(::magma_core::Precision::C => { cublasCherk_v2(Op::T, vec![a as *mut f32]); cf::<::magma_core::c32>() }),
    ];
    assert_generates(quote!(dispatch, real = "syrk"), item, &parts);
}

#[test]
fn misuse_is_explained() {
    let function = quote!(fn f<T>() {});
    for (options, item, expected) in [
        (quote!(), quote!(struct S<T>(T);), "only to a function"),
        (quote!(), quote!(fn f<'a>() {}), "needs a type parameter"),
        (quote!(), quote!(async fn f<T>() {}), "`async`"),
        (quote!(half), function.clone(), "unknown option"),
        (quote!(only = "sh"), function.clone(), "letters s, d, c and z"),
        (quote!(only = ""), function.clone(), "letters s, d, c and z"),
        (quote!(real = "1x"), function.clone(), "expected identifier"),
        (quote!(dispatch, only = "s"), function, "excludes `only`"),
        (quote!(dispatch), quote!(fn f<T>(x: &[T]) {}), "`T` is known only inside the body"),
    ] {
        let message = expand(options, item).unwrap_err().to_string();
        assert!(message.contains(expected), "`{expected}` is not in `{message}`");
    }
}
