//! The end of a room's journal, which the next commit is placed after.

use std::sync::Arc;

use super::address::At;
use super::digest::Hash;
use super::indexed_actors::IndexedActors;
use super::record::{CHECKOUT, Record};
use super::room::Room;
use crate::time::Time;

/// The end of a room's journal, as someone saw it.
#[derive(Clone, Debug)]
pub struct Head {
    /// The room.
    pub room: Arc<Room>,
    /// Rises each time a writer takes the room. An append under an older one is fenced.
    pub epoch: u64,
    /// The address of the host that took that epoch, until it lets the room go.
    pub owner: Option<Arc<str>>,
    /// The number of records in the journal.
    pub position: u64,
    /// The current branch and its last event.
    pub at: At,
    /// The last record's hash, which vouches for every branch.
    pub hash: Hash,
    /// The last record's time; for an empty room, when it was created.
    pub time: Time,
    /// When the earliest pending timer is due.
    pub next_due: Option<Time>,
    /// The event types and versions on any branch.
    pub types: StoredTypes,
    /// Who needs no entry in the index of actors for now.
    pub indexed_actors: IndexedActors,
}

/// Heads are equal if all that is stored of them is.
impl PartialEq for Head {
    fn eq(&self, other: &Self) -> bool {
        self.room == other.room
            && self.epoch == other.epoch
            && self.owner == other.owner
            && self.position == other.position
            && self.at == other.at
            && self.hash == other.hash
            && self.time == other.time
            && self.next_due == other.next_due
            && self.types == other.types
    }
}

impl Eq for Head {}

impl Head {
    /// The head of a room that has no records, and that no writer has taken.
    pub fn empty(room: Arc<Room>) -> Self {
        Self {
            room,
            epoch: 0,
            owner: None,
            position: 0,
            at: At::START,
            hash: Hash::default(),
            time: Time::default(),
            next_due: None,
            types: StoredTypes::default(),
            indexed_actors: IndexedActors::default(),
        }
    }

    /// Moves on to the next record, and marks it if it must be in the index of actors. A record
    /// does not say when timers are due.
    pub fn advance(&mut self, record: &mut Record) {
        self.types.note(record);
        record.in_actor_index = self.indexed_actors.note(record);

        self.position = record.position;
        self.at = record.at;
        self.hash = record.hash;
        self.time = record.time;
    }
}

/// The event types and versions that a journal holds. With it, a binary can tell that it could not
/// read a room without reading the room.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StoredTypes(Arc<str>);

impl StoredTypes {
    /// From the column that holds [`as_stored`](Self::as_stored).
    pub fn from_stored(text: &str) -> Self {
        Self(text.into())
    }

    /// A line for each: the version, a space and the type.
    pub fn as_stored(&self) -> &str {
        &self.0
    }

    /// Each type and version, in the order that they first appeared.
    pub fn iter(&self) -> impl Iterator<Item = (&str, u32)> {
        self.0.lines().filter_map(|line| {
            let (version, kind) = line.split_once(' ')?;
            let version = version.parse().ok()?;
            Some((kind, version))
        })
    }

    /// Adds a record's type and version, unless it is a checkout.
    pub fn note(&mut self, record: &Record) {
        if record.kind == CHECKOUT {
            return;
        }
        let is_known = self
            .iter()
            .any(|(kind, version)| kind == record.kind && version == record.version);
        if !is_known {
            self.0 = format!("{}{} {}\n", self.0, record.version, record.kind).into();
        }
    }
}
