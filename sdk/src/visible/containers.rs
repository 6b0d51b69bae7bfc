//! `Visible` for collections, options and tuples. Each shows what it holds by that type's own
//! marks.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use roomlog_core::Paths;
use roomlog_core::disclosure::Viewer;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;

use super::items::{Items, check_key};
use super::output::{Output, Written};
use super::schema;
use super::value::Visible;
use crate::watched::{Entities, Named, Singleton, Watched};

fn show_every_item<C>(items: &C, paths: &Paths, viewer: &Viewer, out: &mut Output) -> Written
where
    C: Items<Item: Visible> + ?Sized,
{
    items.show_items("", paths, viewer, out, &|item, paths, viewer, out| {
        out.value(paths, |out| item.show(paths, viewer, out))?;
        Ok(true)
    })
}

impl<T: Visible + Clone + Send + Sync + 'static> Visible for Entities<T> {
    const IS_PUBLIC: bool = T::IS_PUBLIC;

    fn show(&self, paths: &Paths, viewer: &Viewer, out: &mut Output) -> Written {
        show_every_item(self, paths, viewer, out)
    }

    fn view_schema(generator: &mut SchemaGenerator) -> Schema {
        <Self as Items>::schema(T::view_schema(generator))
    }
}

macro_rules! collections {
    ($([$($generics:tt)*] $collection:ty $(, $check:expr)?;)*) => {$(
        impl<T: Visible, $($generics)*> Visible for $collection
        where
            Self: Serialize + JsonSchema,
        {
            const IS_PUBLIC: bool = $($check &&)? T::IS_PUBLIC;

            fn show(&self, paths: &Paths, viewer: &Viewer, out: &mut Output) -> Written {
                if Self::IS_PUBLIC && paths.is_whole() {
                    return out.json(self);
                }
                show_every_item(self, paths, viewer, out)
            }

            fn view_schema(generator: &mut SchemaGenerator) -> Schema {
                if T::IS_PUBLIC {
                    return generator.subschema_for::<Self>();
                }
                <Self as Items>::schema(T::view_schema(generator))
            }
        }
    )*};
}

collections! {
    [] [T];
    [] Vec<T>;
    [] VecDeque<T>;
    [] BTreeSet<T>, check_key::<T>();
    [const N: usize] [T; N];
    [K: Visible] BTreeMap<K, T>, check_key::<K>();
}

macro_rules! transparent {
    ($([$($bounds:tt)*] $outer:ty => $inner:expr;)*) => {$(
        impl<T: Visible + $($bounds)*> Visible for $outer {
            const IS_PUBLIC: bool = T::IS_PUBLIC;

            fn show(&self, paths: &Paths, viewer: &Viewer, out: &mut Output) -> Written {
                T::show($inner(self), paths, viewer, out)
            }

            fn view_schema(generator: &mut SchemaGenerator) -> Schema {
                T::view_schema(generator)
            }
        }
    )*};
}

transparent! {
    [?Sized] &T => std::ops::Deref::deref;
    [?Sized] Box<T> => std::ops::Deref::deref;
    [Clone + Send + Sync + 'static] Watched<T> => Watched::get;
    [Named + Clone + Send + Sync + 'static] Singleton<T> => Singleton::get;
}

impl<T: Visible> Visible for Option<T> {
    const IS_PUBLIC: bool = T::IS_PUBLIC;

    fn show(&self, paths: &Paths, viewer: &Viewer, out: &mut Output) -> Written {
        match self {
            Some(value) => value.show(paths, viewer, out),
            None => out.json(&()),
        }
    }

    fn view_schema(generator: &mut SchemaGenerator) -> Schema {
        if T::IS_PUBLIC {
            return generator.subschema_for::<Self>();
        }
        let null = generator.subschema_for::<()>();
        schema::any_of([T::view_schema(generator), null])
    }
}

macro_rules! tuples {
    ($(($($item:ident $index:tt),*))*) => {$(
        impl<$($item: Visible),*> Visible for ($($item,)*) {
            const IS_PUBLIC: bool = $($item::IS_PUBLIC)&&*;

            fn show(&self, _: &Paths, viewer: &Viewer, out: &mut Output) -> Written {
                out.list(|out| {
                    $(
                        out.next_item();
                        self.$index.show(Paths::all(), viewer, out)?;
                    )*
                    Ok(())
                })
            }

            fn view_schema(generator: &mut SchemaGenerator) -> Schema {
                schema::tuple([$($item::view_schema(generator)),*])
            }
        }
    )*};
}

tuples! {
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
}
