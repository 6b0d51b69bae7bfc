//! `#[roomlog::state(reader)]`: a type with a method for each field, which notes that it was read.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use serde_derive_internals::ast::{Data, Field, Style};
use syn::{DeriveInput, Type};

use crate::serde_view::{container, is_ordinary, name_of};

pub(crate) fn implement(item: &DeriveInput) -> syn::Result<TokenStream> {
    let container = container(item)?;
    let fields = match &container.data {
        Data::Struct(Style::Struct, fields) if item.generics.params.is_empty() => fields,
        _ => {
            let message = "`reader` is for a struct with named fields and no type parameters";
            return Err(syn::Error::new_spanned(&item.ident, message));
        }
    };
    let is_object = !container.attrs.transparent() && container.attrs.type_into().is_none();

    let mut methods = TokenStream::new();
    let mut copies = TokenStream::new();
    for field in fields {
        let has_path = is_object && is_ordinary(field) && !field.attrs.skip_serializing();
        methods.extend(methods_for(field, has_path));

        let member = &field.member;
        let name = name_of(field);
        copies.extend(quote! {
            if field == #name {
                ::core::clone::Clone::clone_from(&mut self.#member, &from.#member);
            }
        });
    }

    let name = &item.ident;
    let visibility = &item.vis;
    let reader = format_ident!("{name}Reader");
    let about = format!("Reads a [`{name}`] one field at a time. Only those fields are premises.");
    Ok(quote! {
        #[doc = #about]
        #[derive(Clone, Copy, Debug)]
        #visibility struct #reader<'a> {
            value: &'a #name,
            place: ::roomlog::__private::Place<'a>,
        }

        #[allow(dead_code)]
        impl<'a> #reader<'a> {
            /// Reads all of it.
            pub fn whole(self) -> &'a #name {
                self.place.note_whole();
                self.value
            }

            #methods
        }

        /// A reader of a value that has been read whole already.
        impl<'a> ::core::convert::From<&'a #name> for #reader<'a> {
            fn from(value: &'a #name) -> Self {
                Self { value, place: ::core::default::Default::default() }
            }
        }

        impl ::roomlog::Readable for #name {
            type Reader<'a> = #reader<'a>;

            fn reader<'a>(&'a self, place: ::roomlog::__private::Place<'a>) -> #reader<'a> {
                #reader { value: self, place }
            }

            fn copy_field(&mut self, from: &Self, field: &str) {
                #copies
            }
        }
    })
}

/// A field with no path of its own in the JSON counts as the whole value.
fn methods_for(field: &Field, has_path: bool) -> TokenStream {
    let member = &field.member;
    let visibility = &field.original.vis;
    let field_type = field.ty;
    let name = name_of(field);

    let note = if has_path {
        quote! { self.place.note_field(#name); }
    } else {
        quote! { self.place.note_whole(); }
    };
    let about = format!("Reads `{name}`.");
    let mut methods = quote! {
        #[doc = #about]
        #visibility fn #member(self) -> &'a #field_type {
            #note
            &self.value.#member
        }
    };

    if has_path && is_map(field_type) {
        let method = format_ident!("{}_at", member);
        let about = format!("Reads one item of `{name}`, or that there is none.");
        let keyed = quote! { ::roomlog::__private::Keyed<K> };
        methods.extend(quote! {
            #[doc = #about]
            #visibility fn #method<K>(self, key: &K) -> Option<&'a <#field_type as #keyed>::Item>
            where
                K: ::roomlog::serde::Serialize + ?Sized,
                #field_type: #keyed,
            {
                self.place.note_item(#name, key);
                <#field_type as #keyed>::item(&self.value.#member, key)
            }
        });
    }
    methods
}

fn is_map(field_type: &Type) -> bool {
    let Type::Path(path) = field_type else {
        return false;
    };
    let last = path.path.segments.last();
    last.is_some_and(|last| last.ident == "BTreeMap" || last.ident == "Entities")
}
