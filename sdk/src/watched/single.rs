//! Containers of one value.

use std::any::Any;
use std::borrow::Cow;
use std::fmt;

use roomlog_core::Paths;
use roomlog_core::fields::Extent;
use roomlog_schemas::{Layout, Shape};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::archive::AsValue;
use super::graft::{blend, contents_for_copy};
use super::probe::{Leaf, serialize_container};
use super::reader::{Place, Readable, register};
use super::recording::{Read, note_entity, note_read};
use super::seek::offer;
use super::shared::{Ancestry, Contents, Shared, Source, Watchable};

/// A field that is a premise only of the decisions that read it. A plain field is one of them all.
///
/// In JSON it is just its value. It is also copied and compared only when it has changed.
#[derive(rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub struct Watched<T> {
    #[rkyv(with = AsValue)]
    value: Shared<T>,
    #[rkyv(with = rkyv::with::Skip)]
    ancestry: Ancestry,
}

impl<T> Watched<T> {
    /// One with this value.
    pub fn new(value: T) -> Self {
        Self {
            value: Shared::new(value),
            ancestry: Ancestry::default(),
        }
    }

    /// The value. All of it counts as read.
    pub fn get(&self) -> &T {
        note_read(|| self.as_read(Extent::Whole));
        self.value.get()
    }

    /// The value, to change.
    pub fn get_mut(&mut self) -> &mut T
    where
        T: Clone,
    {
        note_read(|| self.as_read(Extent::Whole));
        self.value.get_mut()
    }

    /// Like [`get`](Self::get), but only the fields that are then asked for count as read.
    pub fn read(&self) -> T::Reader<'_>
    where
        T: Readable,
    {
        register::<T>();
        self.value.get().reader(Place::new(self.source(), None))
    }

    fn source(&self) -> Source {
        Source::of(self, self.ancestry)
    }

    fn as_read(&self, extent: Extent) -> Read {
        Read::new(self.source(), None, extent)
    }
}

/// Gives a [`Singleton`] its entity name.
pub trait Named {
    /// Unique in the room.
    const NAME: &'static str;
}

/// A thing that a room has exactly one of, such as its turn order. It is [`Watched`], and also an
/// entity: records name it, and auditors can search by it.
#[derive(
    Debug,
    Default,
    PartialEq,
    Eq,
    Deserialize,
    JsonSchema,
    Shape,
    rkyv::Archive,
    rkyv::Serialize,
    rkyv::Deserialize,
)]
#[serde(transparent)]
pub struct Singleton<T>(Watched<T>);

impl<T: Named> Singleton<T> {
    /// The thing. All of it counts as read.
    pub fn get(&self) -> &T {
        self.note(Extent::Whole);
        self.0.value.get()
    }

    /// The thing, to change.
    pub fn get_mut(&mut self) -> &mut T
    where
        T: Clone,
    {
        self.note(Extent::Whole);
        self.0.value.get_mut()
    }

    /// Like [`get`](Self::get), but only the fields that are then asked for count as read.
    pub fn read(&self) -> T::Reader<'_>
    where
        T: Readable,
    {
        self.note(Extent::Presence);
        self.0.read()
    }

    fn note(&self, extent: Extent) {
        note_entity(T::NAME, || self.0.as_read(extent));
    }
}

impl<T: Watchable> Contents for Shared<T> {
    fn is_collection(&self) -> bool {
        false
    }

    fn changes(&self, other: &dyn Contents) -> Paths {
        match other.as_type() {
            Some(other) if self.is_shared_with(other) => Paths::default(),
            _ => Paths::all().clone(),
        }
    }

    fn differs(&self, other: &dyn Contents, paths: &Paths) -> bool {
        let other = other.as_type();
        other.is_none_or(|other| !self.is_same_in(other, paths))
    }

    fn with_values_of(&self, other: &dyn Contents, reads: Option<&Paths>) -> Box<dyn Any> {
        match (other.as_type(), reads) {
            (Some(other), Some(reads)) => Box::new(blend(self, other, reads)),
            _ => Box::new(self.clone()),
        }
    }
}

impl<T: Default> Default for Watched<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: 'static> Clone for Watched<T> {
    fn clone(&self) -> Self {
        Self {
            value: contents_for_copy(self.source().address, &self.value),
            ancestry: self.ancestry,
        }
    }
}

impl<T: 'static> Clone for Singleton<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: fmt::Debug> fmt::Debug for Watched<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.get().fmt(f)
    }
}

impl<T: PartialEq> PartialEq for Watched<T> {
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

impl<T: Eq> Eq for Watched<T> {}

impl<T: Clone + Serialize + Send + Sync + 'static> Serialize for Watched<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let contents = || Leaf::Container(self.source(), Box::new(self.value.clone()));
        serialize_container(serializer, self.get(), contents)
    }
}

impl<T: Named + Clone + Serialize + Send + Sync + 'static> Serialize for Singleton<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        offer(|name| (name == T::NAME).then(|| self.0.value.get()));
        self.0.serialize(serializer)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Watched<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::deserialize(deserializer).map(Self::new)
    }
}

impl<T: JsonSchema> JsonSchema for Watched<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

/// A snapshot holds just the value.
impl<T: Shape> Shape for Watched<T> {
    fn describe(layout: &mut Layout) {
        T::describe(layout);
    }
}
