//! The macros behind `#[roomlog::data]` and `#[roomlog::state]`.

mod reader;
mod serde_view;
mod visible;

use proc_macro2::TokenStream;
use quote::quote;
use syn::parse::{Nothing, Parser};
use syn::{DeriveInput, parse_macro_input};

/// Derives what an event, a command, a view or a read model's row needs:
/// `Clone`, `Debug`, serde's `Serialize` and `Deserialize`, and `JsonSchema`.
///
/// In a declared view, such a type is shown whole. So it can be in one only if all that it holds is
/// public.
#[proc_macro_attribute]
pub fn data(
    arguments: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    parse_macro_input!(arguments as Nothing);
    let item = parse_macro_input!(item as DeriveInput);
    let derives = data_derives();
    // Serde's derive says what is wrong with a type that it cannot write.
    let visible = visible::shown_whole(&item).unwrap_or_default();
    quote! { #derives #item #visible }.into()
}

/// Derives what a room's state and every type inside it need: all of `#[data]`, rkyv's three
/// traits, and `Shape`.
///
/// | argument | |
/// |---|---|
/// | `public` | everyone may see each field that has no mark of its own |
/// | `reader` | makes `TYPEReader`, with which a decision reads one field at a time |
///
/// # Marks
///
/// `#[visible(…)]` on a field says who may see it in a declared view. A field with none is hidden.
/// Any one of several audiences is enough.
///
/// | audience | |
/// |---|---|
/// | `everyone`, `gm`, `nobody` | |
/// | `owner` | the actor whose id is the entity's name, or the map's key |
/// | `owner = FIELD` | the actors whose ids are in that field |
/// | `when = FUNCTION` | those for whom `fn(&Self, &Viewer) -> bool` is true |
///
/// | option | |
/// |---|---|
/// | `each` | the mark is for each item of a collection, and `when` and `owner = FIELD` get the item |
/// | `else = FUNCTION` | others see `fn(&T) -> R` in its place, such as `Vec::len` |
/// | `as = FUNCTION` | the audience sees `fn(&T, &Viewer) -> R` in its place |
/// | `name = "…"` | its name in the view |
/// | `under = "…"` | it goes in an object with this name, along with others that say the same |
/// | `prefix = …` | is left off the front of each key; an item whose key lacks it is hidden |
///
/// `#[computed(NAME = FUNCTION, of(FIELD, …))]` on a struct adds `fn(&Self, &Viewer) -> R` to its
/// view. `of` lists the fields that it tells of: to a viewer, they have changed when it has. It is
/// for everyone, unless an audience follows.
#[proc_macro_attribute]
pub fn state(
    arguments: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    let mut item = parse_macro_input!(item as DeriveInput);
    let extras = state_extras(arguments.into(), &item);
    let extras = extras.unwrap_or_else(syn::Error::into_compile_error);
    visible::remove_marks(&mut item);

    let derives = data_derives();
    quote! {
        #derives
        #[derive(::roomlog::rkyv::Archive, ::roomlog::rkyv::Serialize, ::roomlog::rkyv::Deserialize)]
        #[derive(::roomlog::schemas::Shape)]
        #[rkyv(crate = ::roomlog::rkyv)]
        #[shape(crate = ::roomlog::schemas)]
        #item
        #extras
    }
    .into()
}

fn data_derives() -> TokenStream {
    quote! {
        #[derive(Clone, Debug, ::roomlog::serde::Serialize, ::roomlog::serde::Deserialize)]
        #[derive(::roomlog::schemars::JsonSchema)]
        #[serde(crate = "::roomlog::serde")]
        #[schemars(crate = "::roomlog::schemars")]
    }
}

/// What the arguments and the marks ask for.
fn state_extras(arguments: TokenStream, item: &DeriveInput) -> syn::Result<TokenStream> {
    let mut is_public = false;
    let mut wants_reader = false;
    let parser = syn::meta::parser(|argument| {
        if argument.path.is_ident("public") {
            is_public = true;
        } else if argument.path.is_ident("reader") {
            wants_reader = true;
        } else {
            return Err(argument.error("expected `public` or `reader`"));
        }
        Ok(())
    });
    parser.parse2(arguments)?;

    let mut extras = visible::implement(item, is_public)?;
    if wants_reader {
        extras.extend(reader::implement(item)?);
    }
    Ok(extras)
}
