//! `sgetrf` … `zgetrf`: a function per precision that forwards to the generic one.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Attribute, Error, FnArg, GenericParam, Pat, Signature, parse_quote};

use crate::{generic::GenericFn, options::Options, precision::Precision};

/// Attributes that the test harness accepts only on a function that is not generic.
const MOVED: [&str; 3] = ["test", "ignore", "should_panic"];
/// Attributes that are as true of the named forms as of the generic one.
const COPIED: [&str; 5] = ["cfg", "allow", "must_use", "deprecated", "track_caller"];

pub fn expand(function: &GenericFn, options: &Options) -> syn::Result<TokenStream> {
    let mut generic = function.item.clone();
    if let Some(keyword) = generic.sig.asyncness {
        return Err(Error::new(keyword.span, "`#[precisions]` cannot forward to an `async` function"));
    }
    if generic.attrs.iter().any(|attribute| is_one_of(attribute, &["test"])) {
        generic.attrs.push(parse_quote!(#[cfg(test)]));
    }
    generic.attrs.retain(|attribute| !is_one_of(attribute, &MOVED));
    let forms = options.precisions().iter().map(|&precision| named_form(function, options, precision));
    Ok(quote!(#generic #(#forms)*))
}

fn named_form(function: &GenericFn, options: &Options, precision: Precision) -> TokenStream {
    let item = &function.item;
    let (name, visibility) = (&item.sig.ident, &item.vis);
    let mut signature = function.signature_without_scalar();
    signature.ident = format_ident!("{}{}", precision.letter(), options.stem(name, precision), span = name.span());

    let owner = item.sig.receiver().map(|_| quote!(Self::));
    let generics = item.sig.generics.params.iter().filter_map(|parameter| match parameter {
        GenericParam::Type(parameter) => Some(&parameter.ident),
        GenericParam::Const(parameter) => Some(&parameter.ident),
        GenericParam::Lifetime(_) => None,
    });
    let arguments = name_arguments(&mut signature);
    let mut call = quote!(#owner #name::<#(#generics),*>(#(#arguments),*));

    let link = if owner.is_some() { format!("[`Self::{name}()`]") } else { format!("[`{name}()`]") };
    let mut doc = format!("{link} for `{}`.", precision.scalar_name());
    if signature.unsafety.is_some() {
        doc += &format!("\n\n# Safety\n\nAs for {link}.");
        call = quote!(unsafe { #call });
    }
    let attributes = item.attrs.iter().filter(|a| is_one_of(a, &MOVED) || is_one_of(a, &COPIED));
    let definition = function.specialize(quote!(#signature { #call }), precision);
    quote! {
        #[doc = #doc]
        #[allow(clippy::too_many_arguments)]
        #(#attributes)*
        #visibility #definition
    }
}

/// Turns each parameter's pattern into a plain name, and returns the names.
fn name_arguments(signature: &mut Signature) -> Vec<TokenStream> {
    let name = |(index, input): (usize, &mut FnArg)| match input {
        FnArg::Receiver(receiver) => {
            if receiver.reference.is_none() {
                receiver.mutability = None;
            }
            let keyword = receiver.self_token;
            quote!(#keyword)
        }
        FnArg::Typed(parameter) => {
            let name = match &*parameter.pat {
                Pat::Ident(pattern) => pattern.ident.clone(),
                _ => format_ident!("argument{index}"),
            };
            *parameter.pat = parse_quote!(#name);
            quote!(#name)
        }
    };
    signature.inputs.iter_mut().enumerate().map(name).collect()
}

fn is_one_of(attribute: &Attribute, names: &[&str]) -> bool {
    names.iter().any(|name| attribute.path().is_ident(name))
}
