//! Collections, whose items can be shown or hidden one by one. A hidden item leaves no key and no
//! gap.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use roomlog_core::disclosure::Viewer;
use roomlog_core::fields::Extent;
use roomlog_core::{Paths, Refusal};
use schemars::{Schema, json_schema};

use super::output::{Output, not_json};
use super::value::Visible;
use crate::json;
use crate::watched::{Entities, Named, Singleton, Watched};

/// Writes one item, and returns true; or returns false if it is hidden.
#[doc(hidden)]
pub type EachItem<'f, T> = &'f dyn Fn(&T, &Paths, &Viewer, &mut Output) -> Result<bool, Refusal>;

#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "`each` and `prefix` are for a collection, and `{Self}` is none"
)]
pub trait Items {
    type Item;

    /// `prefix` is left off the front of each key. An item whose key lacks it is hidden.
    fn show_items(
        &self,
        prefix: &str,
        paths: &Paths,
        viewer: &Viewer,
        out: &mut Output,
        each: EachItem<Self::Item>,
    ) -> Result<(), Refusal>;

    fn schema(item: Schema) -> Schema;
}

/// Writes a map's items as an object's members.
struct MemberWriter<'a, T> {
    prefix: &'a str,
    viewer: &'a Viewer<'a>,
    each: EachItem<'a, T>,
}

impl<T> MemberWriter<'_, T> {
    fn show(&self, key: &str, item: &T, paths: &Paths, out: &mut Output) -> Result<(), Refusal> {
        // A key that lacks the prefix is hidden, or it could be taken for the one that has it.
        let Some(key) = key.strip_prefix(self.prefix) else {
            return Ok(());
        };
        out.unless_hidden(|out| {
            out.key(key)?;
            (self.each)(item, paths, &self.viewer.of_key(key), out)
        })
    }
}

impl<T> Items for Entities<T> {
    type Item = T;

    fn show_items(
        &self,
        prefix: &str,
        paths: &Paths,
        viewer: &Viewer,
        out: &mut Output,
        each: EachItem<T>,
    ) -> Result<(), Refusal> {
        // A function may have returned a copy of other entities, and then depends on them all.
        // `iter` notes that read.
        if out.is_computed() {
            let _ = self.iter();
        }
        let writer = MemberWriter {
            prefix,
            viewer,
            each,
        };
        let show = |name: &str, entity: Option<&T>, out: &mut Output| {
            let (Some(entity), Some(paths)) = (entity, paths.get(name)) else {
                return Ok(());
            };
            out.inside_entity(name, viewer, |out| writer.show(name, entity, paths, out))
        };

        out.object(|out| {
            if paths.extent() == Extent::Presence {
                for (name, _) in paths.iter() {
                    show(name, self.get_unwatched(name), out)?;
                }
            } else {
                for (name, entity) in self.iter_unwatched() {
                    show(name, Some(entity), out)?;
                }
            }
            Ok(())
        })
    }

    fn schema(item: Schema) -> Schema {
        object_of(item)
    }
}

impl<K: Visible, V> Items for BTreeMap<K, V> {
    type Item = V;

    fn show_items(
        &self,
        prefix: &str,
        paths: &Paths,
        viewer: &Viewer,
        out: &mut Output,
        each: EachItem<V>,
    ) -> Result<(), Refusal> {
        const { check_key::<K>() };
        let writer = MemberWriter {
            prefix,
            viewer,
            each,
        };
        out.object(|out| {
            for (key, item) in self {
                let key = json::key(key).map_err(not_json)?;
                if let Some(paths) = paths.get(&key) {
                    out.inside(&key, viewer, |out| writer.show(&key, item, paths, out))?;
                }
            }
            Ok(())
        })
    }

    fn schema(item: Schema) -> Schema {
        object_of(item)
    }
}

/// A key is shown whole, and both a map and a set are in the order of theirs.
pub(super) const fn check_key<K: Visible>() -> bool {
    assert!(
        K::IS_PUBLIC,
        "in a view, a map's key or a set's item can have no hidden field"
    );
    true
}

fn object_of(item: Schema) -> Schema {
    json_schema!({ "type": "object", "additionalProperties": item })
}

macro_rules! lists {
    ($([$($generics:tt)*] $list:ty $(, $check:expr)?;)*) => {$(
        impl<$($generics)*> Items for $list {
            type Item = T;

            fn show_items(
                &self,
                _: &str,
                _: &Paths,
                viewer: &Viewer,
                out: &mut Output,
                each: EachItem<T>,
            ) -> Result<(), Refusal> {
                $(const { $check };)?
                show_list(self.iter(), viewer, out, each)
            }

            fn schema(item: Schema) -> Schema {
                json_schema!({ "type": "array", "items": item })
            }
        }
    )*};
}

lists! {
    [T] [T];
    [T] Vec<T>;
    [T] VecDeque<T>;
    [T: Visible] BTreeSet<T>, check_key::<T>();
    [T, const N: usize] [T; N];
}

fn show_list<'a, T: 'a>(
    items: impl Iterator<Item = &'a T>,
    viewer: &Viewer,
    out: &mut Output,
    each: EachItem<T>,
) -> Result<(), Refusal> {
    out.list(|out| {
        for item in items {
            out.unless_hidden(|out| {
                out.next_item();
                each(item, Paths::all(), viewer, out)
            })?;
        }
        Ok(())
    })
}

macro_rules! watched {
    ($([$($bounds:tt)*] $container:ty;)*) => {$(
        impl<T: $($bounds)*> Items for $container {
            type Item = T::Item;

            fn show_items(
                &self,
                prefix: &str,
                paths: &Paths,
                viewer: &Viewer,
                out: &mut Output,
                each: EachItem<T::Item>,
            ) -> Result<(), Refusal> {
                self.get().show_items(prefix, paths, viewer, out, each)
            }

            fn schema(item: Schema) -> Schema {
                T::schema(item)
            }
        }
    )*};
}

watched! {
    [Items] Watched<T>;
    [Items + Named] Singleton<T>;
}
