use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::touches::{note, note_change};

/// A room's things, each under a name that is unique in the room.
///
/// The accessors tell the engine what they touch, so an author declares nothing. In a fold, that gives each record
/// its list of entities. In a decision that is applied later, it gives the premises that must still hold.
#[derive(
    Clone,
    Debug,
    PartialEq,
    Eq,
    Deserialize,
    schemars::JsonSchema,
    rkyv::Archive,
    rkyv::Serialize,
    rkyv::Deserialize,
    roomlog_schemas::Shape,
)]
#[serde(transparent)]
pub struct Entities<T>(#[schemars(with = "BTreeMap<String, T>")] BTreeMap<SmolStr, T>);

impl<T> Default for Entities<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Entities<T> {
    /// The entity with this name. Finding none counts as a read too.
    pub fn get(&self, name: &str) -> Option<&T> {
        note(|touches| touches.read.push(name.into()));
        self.0.get(name)
    }

    /// Whether there is an entity with this name.
    pub fn contains(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// Every entity, in order of name. This reads them all, and that there are no others.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&str, &T)> {
        note(|touches| {
            if let Some(scanned) = &mut touches.scanned {
                scanned.extend(self.0.keys().cloned());
                touches.read_absence_of_others = true;
            }
        });
        self.0.iter().map(|(name, entity)| (name.as_str(), entity))
    }

    /// The number of entities. Like [`iter`](Self::iter), this reads them all.
    pub fn len(&self) -> usize {
        let _scan = self.iter();
        self.0.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The entity with this name, to change.
    pub fn get_mut(&mut self, name: &str) -> Option<&mut T> {
        let entity = self.0.get_mut(name);
        note_change(name, entity.is_some(), false);
        entity
    }

    /// The entity with this name, to change; made first if there is none.
    pub fn get_or_insert_with(&mut self, name: &str, make: impl FnOnce() -> T) -> &mut T {
        let entry = self.0.entry(name.into());
        note_change(
            name,
            true,
            matches!(entry, std::collections::btree_map::Entry::Vacant(_)),
        );
        entry.or_insert_with(make)
    }

    /// Sets the entity with this name, and returns the one that it replaces.
    pub fn insert(&mut self, name: &str, entity: T) -> Option<T> {
        let replaced = self.0.insert(name.into(), entity);
        note_change(name, true, replaced.is_none());
        replaced
    }

    /// Takes out the entity with this name.
    pub fn remove(&mut self, name: &str) -> Option<T> {
        let removed = self.0.remove(name);
        note_change(name, removed.is_some(), false);
        removed
    }
}

/// Gives a [`Singleton`] its entity name.
pub trait Named {
    /// Unique in the room.
    const NAME: &'static str;
}

/// A thing that a room has exactly one of, such as its turn order, watched like one of its [`Entities`].
#[derive(
    Clone,
    Debug,
    Default,
    PartialEq,
    Eq,
    Deserialize,
    schemars::JsonSchema,
    rkyv::Archive,
    rkyv::Serialize,
    rkyv::Deserialize,
    roomlog_schemas::Shape,
)]
#[serde(transparent)]
pub struct Singleton<T>(T);

impl<T: Named> Singleton<T> {
    /// The thing.
    pub fn get(&self) -> &T {
        note_change(T::NAME, false, false);
        &self.0
    }

    /// The thing, to change.
    pub fn get_mut(&mut self) -> &mut T {
        note_change(T::NAME, true, false);
        &mut self.0
    }
}

impl<T: Serialize> Serialize for Entities<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        offer(|name| self.0.get(name));
        self.0.serialize(serializer)
    }
}

impl<T: Serialize + Named> Serialize for Singleton<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        offer(|name| (name == T::NAME).then_some(&self.0));
        self.0.serialize(serializer)
    }
}

/// Entities by name, as JSON; none for one that does not exist.
pub type EntityValues = BTreeMap<SmolStr, Option<Box<serde_json::value::RawValue>>>;

thread_local! {
    // Serialising is the one walk over a state that the engine has, so entities are picked up on the way.
    static SOUGHT: std::cell::Cell<Option<EntityValues>> = const { std::cell::Cell::new(None) };
}

fn offer<'a, T: Serialize + 'a>(find: impl Fn(&str) -> Option<&'a T>) {
    let Some(mut sought) = SOUGHT.take() else {
        return;
    };
    for (name, value) in sought.iter_mut().filter(|(_, value)| value.is_none()) {
        *value = find(name).and_then(|entity| serde_json::value::to_raw_value(entity).ok());
    }
    SOUGHT.set(Some(sought));
}

/// Runs `serialise`, which must not unwind, and returns those of the named entities that it passed.
pub(super) fn seek(names: &[SmolStr], serialise: impl FnOnce()) -> EntityValues {
    SOUGHT.set(Some(
        names.iter().map(|name| (name.clone(), None)).collect(),
    ));
    serialise();
    SOUGHT.take().unwrap_or_default()
}
