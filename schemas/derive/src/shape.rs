//! `#[derive(Shape)]`.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::ParseStream;
use syn::{Attribute, Data, DataEnum, DeriveInput, Field, Fields, Meta, Path, Token, parse_quote};

pub(crate) fn derive(mut item: DeriveInput) -> syn::Result<TokenStream> {
    let schemas = schemas_crate_path(&item.attrs)?;
    let body = match &item.data {
        Data::Struct(data) => describe_struct(&data.fields)?,
        Data::Enum(data) => describe_enum(data)?,
        Data::Union(_) => return Err(syn::Error::new_spanned(&item.ident, "a union has no shape")),
    };

    for parameter in item.generics.type_params_mut() {
        parameter.bounds.push(parse_quote!(#schemas::Shape));
    }
    let name = &item.ident;
    let (impl_generics, type_generics, where_clause) = item.generics.split_for_impl();
    Ok(quote! {
        impl #impl_generics #schemas::Shape for #name #type_generics #where_clause {
            fn describe(layout: &mut #schemas::Layout) { #body }
        }
    })
}

/// The path in `#[shape(crate = path)]`, or else the crate's own name.
fn schemas_crate_path(attributes: &[Attribute]) -> syn::Result<Path> {
    let mut path = parse_quote!(::roomlog_schemas);
    for attribute in attributes {
        if !attribute.path().is_ident("shape") {
            continue;
        }
        attribute.parse_nested_meta(|option| {
            if !option.path.is_ident("crate") {
                return Err(option.error("expected `crate = path`"));
            }
            path = option.value()?.parse()?;
            Ok(())
        })?;
    }
    Ok(path)
}

fn describe_struct(fields: &Fields) -> syn::Result<TokenStream> {
    let fields = describe_fields(fields)?;
    Ok(quote! {
        layout.is("struct");
        #fields
    })
}

fn describe_enum(data: &DataEnum) -> syn::Result<TokenStream> {
    let mut body = quote! { layout.is("enum"); };
    for variant in &data.variants {
        let name = variant.ident.to_string();
        let kind = match &variant.discriminant {
            Some((_, value)) => format!("variant {}", compact(value)),
            None => "variant".to_owned(),
        };
        let fields = describe_fields(&variant.fields)?;
        body.extend(quote! {
            layout.within(#name, |layout| {
                layout.is(#kind);
                #fields
            });
        });
    }
    Ok(body)
}

fn describe_fields(fields: &Fields) -> syn::Result<TokenStream> {
    let mut body = TokenStream::new();
    for (field, member) in fields.iter().zip(fields.members()) {
        let name = compact(&member);
        body.extend(describe_rkyv_options(field, &name)?);
        body.extend(describe_field_type(field, &name)?);
        if is_skipped_by_serde(field) {
            body.extend(quote! { layout.note_skipped_field(); });
        }
    }
    Ok(body)
}

fn is_skipped_by_serde(field: &Field) -> bool {
    let is_skip = |token: TokenTree| match token {
        TokenTree::Ident(word) => word == "skip" || word == "skip_serializing",
        _ => false,
    };
    field.attrs.iter().any(|attribute| match &attribute.meta {
        Meta::List(list) if list.path.is_ident("serde") => {
            list.tokens.clone().into_iter().any(is_skip)
        }
        _ => false,
    })
}

fn describe_rkyv_options(field: &Field, name: &str) -> syn::Result<TokenStream> {
    let mut body = TokenStream::new();
    for option in options(&field.attrs, "rkyv")? {
        // These two change the bytes that rkyv writes for the same Rust type.
        if option.path().is_ident("with") || option.path().is_ident("niche") {
            let kind = compact(&option);
            body.extend(quote! { layout.within(#name, |layout| layout.is(#kind)); });
        }
    }
    Ok(body)
}

fn describe_field_type(field: &Field, name: &str) -> syn::Result<TokenStream> {
    let field_type = &field.ty;
    match options(&field.attrs, "shape")?.first() {
        None => Ok(quote! { layout.part::<#field_type>(#name); }),
        Some(option) if option.path().is_ident("opaque") => {
            let kind = format!("opaque {}", compact(field_type));
            Ok(quote! { layout.within(#name, |layout| layout.is(#kind)); })
        }
        Some(option) => Err(syn::Error::new_spanned(option, "expected `opaque`")),
    }
}

/// The options of every `#[name(…)]`, each as its path and the tokens after it.
fn options(attributes: &[Attribute], name: &str) -> syn::Result<Vec<Meta>> {
    let parse_list = |input: ParseStream| input.parse_terminated(parse_option, Token![,]);

    let mut found = Vec::new();
    for attribute in attributes {
        if attribute.path().is_ident(name) {
            found.extend(attribute.parse_args_with(parse_list)?);
        }
    }
    Ok(found)
}

/// Like `Meta`'s own parser, but the value after `=` is a type, as in `with = Map<AsBox>`.
fn parse_option(input: ParseStream) -> syn::Result<Meta> {
    if !input.peek2(Token![=]) {
        return input.parse();
    }
    let path: Path = input.parse()?;
    input.parse::<Token![=]>()?;
    let value: syn::Type = input.parse()?;
    Ok(parse_quote!(#path(#value)))
}

/// Compilers differ in where they print spaces between tokens.
fn compact(tokens: &impl ToTokens) -> String {
    let text = tokens.to_token_stream().to_string();
    text.split_whitespace().collect()
}
