//! `impl Visible`, from a type's marks.

mod body;
mod marks;
mod member;
mod recursion;

use proc_macro2::TokenStream;
use quote::quote;
use serde_derive_internals::ast::{Container, Data, Field, Style, Variant};
use serde_derive_internals::attr::TagType;
use syn::{Attribute, DeriveInput, Type, parse_quote};

use self::body::Body;
use self::marks::{COMPUTED, Computed, VISIBLE, named};
use self::recursion::{are_public, holds_itself, without_itself};
use crate::serde_view::{container, is_ordinary};

/// A type with no marks that is not `public` gets no impl, so that it cannot be put in a view by
/// mistake.
pub(crate) fn implement(item: &DeriveInput, is_public: bool) -> syn::Result<TokenStream> {
    check_only_fields_are_marked(item)?;
    let computed = Computed::all_of(&item.attrs)?;
    let mut fields = fields_of(item).peekable();
    if matches!(item.data, syn::Data::Enum(_)) && fields.peek().is_none() {
        return Ok(impl_block(item, TokenStream::new(), &[]));
    }
    let has_marks =
        !computed.is_empty() || fields.any(|field| named(&field.attrs, VISIBLE).next().is_some());
    if !has_marks && !is_public {
        return Ok(TokenStream::new());
    }

    let container = container(item)?;
    let is_written_as_usual = is_written_as_usual(&container);
    let has_odd_field = !container.data.all_fields().all(is_ordinary);
    if !has_marks && (has_odd_field || !is_written_as_usual) {
        return shown_whole(item);
    }
    if !is_written_as_usual {
        let message = "a type with marks must have serde's default representation";
        return Err(syn::Error::new_spanned(&item.ident, message));
    }

    let body = match &container.data {
        Data::Struct(style, fields) => of_struct(Body::new(*style, fields, &computed, is_public)?),
        Data::Enum(_) if !computed.is_empty() => {
            return Err(syn::Error::new_spanned(
                &item.ident,
                "`computed` is for a struct",
            ));
        }
        Data::Enum(variants) => of_enum(variants, is_public)?,
    };
    Ok(shown_by_marks(item, &body))
}

fn check_only_fields_are_marked(item: &DeriveInput) -> syn::Result<()> {
    if let Some(mark) = named(&item.attrs, VISIBLE).next() {
        let message = "mark the fields, or use `#[roomlog::state(public)]`";
        return Err(syn::Error::new_spanned(mark, message));
    }
    let syn::Data::Enum(data) = &item.data else {
        return Ok(());
    };
    for variant in &data.variants {
        if let Some(mark) = named(&variant.attrs, VISIBLE).next() {
            let message = "mark the variant's fields: its name is always shown";
            return Err(syn::Error::new_spanned(mark, message));
        }
    }
    Ok(())
}

