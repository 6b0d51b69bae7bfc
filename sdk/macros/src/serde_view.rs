//! A type as serde sees it. Paths and views go by serde's names.

use serde_derive_internals::ast::{Container, Field};
use serde_derive_internals::{Ctxt, Derive};
use syn::DeriveInput;

pub(crate) fn container(item: &DeriveInput) -> syn::Result<Container<'_>> {
    let errors = Ctxt::new();
    let container = Container::from_ast(&errors, item, Derive::Serialize);
    errors.check()?;
    container.ok_or_else(|| syn::Error::new_spanned(&item.ident, "serde cannot write this type"))
}

pub(crate) fn name_of<'a>(field: &'a Field) -> &'a str {
    field.attrs.name().serialize_name()
}

/// Whether the field is written as its type would write it, under its own name.
pub(crate) fn is_ordinary(field: &Field) -> bool {
    !field.attrs.flatten() && field.attrs.serialize_with().is_none()
}
