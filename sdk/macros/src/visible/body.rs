//! The code that shows the fields of one struct, or of one variant.

use std::collections::BTreeSet;

use proc_macro2::TokenStream;
use quote::quote;
use serde_derive_internals::ast::{Field, Style};
use syn::Type;

use super::marks::{Computed, Mark};
use super::member::{Member, ValueCode, binding};
use crate::serde_view::name_of;

pub(super) struct Body {
    /// What follows the path in a pattern that binds every field.
    pub pattern: TokenStream,
    /// An expression that writes it.
    pub show: TokenStream,
    pub schema: TokenStream,
    /// It is shown as its own JSON if all of these types are. None if a mark says otherwise.
    pub public_if: Option<Vec<Type>>,
}

impl Body {
    /// Where the type is marked `public`, a field with no mark is for everyone.
    pub fn new(
        style: Style,
        fields: &[Field],
        computed: &[Computed],
        is_type_marked_public: bool,
    ) -> syn::Result<Self> {
        let members = fields.iter().map(|field| &field.member);
        let bindings = members.clone().map(binding);
        let pattern = quote! { { #(#members: #bindings),* } };

        if matches!(style, Style::Struct) {
            return Self::of_named(pattern, fields, computed, is_type_marked_public);
        }
        if let Some(computed) = computed.first() {
            let message = "`computed` is for a struct with named fields";
            return Err(syn::Error::new_spanned(&computed.name, message));
        }
        Self::of_positional(pattern, fields, is_type_marked_public)
    }

    /// Fields with no names. Leaving one out would move the others, so each must be for everyone,
    /// and is shown by its own type's marks.
    fn of_positional(
        pattern: TokenStream,
        fields: &[Field],
        is_type_marked_public: bool,
    ) -> syn::Result<Self> {
        for field in fields {
            let mark = mark_of(field, is_type_marked_public)?;
            if !mark.is_some_and(|mark| mark.changes_nothing() && !mark.each) {
                let message = "a field with no name cannot be hidden: \
                    give it a name, or mark it `#[visible(everyone)]`";
                return Err(syn::Error::new_spanned(field.original, message));
            }
        }
        let values: Vec<_> = fields.iter().map(|field| binding(&field.member)).collect();
        let visible: Vec<_> = fields.iter().map(as_visible).collect();

        let (show, schema) = match (&values[..], &visible[..]) {
            ([], _) => (
                quote! { __out.json(self) },
                quote! { __generator.subschema_for::<Self>() },
            ),
            ([value], [visible]) => (
                quote! { #visible::show(#value, __paths, __viewer, __out) },
                quote! { #visible::view_schema(__generator) },
            ),
            _ => (
                quote! {
                    __out.list(|__out| {
                        #(
                            __out.next_item();
                            let __all = ::roomlog::__private::Paths::all();
                            #visible::show(#values, __all, __viewer, __out)?;
                        )*
                        Ok(())
                    })
                },
                quote! {
                    ::roomlog::__private::schema::tuple([#(#visible::view_schema(__generator)),*])
                },
            ),
        };
        Ok(Self {
            pattern,
            show,
            schema,
            public_if: Some(fields.iter().map(|field| field.ty.clone()).collect()),
        })
    }

    fn of_named(
        pattern: TokenStream,
        fields: &[Field],
        computed: &[Computed],
        is_type_marked_public: bool,
    ) -> syn::Result<Self> {
        let mut members = Vec::new();
        let mut marks_change_nothing = computed.is_empty();
        for field in fields {
            let Some(mark) = mark_of(field, is_type_marked_public)? else {
                marks_change_nothing = false;
                continue;
            };
            marks_change_nothing &= mark.changes_nothing();
            members.push(Member::of_field(field, &mark));
        }
        for computed in computed {
            members.push(Member::computed(computed, &steps_of(computed, fields)?));
        }

        let members = gather_groups(members)?;
        let ValueCode { write, schema } = object(&members)?;
        let field_types = fields.iter().map(|field| field.ty.clone());
        Ok(Self {
            pattern,
            show: write,
            schema,
            public_if: marks_change_nothing.then(|| field_types.collect()),
        })
    }
}

/// None if nobody sees any of the field.
fn mark_of(field: &Field, is_type_marked_public: bool) -> syn::Result<Option<Mark>> {
    let is_skipped = field.attrs.skip_serializing();
    let mark = match Mark::of(&field.original.attrs)? {
        Some(mark) if !mark.hides_all() => mark,
        None if is_type_marked_public && !is_skipped => Mark::for_everyone(),
        _ => return Ok(None),
    };

    let has_own_writer = field.attrs.serialize_with().is_some() && mark.shown_as.is_none();
    if is_skipped || field.attrs.flatten() || has_own_writer {
        let message = "a declared view cannot show a field with serde's `skip` or `flatten`, \
            and shows one with `with` only by `as = FUNCTION`";
        return Err(syn::Error::new_spanned(field.original, message));
    }
    Ok(Some(mark))
}

fn steps_of<'a>(computed: &Computed, fields: &'a [Field]) -> syn::Result<Vec<&'a str>> {
    let mut steps = Vec::new();
    for name in &computed.of {
        let is_named = |field: &&Field| field.original.ident.as_ref() == Some(name);
        let Some(field) = fields.iter().find(is_named) else {
            return Err(syn::Error::new_spanned(name, "there is no such field"));
        };
        steps.push(name_of(field));
    }
    Ok(steps)
}

/// Puts the members that go `under` one name into a member with that name.
fn gather_groups(mut members: Vec<Member>) -> syn::Result<Vec<Member>> {
    let mut gathered = Vec::new();
    while !members.is_empty() {
        let Some(name) = members[0].under.clone() else {
            gathered.push(members.remove(0));
            continue;
        };
        let is_in_group = |member: &mut Member| member.under.as_ref() == Some(&name);
        let group: Vec<_> = members.extract_if(.., is_in_group).collect();
        gathered.push(group_member(name, &group)?);
    }
    Ok(gathered)
}

/// Whether the group is there does not depend on which of its members are asked for. A patch would
/// else add it with only those.
fn group_member(name: String, group: &[Member]) -> syn::Result<Member> {
    let is_asked_for = group.iter().map(|member| &member.is_asked_for);
    let is_asked_for = quote! { #(#is_asked_for)||* };
    let is_there = group.iter().map(|member| &member.is_there);
    let is_there = quote! { #((#is_there))||* };

    let ValueCode { write, schema } = object(group)?;
    let show = quote! {
        if #is_asked_for {
            let __is_there = #is_there;
            __out.unless_hidden(|__out| {
                __out.key(#name)?;
                #write?;
                Ok(__is_there)
            })?;
        }
    };
    Ok(Member {
        name,
        about: String::new(),
        under: None,
        is_required: group.iter().any(|member| member.is_required),
        is_asked_for,
        is_there,
        show,
        schema,
    })
}

/// An object of these members.
fn object(members: &[Member]) -> syn::Result<ValueCode> {
    let mut names = BTreeSet::new();
    let mut schema = quote! { ::roomlog::__private::schema::Object::default() };
    for member in members {
        let Member {
            name,
            about,
            is_required,
            schema: member_schema,
            ..
        } = member;
        if !names.insert(name) {
            let message = format!("the view would have two members named `{name}`");
            return Err(syn::Error::new(proc_macro2::Span::call_site(), message));
        }
        schema.extend(quote! { .member(#name, #about, #is_required, #member_schema) });
    }

    let shows = members.iter().map(|member| &member.show);
    Ok(ValueCode {
        write: quote! { __out.object(|__out| { #(#shows)* Ok(()) }) },
        schema: quote! { #schema.finish() },
    })
}

fn as_visible(field: &Field) -> TokenStream {
    let field_type = field.ty;
    quote! { <#field_type as ::roomlog::Visible> }
}
