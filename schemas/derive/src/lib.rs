//! The macro behind `#[derive(Shape)]`.

mod shape;

use proc_macro::TokenStream;
use syn::{DeriveInput, parse_macro_input};

/// Describes a type's fields and variants, in order, for the snapshot fingerprint.
///
/// Mark a field `#[shape(opaque)]` when its type comes from another crate and has no `Shape`. The
/// fingerprint then holds only the type's name as written.
#[proc_macro_derive(Shape, attributes(shape))]
pub fn derive_shape(item: TokenStream) -> TokenStream {
    shape::derive(parse_macro_input!(item as DeriveInput))
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}
