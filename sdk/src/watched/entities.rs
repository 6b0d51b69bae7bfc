//! The container of named things.

use std::any::Any;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use imbl::OrdMap;
use imbl::ordmap::DiffItem;
use roomlog_core::Paths;
use roomlog_core::fields::Extent;
use roomlog_schemas::{Layout, Shape};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smol_str::SmolStr;

use super::archive::AsEntries;
use super::graft::{blend, contents_for_copy};
use super::probe::{Leaf, serialize_container};
use super::reader::{Keyed, Place, Readable, register};
use super::recording::{Read, note_entity, note_read};
use super::seek::offer;
use super::shared::{Ancestry, Contents, Shared, Source, Watchable};

type Map<T> = OrdMap<SmolStr, Shared<T>>;

/// A room's things, each under a name that is unique in the room.
///
/// The accessors tell the engine what they touch, so an author declares nothing. In a fold, that
/// gives each record its list of entities. In a decision that is applied later, it gives the
/// premises that must still hold.
#[derive(rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub struct Entities<T> {
    #[rkyv(with = AsEntries)]
    map: Map<T>,
    #[rkyv(with = rkyv::with::Skip)]
    ancestry: Ancestry,
}

impl<T> Entities<T> {
    /// The entity with this name. All of it counts as read, and so does finding none.
    pub fn get(&self, name: &str) -> Option<&T> {
        self.note(name, Extent::Whole);
        self.map.get(name).map(Shared::get)
    }

    /// Whether there is an entity with this name. None of its fields counts as read.
    pub fn contains(&self, name: &str) -> bool {
        self.note(name, Extent::Presence);
        self.map.contains_key(name)
    }

    /// Every entity, in order of name. This reads them all, and that there are no others.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&str, &T)> {
        self.note_scan(Extent::Whole);
        self.iter_unwatched()
    }

    /// The number of entities. This reads which there are, and none of their fields.
    pub fn len(&self) -> usize {
        self.note_scan(Extent::Names);
        self.map.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn iter_unwatched(&self) -> impl DoubleEndedIterator<Item = (&str, &T)> {
        self.map
            .iter()
            .map(|(name, entity)| (name.as_str(), entity.get()))
    }

    pub(crate) fn get_unwatched(&self, name: &str) -> Option<&T> {
        self.map.get(name).map(Shared::get)
    }

    fn from_map(map: Map<T>) -> Self {
        Self {
            map,
            ancestry: Ancestry::default(),
        }
    }

    fn source(&self) -> Source {
        Source::of(self, self.ancestry)
    }

    fn note(&self, name: &str, extent: Extent) {
        note_entity(name, || Read::new(self.source(), Some(name), extent));
    }

    fn note_scan(&self, extent: Extent) {
        note_read(|| Read::new(self.source(), None, extent));
    }
}

impl<T: Readable> Entities<T> {
    /// Like [`get`](Self::get), but only the fields that are then asked for count as read.
    pub fn read<'a>(&'a self, name: &str) -> Option<T::Reader<'a>> {
        register::<T>();
        self.note(name, Extent::Presence);
        let (name, entity) = self.map.get_key_value(name)?;
        Some(self.reader(name, entity.get()))
    }

    /// Like [`iter`](Self::iter), but only which entities there are, and the fields that are then
    /// asked for, count as read.
    pub fn scan(&self) -> impl DoubleEndedIterator<Item = (&str, T::Reader<'_>)> {
        register::<T>();
        self.note_scan(Extent::Names);
        self.iter_unwatched()
            .map(|(name, entity)| (name, self.reader(name, entity)))
    }

    fn reader<'a>(&self, name: &'a str, entity: &'a T) -> T::Reader<'a> {
        entity.reader(Place::new(self.source(), Some(name)))
    }
}

impl<T: Clone> Entities<T> {
    /// The entity with this name, to change.
    pub fn get_mut(&mut self, name: &str) -> Option<&mut T> {
        self.note(name, Extent::Whole);
        self.map.get_mut(name).map(Shared::get_mut)
    }

    /// The entity with this name, to change; made first if there is none.
    pub fn get_or_insert_with(&mut self, name: &str, make: impl FnOnce() -> T) -> &mut T {
        self.note(name, Extent::Whole);
        let entry = self.map.entry(name.into());
        entry.or_insert_with(|| Shared::new(make())).get_mut()
    }

