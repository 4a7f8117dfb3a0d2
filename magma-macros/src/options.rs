//! The attribute's arguments.

use proc_macro2::{Ident, TokenStream};
use syn::{Error, LitStr, parse::Parser};

use crate::precision::Precision;

#[derive(Default)]
pub struct Options {
    pub dispatch: bool,
    real: Option<Ident>,
    only: Option<Vec<Precision>>,
}

impl Options {
    pub fn parse(tokens: TokenStream) -> syn::Result<Self> {
        let mut options = Self::default();
        let parser = syn::meta::parser(|option| {
            if option.path.is_ident("dispatch") {
                options.dispatch = true;
            } else if option.path.is_ident("real") {
                options.real = Some(option.value()?.parse::<LitStr>()?.parse()?);
            } else if option.path.is_ident("only") {
                options.only = Some(parse_letters(&option.value()?.parse()?)?);
            } else {
                return Err(option.error("unknown option: expected `dispatch`, `real = \"name\"` or `only = \"sd\"`"));
            }
            Ok(())
        });
        parser.parse2(tokens.clone())?;
        if options.dispatch && options.only.is_some() {
            return Err(Error::new_spanned(tokens, "`dispatch` needs all four precisions, so it excludes `only`"));
        }
        Ok(options)
    }

    /// The precisions to generate.
    pub fn precisions(&self) -> &[Precision] {
        self.only.as_deref().unwrap_or(&Precision::ALL)
    }

    /// What the routine `generic` is called in `precision`, before the prefix.
    pub fn stem(&self, generic: &Ident, precision: Precision) -> String {
        self.real.as_ref().filter(|_| precision.is_real()).unwrap_or(generic).to_string()
    }
}

fn parse_letters(literal: &LitStr) -> syn::Result<Vec<Precision>> {
    let letters = literal.value();
    let chosen: Vec<_> = Precision::ALL.into_iter().filter(|precision| letters.contains(precision.letter())).collect();
    if chosen.is_empty() || chosen.len() != letters.len() {
        return Err(Error::new(literal.span(), "`only` takes one or more of the letters s, d, c and z, each once"));
    }
    Ok(chosen)
}
