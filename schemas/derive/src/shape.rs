use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::punctuated::Punctuated;
use syn::{Attribute, Data, DeriveInput, Fields, Meta, Path, Token, parse_quote};

pub(crate) fn derive(mut item: DeriveInput) -> syn::Result<TokenStream> {
    let mut schemas: Path = parse_quote!(::roomlog_schemas);
    for attribute in item
        .attrs
        .iter()
        .filter(|attribute| attribute.path().is_ident("shape"))
    {
        attribute.parse_nested_meta(|option| {
            if !option.path.is_ident("crate") {
                return Err(option.error("expected `crate = path`"));
            }
            schemas = option.value()?.parse()?;
            Ok(())
        })?;
    }

    let body = match &item.data {
        Data::Struct(data) => {
            let fields = describe_fields(&data.fields)?;
            quote! { layout.is("struct"); #fields }
        }
        Data::Enum(data) => {
            let mut body = quote! { layout.is("enum"); };
            for variant in &data.variants {
                let name = variant.ident.to_string();
                let tag = variant
                    .discriminant
                    .iter()
                    .map(|(_, value)| format!("variant {}", compact(value)))
                    .next();
                let tag = tag.unwrap_or_else(|| "variant".into());
                let fields = describe_fields(&variant.fields)?;
                body.extend(
                    quote! { layout.within(#name, |layout| { layout.is(#tag); #fields }); },
                );
            }
            body
        }
        Data::Union(_) => return Err(syn::Error::new_spanned(&item.ident, "a union has no shape")),
    };

    for parameter in item.generics.type_params_mut() {
        parameter.bounds.push(parse_quote!(#schemas::Shape));
    }
    let name = &item.ident;
    let (parameters, arguments, bounds) = item.generics.split_for_impl();
    Ok(quote! {
        impl #parameters #schemas::Shape for #name #arguments #bounds {
            fn describe(layout: &mut #schemas::Layout) { #body }
        }
    })
}

fn describe_fields(fields: &Fields) -> syn::Result<TokenStream> {
    let mut body = TokenStream::new();
    for (field, member) in fields.iter().zip(fields.members()) {
        let (name, ty) = (compact(&member), &field.ty);
        // These two change the bytes that rkyv writes for the same Rust type.
        for option in options(&field.attrs, "rkyv")? {
            if option.path().is_ident("with") || option.path().is_ident("niche") {
                let option = compact(&option);
                body.extend(quote! { layout.within(#name, |layout| layout.is(#option)); });
            }
        }
        body.extend(match options(&field.attrs, "shape")?.first() {
            None => quote! { layout.part::<#ty>(#name); },
            Some(option) if option.path().is_ident("opaque") => {
                let opaque = format!("opaque {}", compact(ty));
                quote! { layout.within(#name, |layout| layout.is(#opaque)); }
            }
            Some(option) => return Err(syn::Error::new_spanned(option, "expected `opaque`")),
        });
    }
    Ok(body)
}

/// The options of every `#[name(…)]`, each as its path and the tokens after it.
fn options(attributes: &[Attribute], name: &str) -> syn::Result<Vec<Meta>> {
    let mut found = Vec::new();
    for attribute in attributes
        .iter()
        .filter(|attribute| attribute.path().is_ident(name))
    {
        found.extend(attribute.parse_args_with(|input: syn::parse::ParseStream| {
            Punctuated::<Meta, Token![,]>::parse_terminated_with(input, parse_option)
        })?);
    }
    Ok(found)
}

/// Like `Meta`'s own parser, but the value after `=` is a type, as in `with = Map<AsBox>`.
fn parse_option(input: syn::parse::ParseStream) -> syn::Result<Meta> {
    if !input.peek2(Token![=]) {
        return input.parse();
    }
    let (path, _, value): (Path, Token![=], syn::Type) =
        (input.parse()?, input.parse()?, input.parse()?);
    Ok(parse_quote!(#path(#value)))
}

/// Compilers differ in where they print spaces between tokens.
fn compact(tokens: &impl ToTokens) -> String {
    tokens
        .to_token_stream()
        .to_string()
        .split_whitespace()
        .collect()
}
