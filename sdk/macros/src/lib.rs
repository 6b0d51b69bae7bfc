//! The macros behind `#[roomlog::data]` and `#[roomlog::state]`.

use proc_macro::TokenStream;
use quote::quote;
use syn::parse::Nothing;
use syn::{DeriveInput, parse_macro_input};

/// Derives what an event, a command, a view or a read model's row needs:
/// `Clone`, `Debug`, serde's `Serialize` and `Deserialize`, and `JsonSchema`.
#[proc_macro_attribute]
pub fn data(arguments: TokenStream, item: TokenStream) -> TokenStream {
    parse_macro_input!(arguments as Nothing);
    let item = parse_macro_input!(item as DeriveInput);
    quote! {
        #[derive(Clone, Debug, ::roomlog::serde::Serialize, ::roomlog::serde::Deserialize)]
        #[derive(::roomlog::schemars::JsonSchema)]
        #[serde(crate = "::roomlog::serde")]
        #[schemars(crate = "::roomlog::schemars")]
        #item
    }
    .into()
}

/// Derives what a room's state and every type inside it need: all of `#[data]`, rkyv's three traits, and `Shape`.
#[proc_macro_attribute]
pub fn state(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let item = parse_macro_input!(item as DeriveInput);
    let archived = quote! {
        #[derive(::roomlog::rkyv::Archive, ::roomlog::rkyv::Serialize, ::roomlog::rkyv::Deserialize)]
        #[derive(::roomlog::schemas::Shape)]
        #[rkyv(crate = ::roomlog::rkyv)]
        #[shape(crate = ::roomlog::schemas)]
        #item
    };
    data(arguments, archived.into())
}
