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

/// Whether a field's type names the type that has the field.
pub(super) fn holds_itself(name: &Ident, field_type: &Type) -> bool {
    erase(name, &mut field_type.clone())
}

/// A field's type, with `()` wherever it names the type that has the field.
pub(super) fn without_itself(name: &Ident, field_type: &Type) -> Type {
    let mut erased = field_type.clone();
    erase(name, &mut erased);
    erased
}

/// Returns whether it found the name.
fn erase(name: &Ident, field_type: &mut Type) -> bool {
    let mut eraser = Eraser {
        name,
        has_erased: false,
    };
    eraser.visit_type_mut(field_type);
    eraser.has_erased
}

/// An expression: whether all of these types of `name`'s fields are public, if it is itself.
pub(super) fn are_public(name: &Ident, field_types: &[Type]) -> TokenStream {
    let erased = field_types.iter().map(|one| without_itself(name, one));
    quote::quote! { true #(&& <#erased as ::roomlog::Visible>::IS_PUBLIC)* }
}
