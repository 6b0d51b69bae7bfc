//! The code for one member of an object in a view.
//!
//! It runs where `__paths`, `__viewer` and `__out` are in scope, and each field under its
//! [`binding`].

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use serde_derive_internals::ast::Field;
use syn::ext::IdentExt;
use syn::{Expr, Ident, Member as FieldName};

use super::marks::{Audience, Computed, Mark, about, includes_everyone};
use crate::serde_view::name_of;

pub(super) struct Member {
    pub name: String,
    pub about: String,
    pub under: Option<String>,
    pub is_required: bool,
    /// An expression: whether `__paths` asks for it.
    pub is_asked_for: TokenStream,
    /// An expression: whether the viewer gets its name.
    pub is_there: TokenStream,
    /// Statements that write it, if both hold.
    pub show: TokenStream,
    /// An expression, with `__generator` in scope.
    pub schema: TokenStream,
}

/// The code for one value in a view.
pub(super) struct ValueCode {
    /// An expression that writes it.
    pub write: TokenStream,
    /// An expression of its schema.
    pub schema: TokenStream,
}

/// What a mark's audience is judged on.
#[derive(Clone, Copy)]
enum Subject {
    /// The struct that holds the field.
    Parent,
    /// An item of a collection, which is `__value`.
    Item,
}

pub(super) fn binding(field: &FieldName) -> Ident {
    format_ident!("__field_{}", field)
}