    /// Sets the entity with this name, and returns the one that it replaces.
    pub fn insert(&mut self, name: &str, entity: T) -> Option<T> {
        self.note(name, Extent::Whole);
        let replaced = self.map.insert(name.into(), Shared::new(entity));
        replaced.map(Shared::into_inner)
    }

    /// Takes out the entity with this name.
    pub fn remove(&mut self, name: &str) -> Option<T> {
        self.note(name, Extent::Whole);
        self.map.remove(name).map(Shared::into_inner)
    }
}

/// The map finds its differences by `==`, and a value that is shared needs no closer look.
impl<T> PartialEq for Shared<T> {
    fn eq(&self, other: &Self) -> bool {
        self.is_shared_with(other)
    }
}

impl<T: Watchable> Contents for Map<T> {
    fn is_collection(&self) -> bool {
        true
    }

    fn changes(&self, other: &dyn Contents) -> Paths {
        let Some(other) = other.as_type::<Self>() else {
            return Paths::all().clone();
        };
        let mut changes = Paths::default();
        for difference in self.diff(other) {
            let (DiffItem::Add(name, _)
            | DiffItem::Remove(name, _)
            | DiffItem::Update { new: (name, _), .. }) = difference;
            changes.add([name.as_str()], Extent::Whole);
        }
        changes
    }

    fn differs(&self, other: &dyn Contents, paths: &Paths) -> bool {
        let Some(suspects) = paths.reached_by(&self.changes(other)) else {
            return false;
        };
        let Some(other) = other.as_type::<Self>() else {
            return true;
        };
        suspects
            .iter()
            .any(|(name, paths)| match (self.get(name), other.get(name)) {
                (Some(ours), Some(theirs)) => !ours.is_same_in(theirs, paths),
                _ => true,
            })
    }

    fn with_values_of(&self, other: &dyn Contents, reads: Option<&Paths>) -> Box<dyn Any> {
        let mut blended = self.clone();
        let suspects = reads.and_then(|reads| reads.reached_by(&self.changes(other)));
        let (Some(suspects), Some(other)) = (suspects, other.as_type::<Self>()) else {
            return Box::new(blended);
        };

        for (name, reads) in suspects.iter() {
            match (self.get(name), other.get(name)) {
                (Some(ours), Some(theirs)) => {
                    blended.insert(name.clone(), blend(ours, theirs, reads))
                }
                (None, Some(theirs)) => blended.insert(name.clone(), theirs.clone()),
                (_, None) => blended.remove(name),
            };
        }
        Box::new(blended)
    }
}

impl<T> Default for Entities<T> {
    fn default() -> Self {
        Self::from_map(Map::new())
    }
}

impl<T: 'static> Clone for Entities<T> {
    fn clone(&self) -> Self {
        Self {
            map: contents_for_copy(self.source().address, &self.map),
            ancestry: self.ancestry,
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for Entities<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let entities: BTreeMap<_, _> = self.iter().collect();
        f.debug_tuple("Entities").field(&entities).finish()
    }
}

impl<T: PartialEq> PartialEq for Entities<T> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl<T: Eq> Eq for Entities<T> {}

impl<T: Clone + Serialize + Send + Sync + 'static> Serialize for Entities<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        struct AsMap<'a, T>(&'a Entities<T>);

        impl<T: Serialize> Serialize for AsMap<'_, T> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_map(self.0.iter())
            }
        }

        offer(|name| self.get_unwatched(name));
        let contents = || Leaf::Container(self.source(), Box::new(self.map.clone()));
        serialize_container(serializer, AsMap(self), contents)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Entities<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let entities = BTreeMap::<SmolStr, T>::deserialize(deserializer)?.into_iter();
        let shared = entities.map(|(name, entity)| (name, Shared::new(entity)));
        Ok(Self::from_map(shared.collect()))
    }
}

impl<T: JsonSchema> JsonSchema for Entities<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        BTreeMap::<String, T>::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        BTreeMap::<String, T>::json_schema(generator)
    }
}

impl<T: Shape> Shape for Entities<T> {
    fn describe(layout: &mut Layout) {
        layout.is("entities");
        layout.part::<T>("value");
    }
}

impl<T> Keyed<str> for Entities<T> {
    type Item = T;

    fn item(&self, name: &str) -> Option<&T> {
        self.get(name)
    }
}
