//! Types that hold themselves, as a tree's node does. Whether one is public cannot depend on whether
//! it is public.

use proc_macro2::TokenStream;
use syn::visit_mut::{VisitMut, visit_type_mut};
use syn::{Ident, Type, parse_quote};

struct Eraser<'a> {
    name: &'a Ident,
    has_erased: bool,
}

impl VisitMut for Eraser<'_> {
    fn visit_type_mut(&mut self, inner: &mut Type) {
        let is_itself = |name: &Ident| name == self.name || name == "Self";
        if let Type::Path(path) = inner
            && path.path.segments.len() == 1
            && is_itself(&path.path.segments[0].ident)
        {
            *inner = parse_quote!(());
            self.has_erased = true;
        }
        visit_type_mut(self, inner);
    }
}

/// A field's type, with `()` wherever it names the type that has the field. None if it never does.
pub(super) fn erase(name: &Ident, field_type: &Type) -> Option<Type> {
    let mut erased = field_type.clone();
    let mut eraser = Eraser {
        name,
        has_erased: false,
    };
    eraser.visit_type_mut(&mut erased);
    eraser.has_erased.then_some(erased)
}

/// An expression: whether all of these types of `name`'s fields are public, if it is itself.
pub(super) fn are_public<'a>(
    name: &Ident,
    field_types: impl IntoIterator<Item = &'a Type>,
) -> TokenStream {
    let erased = field_types
        .into_iter()
        .map(|field_type| erase(name, field_type).unwrap_or_else(|| field_type.clone()));
    quote::quote! { true #(&& <#erased as ::roomlog::Visible>::IS_PUBLIC)* }
}