impl Member {
    pub fn of_field(field: &Field, mark: &Mark) -> Self {
        let step = name_of(field);
        let name = mark.name.as_ref().map_or(step.into(), |name| name.value());
        let value = binding(&field.member);

        let mut is_there = quote! { true };
        if !mark.is_always_there() {
            is_there = is_in(&mark.audiences, Subject::Parent);
        }
        let skip_if = field.attrs.skip_serializing_if();
        if let Some(skip_if) = skip_if {
            is_there = quote! { #is_there && !#skip_if(#value) };
        }

        let ValueCode { write, schema } = contents(field, mark);
        let show = quote! {
            if let Some(__paths) = __paths.get(#step) {
                __out.inside(#step, __viewer, |__out| {
                    let __value = #value;
                    if #is_there {
                        __out.key(#name)?;
                        __out.value(__paths, |__out| #write)?;
                    }
                    Ok(())
                })?;
            }
        };
        Self {
            name,
            about: about(&field.original.attrs),
            under: mark.under.as_ref().map(|under| under.value()),
            is_required: mark.is_always_there() && skip_if.is_none(),
            is_asked_for: quote! { __paths.get(#step).is_some() },
            is_there,
            show,
            schema,
        }
    }

    /// `steps` are the JSON names of the fields that it tells of.
    pub fn computed(computed: &Computed, steps: &[&str]) -> Self {
        let name = computed.name.unraw().to_string();
        let is_there = is_in(&computed.audiences, Subject::Parent);
        let is_asked_for = quote! {
            __paths.get(#name).is_some() #(|| __paths.get(#steps).is_some())*
        };
        let result = call(&computed.function, quote! { self });
        let show = quote! {
            if #is_asked_for {
                __out.inside(#name, __viewer, |__out| {
                    __out.note_parent_given();
                    if #is_there {
                        __out.key(#name)?;
                        __out.computed(&#result, __viewer)?;
                    }
                    Ok(())
                })?;
            }
        };
        let schema = schema_of_result(
            quote! { Self },
            call(&computed.function, quote! { __value }),
        );
        Self {
            name,
            about: String::new(),
            under: None,
            is_required: includes_everyone(&computed.audiences),
            is_asked_for,
            is_there,
            show,
            schema,
        }
    }
}

/// How a field's value, which is `__value`, is shown.
fn contents(field: &Field, mark: &Mark) -> ValueCode {
    let field_type = field.ty;
    let items = quote! { <#field_type as ::roomlog::__private::Items> };
    let item_type = quote! { #items::Item };

    if mark.each {
        let item = in_full(&item_type, mark);
        let item = or_reduced(item, &item_type, mark, Subject::Item);
        let is_shown = match mark.otherwise {
            Some(_) => quote! { true },
            None => is_in(&mark.audiences, Subject::Item),
        };
        return item_by_item(&items, mark, is_shown, item);
    }

    let field_type = quote! { #field_type };
    let for_audience = if mark.prefix.is_some() && mark.shown_as.is_none() {
        item_by_item(&items, mark, quote! { true }, in_full(&item_type, mark))
    } else {
        in_full(&field_type, mark)
    };
    or_reduced(for_audience, &field_type, mark, Subject::Parent)
}

/// A collection, with each item shown as `item` where the expression `is_shown` holds. `items` is
/// the collection's type, as `Items`.
fn item_by_item(
    items: &TokenStream,
    mark: &Mark,
    is_shown: TokenStream,
    item: ValueCode,
) -> ValueCode {
    let prefix = match &mark.prefix {
        Some(prefix) => quote! { #prefix },
        None => quote! { "" },
    };
    let ValueCode { write, schema } = item;
    ValueCode {
        write: quote! {
            #items::show_items(__value, #prefix, __paths, __viewer, __out,
                &|__value, __paths, __viewer, __out| {
                    let __is_shown = #is_shown;
                    if __is_shown {
                        __out.value(__paths, |__out| #write)?;
                    }
                    Ok(__is_shown)
                })
        },
        schema: quote! { #items::schema(#schema) },
    }
}

/// How the audience sees a value.
fn in_full(value_type: &TokenStream, mark: &Mark) -> ValueCode {
    if let Some(function) = &mark.shown_as {
        return of_result(value_type, call(function, quote! { __value }));
    }
    let visible = quote! { <#value_type as ::roomlog::Visible> };
    ValueCode {
        write: quote! { #visible::show(__value, __paths, __viewer, __out) },
        schema: quote! { #visible::view_schema(__generator) },
    }
}

/// Adds how others see it, if they do.
fn or_reduced(
    for_audience: ValueCode,
    value_type: &TokenStream,
    mark: &Mark,
    subject: Subject,
) -> ValueCode {
    let Some(function) = &mark.otherwise else {
        return for_audience;
    };
    let result = match function {
        Expr::Closure(_) => quote! { ::roomlog::__private::apply_to_value(#function, __value) },
        _ => quote! { #function(__value) },
    };
    let reduced = of_result(value_type, result);
    if matches!(mark.audiences[..], [Audience::Nobody]) {
        return reduced;
    }

    let is_in_audience = is_in(&mark.audiences, subject);
    let ValueCode { write, schema } = for_audience;
    let write_reduced = reduced.write;
    let reduced_schema = reduced.schema;
    ValueCode {
        write: quote! { if #is_in_audience { #write } else { #write_reduced } },
        schema: quote! { ::roomlog::__private::schema::any_of([#schema, #reduced_schema]) },
    }
}

/// A value that is shown as `result`, an expression of `__value`.
fn of_result(value_type: &TokenStream, result: TokenStream) -> ValueCode {
    ValueCode {
        write: quote! { __out.computed(&#result, __viewer) },
        schema: schema_of_result(value_type.clone(), result),
    }
}

/// An expression: whether `__viewer` is in one of these.
fn is_in(audiences: &[Audience], subject: Subject) -> TokenStream {
    let tests = audiences.iter().map(|audience| match (audience, subject) {
        (Audience::Everyone, _) => quote! { true },
        (Audience::Nobody, _) => quote! { false },
        (Audience::Gm, _) => quote! { __viewer.is_gm() },
        (Audience::OwnerOfKey, _) => quote! { ::roomlog::__private::owns_key(__viewer, __out) },
        (Audience::OwnerIn(field), Subject::Item) => is_among(quote! { &__value.#field }),
        (Audience::OwnerIn(field), Subject::Parent) => {
            let mut owners = binding(&field.clone().into());
            owners.set_span(field.span());
            given_parent(is_among(quote! { #owners }))
        }
        (Audience::When(function), Subject::Item) => call(function, quote! { __value }),
        (Audience::When(function), Subject::Parent) => {
            given_parent(call(function, quote! { self }))
        }
    });
    quote! { (#(#tests)||*) }
}

fn is_among(owners: TokenStream) -> TokenStream {
    quote! { ::roomlog::__private::Owners::include(#owners, &__viewer.actor) }
}

fn given_parent(test: TokenStream) -> TokenStream {
    quote! { { __out.note_parent_given(); #test } }
}

/// A named function is called directly, so that its arguments may be what these deref to.
fn call(function: &Expr, value: TokenStream) -> TokenStream {
    match function {
        Expr::Closure(_) => quote! { ::roomlog::__private::apply(#function, #value, __viewer) },
        _ => quote! { #function(#value, __viewer) },
    }
}

fn schema_of_result(value_type: TokenStream, result: TokenStream) -> TokenStream {
    quote! {
        ::roomlog::__private::schema::of_result::<#value_type, _>(
            __generator,
            |__value, __viewer| #result,
        )
    }
}
