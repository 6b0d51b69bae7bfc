//! What the readers that `#[roomlog::state(reader)]` makes are built on.

use std::any::Any;
use std::borrow::Borrow;
use std::collections::BTreeMap;

use roomlog_core::fields::Extent;
use serde::Serialize;

use super::graft::register_copier;
use super::recording::{Read, note_read};
use super::shared::Source;
use crate::json;

/// A struct that a decision can read one field at a time. `#[roomlog::state(reader)]` implements
/// it.
///
/// For `Creature` that makes a `CreatureReader`, with a method for each field. A field that is a
/// map also has `FIELD_at(key)`, which reads one item.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be read one field at a time",
    note = "put `#[roomlog::state(reader)]` on it, or use `get`"
)]
pub trait Readable: Any + Sized {
    /// The type with the methods.
    type Reader<'a>: Copy;

    #[doc(hidden)]
    fn reader<'a>(&'a self, place: Place<'a>) -> Self::Reader<'a>;

    /// `field` is its name in JSON.
    #[doc(hidden)]
    fn copy_field(&mut self, from: &Self, field: &str);
}

/// Where a reader's value is. The default is nowhere, for a value that has been read whole already.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Place<'a> {
    source: Option<Source>,
    entity: Option<&'a str>,
}

impl<'a> Place<'a> {
    pub(super) fn new(source: Source, entity: Option<&'a str>) -> Self {
        Self {
            source: Some(source),
            entity,
        }
    }

    pub fn note_whole(self) {
        self.note(None, || None);
    }

    pub fn note_field(self, field: &'static str) {
        self.note(Some(field), || None);
    }

    pub fn note_item<K: Serialize + ?Sized>(self, field: &'static str, key: &K) {
        self.note(Some(field), || json::key(&key).ok());
    }

    fn note(self, field: Option<&'static str>, item: impl FnOnce() -> Option<String>) {
        let Some(source) = self.source else {
            return;
        };
        note_read(|| Read {
            field,
            item: item().map(Into::into),
            ..Read::new(source, self.entity, Extent::Whole)
        });
    }
}

pub(super) fn register<T: Readable>() {
    register_copier::<T>(|to, from, field| {
        if let (Some(to), Some(from)) = (to.downcast_mut::<T>(), from.downcast_ref()) {
            to.copy_field(from, field);
        }
    });
}

/// A map whose items can be read one at a time.
#[doc(hidden)]
pub trait Keyed<K: ?Sized> {
    type Item;

    fn item(&self, key: &K) -> Option<&Self::Item>;
}

impl<K: Ord + Borrow<Q>, Q: Ord + ?Sized, V> Keyed<Q> for BTreeMap<K, V> {
    type Item = V;

    fn item(&self, key: &Q) -> Option<&V> {
        self.get(key)
    }
}
