//! The four precisions and how each is spelled.

use proc_macro2::TokenStream;
use quote::quote;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    S,
    D,
    C,
    Z,
}

impl Precision {
    pub const ALL: [Self; 4] = [Self::S, Self::D, Self::C, Self::Z];

    /// LAPACK's prefix.
    pub fn letter(self) -> &'static str {
        match self {
            Self::S => "s",
            Self::D => "d",
            Self::C => "c",
            Self::Z => "z",
        }
    }

    /// The precision of the real and imaginary parts.
    pub fn real(self) -> Self {
        match self {
            Self::S | Self::C => Self::S,
            Self::D | Self::Z => Self::D,
        }
    }

    pub fn is_real(self) -> bool {
        self == self.real()
    }

    pub fn scalar_name(self) -> &'static str {
        match self {
            Self::S => "f32",
            Self::D => "f64",
            Self::C => "c32",
            Self::Z => "c64",
        }
    }

    pub fn scalar_type(self) -> TokenStream {
        let name = quote::format_ident!("{}", self.scalar_name());
        if self.is_real() { quote!(#name) } else { quote!(::magma_core::#name) }
    }
}
