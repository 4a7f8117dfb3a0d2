//! One function that picks a copy of the body by a run-time precision.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::{Error, ItemFn, parse_quote};

use crate::{
    generic::{GenericFn, map_group},
    options::Options,
};

const LOWER_CASE: &str = "__p__";
const UPPER_CASE: &str = "__P__";

pub fn expand(function: &GenericFn, options: &Options) -> syn::Result<TokenStream> {
    let ItemFn { attrs, vis, block, .. } = &function.item;
    let mut signature = function.signature_without_scalar();
    if function.is_scalar_used_in(&signature) {
        let message =
            format!("with `dispatch`, `{}` is known only inside the body, not in the signature", function.scalar);
        return Err(Error::new_spanned(&function.item.sig, message));
    }
    let after_self = usize::from(signature.receiver().is_some());
    signature.inputs.insert(after_self, parse_quote!(precision: ::magma_core::Precision));

    let name = signature.ident.to_string();
    let arms = options.precisions().iter().map(|&precision| {
        let (lower, upper) = (precision.letter(), precision.letter().to_uppercase());
        let stem = options.stem(&signature.ident, precision);
        let fill = |text: &str| text.replace(&name, &stem).replace(LOWER_CASE, lower).replace(UPPER_CASE, &upper);
        let body = fill_placeholders(function.specialize(block, precision), &fill);
        let variant = format_ident!("{upper}");
        quote!(::magma_core::Precision::#variant => #body)
    });
    Ok(quote! {
        #(#attrs)*
        #vis #signature {
            match precision { #(#arms)* }
        }
    })
}

/// Renames, by `fill`, each identifier that holds a placeholder.
fn fill_placeholders(code: TokenStream, fill: &impl Fn(&str) -> String) -> TokenStream {
    let rename = |token| match &token {
        TokenTree::Group(group) => map_group(group, |inner| fill_placeholders(inner, fill)),
        TokenTree::Ident(name) if has_placeholder(name) => Ident::new(&fill(&name.to_string()), name.span()).into(),
        _ => token,
    };
    code.into_iter().map(rename).collect()
}

fn has_placeholder(name: &Ident) -> bool {
    let text = name.to_string();
    text.contains(LOWER_CASE) || text.contains(UPPER_CASE)
}
