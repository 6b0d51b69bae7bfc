use std::cell::Cell;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use roomlog_core::Refusal;
use roomlog_core::cartridge::EntityValues;
use serde::{Deserialize, Serialize, Serializer};
use smol_str::SmolStr;

use crate::json;
use crate::touches::{Touch, note, note_scan};

/// A room's things, each under a name that is unique in the room.
///
/// The accessors tell the engine what they touch, so an author declares nothing. In a fold, that
/// gives each record its list of entities. In a decision that is applied later, it gives the
/// premises that must still hold.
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
        note(name, Touch::Read);
        self.0.get(name)
    }

    /// Whether there is an entity with this name.
    pub fn contains(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// Every entity, in order of name. This reads them all, and that there are no others.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&str, &T)> {
        note_scan(self.0.keys());
        self.0.iter().map(|(name, entity)| (name.as_str(), entity))
    }

    /// The number of entities. Like [`iter`](Self::iter), this reads them all.
    pub fn len(&self) -> usize {
        note_scan(self.0.keys());
        self.0.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The entity with this name, to change.
    pub fn get_mut(&mut self, name: &str) -> Option<&mut T> {
        let entity = self.0.get_mut(name);
        note(name, change_if(entity.is_some()));
        entity
    }

    /// The entity with this name, to change; made first if there is none.
    pub fn get_or_insert_with(&mut self, name: &str, make: impl FnOnce() -> T) -> &mut T {
        let entry = self.0.entry(name.into());
        match entry {
            Entry::Vacant(_) => note(name, Touch::Create),
            Entry::Occupied(_) => note(name, Touch::Change),
        }
        entry.or_insert_with(make)
    }

    /// Sets the entity with this name, and returns the one that it replaces.
    pub fn insert(&mut self, name: &str, entity: T) -> Option<T> {
        let replaced = self.0.insert(name.into(), entity);
        match replaced {
            None => note(name, Touch::Create),
            Some(_) => note(name, Touch::Change),
        }
        replaced
    }

    /// Takes out the entity with this name.
    pub fn remove(&mut self, name: &str) -> Option<T> {
        let removed = self.0.remove(name);
        note(name, change_if(removed.is_some()));
        removed
    }
}

/// Finding nothing to change is a read.
fn change_if(was_there: bool) -> Touch {
    if was_there {
        Touch::Change
    } else {
        Touch::Read
    }
}

/// Gives a [`Singleton`] its entity name.
pub trait Named {
    /// Unique in the room.
    const NAME: &'static str;
}

/// A thing that a room has exactly one of, such as its turn order, watched like one of its
/// [`Entities`].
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
        note(T::NAME, Touch::Read);
        &self.0
    }

    /// The thing, to change.
    pub fn get_mut(&mut self) -> &mut T {
        note(T::NAME, Touch::Change);
        &mut self.0
    }
}

impl<T: Serialize> Serialize for Entities<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        offer(|name| self.0.get(name));
        self.0.serialize(serializer)
    }
}

impl<T: Serialize + Named> Serialize for Singleton<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        offer(|name| (name == T::NAME).then_some(&self.0));
        self.0.serialize(serializer)
    }
}

thread_local! {
    // Serialising is the one walk over a state that the engine has, so entities are picked up on
    // the way.
    static SOUGHT: Cell<Option<EntityValues>> = const { Cell::new(None) };
}

/// Writes down those of the sought entities that `find` has, if a [`seek`] is under way.
fn offer<'a, T: Serialize + 'a>(find: impl Fn(&str) -> Option<&'a T>) {
    let Some(mut sought) = SOUGHT.take() else {
        return;
    };
    for (name, value) in &mut sought {
        if value.is_none()
            && let Some(entity) = find(name)
        {
            *value = json::write(entity).ok();
        }
    }
    SOUGHT.set(Some(sought));
}

/// Runs `serialise`, and returns those of the named entities that it passed before any failure.
pub(crate) fn seek(
    names: &[SmolStr],
    serialise: impl FnOnce() -> Result<(), Refusal>,
) -> EntityValues {
    let none_found = || names.iter().map(|name| (name.clone(), None)).collect();
    SOUGHT.set(Some(none_found()));
    let _ = Refusal::catch_panic(serialise);
    SOUGHT.take().unwrap_or_else(none_found)
}