/// An impl that shows the type as serde writes it. Serde would write hidden fields too, so the type
/// can be in a view only if all that it holds is public.
pub(crate) fn shown_whole(item: &DeriveInput) -> syn::Result<TokenStream> {
    let container = container(item)?;
    let is_by_its_type =
        |field: &&Field| field.attrs.serialize_with().is_none() && !field.attrs.skip_serializing();
    let mut field_types = Vec::new();
    for field in container.data.all_fields().filter(is_by_its_type) {
        field_types.push(without_itself(&item.ident, field.ty));
    }

    let is_public = are_public(&item.ident, &field_types);
    let message = format!(
        "`{}` holds something with hidden fields, so in a view it needs \
         `#[roomlog::state(public)]` and serde's default representation",
        item.ident
    );
    let items = quote! {
        const IS_PUBLIC: bool = {
            assert!(#is_public, #message);
            true
        };
    };
    Ok(impl_block(item, items, &field_types))
}

/// `impl Visible` around `items`. The impl holds only if each of `required` can be in a view.
fn impl_block(item: &DeriveInput, items: TokenStream, required: &[Type]) -> TokenStream {
    let mut generics = item.generics.clone();
    for parameter in generics.type_params_mut() {
        parameter.bounds.push(parse_quote!(::roomlog::Visible));
    }
    let predicates = &mut generics.make_where_clause().predicates;
    predicates
        .push(parse_quote!(Self: ::roomlog::serde::Serialize + ::roomlog::schemars::JsonSchema));
    for required in required {
        // The lifetime puts off the check until the type is used in a view, which it may never be.
        predicates.push(parse_quote!(for<'__view> #required: ::roomlog::Visible));
    }

    let name = &item.ident;
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    quote! {
        #[automatically_derived]
        #[allow(unused, private_bounds, clippy::all)]
        impl #impl_generics ::roomlog::Visible for #name #type_generics #where_clause { #items }
    }
}

/// Takes the marks off a type, since neither the compiler nor the derives know them.
pub(crate) fn remove_marks(item: &mut DeriveInput) {
    let is_mark = |one: &Attribute| one.path().is_ident(VISIBLE) || one.path().is_ident(COMPUTED);
    item.attrs.retain(|one| !is_mark(one));

    if let syn::Data::Enum(data) = &mut item.data {
        for variant in &mut data.variants {
            variant.attrs.retain(|one| !is_mark(one));
        }
    }
    let fields: Vec<&mut syn::Field> = match &mut item.data {
        syn::Data::Struct(data) => data.fields.iter_mut().collect(),
        syn::Data::Enum(data) => data
            .variants
            .iter_mut()
            .flat_map(|one| &mut one.fields)
            .collect(),
        syn::Data::Union(_) => Vec::new(),
    };
    for field in fields {
        field.attrs.retain(|one| !one.path().is_ident(VISIBLE));
    }
}

fn fields_of(item: &DeriveInput) -> Box<dyn Iterator<Item = &syn::Field> + '_> {
    match &item.data {
        syn::Data::Struct(data) => Box::new(data.fields.iter()),
        syn::Data::Enum(data) => Box::new(data.variants.iter().flat_map(|one| &one.fields)),
        syn::Data::Union(data) => Box::new(data.fields.named.iter()),
    }
}

fn is_written_as_usual(container: &Container) -> bool {
    let has_odd_variant = match &container.data {
        Data::Enum(variants) => variants
            .iter()
            .any(|one| one.attrs.untagged() || one.attrs.serialize_with().is_some()),
        Data::Struct(..) => false,
    };
    let attributes = &container.attrs;
    let is_newtype = matches!(container.data, Data::Struct(Style::Newtype, _));
    matches!(attributes.tag(), TagType::External)
        && attributes.type_into().is_none()
        && (is_newtype || !attributes.transparent())
        && !has_odd_variant
}

fn of_struct(mut body: Body) -> Body {
    let Body { pattern, show, .. } = &body;
    body.show = quote! {
        let Self #pattern = self;
        #show
    };
    body
}

/// Paths do not go into an enum, so it is always shown whole.
fn of_enum(variants: &[Variant], is_type_marked_public: bool) -> syn::Result<Body> {
    let mut arms = TokenStream::new();
    let mut schemas = Vec::new();
    let mut public_if = Vec::new();
    for variant in variants {
        let body = Body::new(variant.style, &variant.fields, &[], is_type_marked_public)?;
        let Body {
            pattern,
            show,
            schema,
            ..
        } = &body;
        let ident = &variant.ident;
        let name = variant.attrs.name().serialize_name();

        if matches!(variant.style, Style::Unit) {
            arms.extend(quote! { Self::#ident => __out.json(#name), });
            schemas.push(quote! { ::roomlog::__private::schema::constant(#name) });
        } else {
            arms.extend(quote! {
                Self::#ident #pattern => __out.object(|__out| {
                    __out.key(#name)?;
                    #show
                }),
            });
            schemas.push(quote! {
                ::roomlog::__private::schema::Object::default()
                    .member(#name, "", true, #schema)
                    .finish()
            });
        }
        public_if.push(body.public_if);
    }
    let public_if: Option<Vec<_>> = public_if.into_iter().collect();
    Ok(Body {
        pattern: TokenStream::new(),
        show: quote! {
            let __paths = ::roomlog::__private::Paths::all();
            match self { #arms }
        },
        schema: quote! { ::roomlog::__private::schema::any_of([#(#schemas),*]) },
        public_if: public_if.map(|of_variants| of_variants.concat()),
    })
}

fn shown_by_marks(item: &DeriveInput, body: &Body) -> TokenStream {
    let show = &body.show;
    let is_public = match &body.public_if {
        Some(field_types) => are_public(&item.ident, field_types),
        None => quote! { false },
    };
    let mut schema = body.schema.clone();
    if fields_of(item).any(|field| holds_itself(&item.ident, &field.ty)) {
        schema = quote! {
            ::roomlog::__private::schema::recursive::<Self>(__generator, |__generator| #schema)
        };
    }

    let items = quote! {
        const IS_PUBLIC: bool = #is_public;

        fn show(
            &self,
            __paths: &::roomlog::__private::Paths,
            __viewer: &::roomlog::Viewer,
            __out: &mut ::roomlog::__private::Output,
        ) -> ::core::result::Result<(), ::roomlog::Refusal> {
            if <Self as ::roomlog::Visible>::IS_PUBLIC && __paths.is_whole() {
                return __out.json(self);
            }
            #show
        }

        fn view_schema(
            __generator: &mut ::roomlog::schemars::SchemaGenerator,
        ) -> ::roomlog::schemars::Schema {
            if <Self as ::roomlog::Visible>::IS_PUBLIC {
                return __generator.subschema_for::<Self>();
            }
            #schema
        }
    };
    impl_block(item, items, &[])
}
