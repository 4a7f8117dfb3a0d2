//! A function generic over a scalar, and the substitution of a concrete one.
//!
//! Substitution works on tokens rather than on the syntax tree, so that it reaches inside macro calls.

use proc_macro2::{Group, Ident, Spacing, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Error, GenericParam, ItemFn, Signature};

use crate::precision::Precision;

pub struct GenericFn {
    pub item: ItemFn,
    /// The first type parameter.
    pub scalar: Ident,
}

impl GenericFn {
    pub fn parse(tokens: TokenStream) -> syn::Result<Self> {
        let item: ItemFn = syn::parse2(tokens.clone())
            .map_err(|_| Error::new_spanned(tokens, "`#[precisions]` applies only to a function with a body"))?;
        let scalar = item.sig.generics.type_params().next().map(|parameter| parameter.ident.clone());
        let message = "`#[precisions]` needs a type parameter for the scalar, as in `fn getrf<T: Scalar>`";
        let scalar = scalar.ok_or_else(|| Error::new(item.sig.ident.span(), message))?;
        Ok(Self { item, scalar })
    }

    /// The signature without the declaration of the scalar. Its uses remain.
    pub fn signature_without_scalar(&self) -> Signature {
        let mut signature = self.item.sig.clone();
        let is_scalar = |parameter: &GenericParam| matches!(parameter, GenericParam::Type(t) if t.ident == self.scalar);
        signature.generics.params = signature.generics.params.into_iter().filter(|p| !is_scalar(p)).collect();
        signature
    }

    /// Replaces `T` and `T::Real` by the types of `precision`.
    pub fn specialize(&self, code: impl ToTokens, precision: Precision) -> TokenStream {
        let tokens: Vec<_> = code.into_token_stream().into_iter().collect();
        let mut output = TokenStream::new();
        let mut position = 0;
        while let Some(token) = tokens.get(position) {
            let (before, after) = (&tokens[..position], &tokens[position + 1..]);
            match token {
                TokenTree::Group(group) => output.extend([map_group(group, |inner| self.specialize(inner, precision))]),
                // In `Transpose::T` the name is not the parameter.
                TokenTree::Ident(name) if *name == self.scalar && !ends_with_path_separator(before) => match after {
                    [_, _, TokenTree::Ident(item), ..] if item == "Real" && ends_with_path_separator(&after[..2]) => {
                        output.extend(precision.real().scalar_type());
                        position += 3;
                    }
                    _ => output.extend(precision.scalar_type()),
                },
                other => output.extend([other.clone()]),
            }
            position += 1;
        }
        output
    }

    pub fn is_scalar_used_in(&self, code: impl ToTokens) -> bool {
        self.specialize(&code, Precision::S).to_string() != self.specialize(&code, Precision::D).to_string()
    }
}

/// Rewrites what is between a pair of brackets, keeping their place in the source for error messages.
pub fn map_group(group: &Group, rewrite: impl FnOnce(TokenStream) -> TokenStream) -> TokenTree {
    let mut rewritten = Group::new(group.delimiter(), rewrite(group.stream()));
    rewritten.set_span(group.span());
    rewritten.into()
}

fn ends_with_path_separator(tokens: &[TokenTree]) -> bool {
    matches!(tokens, [.., TokenTree::Punct(first), TokenTree::Punct(second)]
        if first.as_char() == ':' && first.spacing() == Spacing::Joint && second.as_char() == ':')
}
