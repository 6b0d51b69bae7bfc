//! The records of a journal, and what their hash covers.

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::address::At;
use super::digest::{Hash, Hasher, RequestDigest};
use super::event::Event;
use super::personal::PersonalText;
use super::room::Room;
use crate::time::Time;

/// The type of the record that opens a branch.
pub const CHECKOUT: &str = "roomlog.Checkout";

/// One entry of a room's journal, as stored: an event or a checkout.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// Its place in the journal: 1, 2, 3…
    pub position: u64,
    /// An event's address. For a checkout, where the new branch starts.
    pub at: At,
    /// When it happened, as the writer gave it.
    pub time: Time,
    /// Who did it: an opaque id.
    pub actor: SmolStr,
    /// The id of its commit's command.
    pub command: SmolStr,
    /// The digest of that command.
    pub request: RequestDigest,
    /// The timer, effect or event behind it.
    pub cause: Option<SmolStr>,
    /// Its place in its commit, from 0.
    pub commit_index: u32,
    /// The number of records in its commit.
    pub commit_size: u32,
    /// The version of the rules that wrote it.
    pub cartridge_version: SmolStr,
    /// The event's type, or [`CHECKOUT`].
    pub kind: SmolStr,
    /// The version of that type.
    pub version: u32,
    /// The entities that the event touched.
    pub entities: Vec<SmolStr>,
    /// The payload's exact bytes.
    pub data: String,
    /// Covers every field above, the room, and the previous record's hash.
    pub hash: Hash,
    /// Whether the index of actors leads to it. It is not hashed, and only verification reads it
    /// back.
    pub in_actor_index: bool,
    /// The texts behind the payload's commitments. They are not hashed, and a record is read
    /// without them.
    pub personal: Vec<PersonalText>,
}

/// The payload of a checkout record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkout {
    /// The position that the new branch continues from.
    pub to: At,
    /// Why, in the actor's words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<SmolStr>,
}

impl Record {
    /// What [`hash`](Self::hash) should be. `docs/formats.md` gives the same recipe in words.
    pub fn expected_hash(&self, room: &Room, previous: Hash) -> Hash {
        let mut hasher = Hasher::default();
        hasher
            .fixed(&previous.0)
            .text(&room.name)
            .text(&room.cartridge)
            .integer(self.position)
            .integer(self.at.branch)
            .integer(self.at.seq)
            .integer(self.time.micros())
            .text(&self.actor)
            .text(&self.command)
            .fixed(&self.request.0)
            .text(self.cause.as_deref().unwrap_or(""))
            .integer(self.commit_index)
            .integer(self.commit_size)
            .text(&self.cartridge_version)
            .text(&self.kind)
            .integer(self.version);

        hasher.integer(self.entities.len() as u64);
        for entity in &self.entities {
            hasher.text(entity);
        }
        hasher.text(&self.data).hash()
    }

    /// The checkout, if this record is a well-formed one.
    pub fn checkout(&self) -> Option<Checkout> {
        if self.kind != CHECKOUT {
            return None;
        }
        serde_json::from_str(&self.data).ok()
    }

    /// What a fold needs of it.
    pub fn event(&self) -> Event<'_> {
        Entry::from(self).event()
    }

    /// Whether this is the last record of its commit.
    pub fn ends_commit(&self) -> bool {
        self.commit_size.checked_sub(1) == Some(self.commit_index)
    }

    /// The bytes that count towards a commit's limit.
    #[doc(hidden)]
    pub fn weight(&self) -> usize {
        let entity_bytes: usize = self.entities.iter().map(|entity| entity.len()).sum();
        self.data.len() + entity_bytes
    }
}

/// The major version of the rules that a record names. An import may have given any text there.
pub fn major_of(cartridge_version: &str) -> Option<u32> {
    cartridge_version.split('.').next()?.parse().ok()
}

/// What a read model sees of a record, borrowed from its page.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    /// See [`Record::position`].
    pub position: u64,
    /// See [`Record::at`].
    pub at: At,
    /// See [`Record::time`].
    pub time: Time,
    /// See [`Record::actor`].
    pub actor: &'a str,
    /// See [`Record::kind`].
    pub kind: &'a str,
    /// See [`Record::version`].
    pub version: u32,
    /// See [`Record::data`].
    pub data: &'a str,
}

impl<'a> From<&'a Record> for Entry<'a> {
    fn from(record: &'a Record) -> Self {
        Self {
            position: record.position,
            at: record.at,
            time: record.time,
            actor: &record.actor,
            kind: &record.kind,
            version: record.version,
            data: &record.data,
        }
    }
}

impl<'a> Entry<'a> {
    /// What a fold needs of it.
    pub fn event(&self) -> Event<'a> {
        Event {
            kind: self.kind,
            version: self.version,
            data: self.data,
        }
    }
}
