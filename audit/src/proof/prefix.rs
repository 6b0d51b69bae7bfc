//! What an anchor says of one room.

use std::collections::BTreeMap;

use roomlog_core::{Hash, Time};
use roomlog_event_store::Deletion;
use serde::{Deserialize, Serialize};

/// Prefixes by the room's name.
pub(super) type Prefixes = BTreeMap<String, Prefix>;

/// The start of a room's journal that an anchor vouches for.
#[derive(Clone, Debug)]
pub(super) struct Prefix {
    pub head: HashAtPosition,
    /// Heads from earlier anchors that the room could not be held to, because it was archived.
    pub earlier: Vec<HashAtPosition>,
    pub archived: bool,
    pub deleted: Option<DeletedBy>,
    /// None in an anchor of the first format.
    pub cartridge: Option<String>,
    /// None in the first format, and for an archived room that no earlier anchor saw.
    pub texts: Option<AnchoredTexts>,
}

impl Prefix {
    /// Every hash that the journal must have.
    pub fn links(&self) -> impl Iterator<Item = &HashAtPosition> {
        self.earlier.iter().chain([&self.head])
    }

    /// The prefix of a room that is now a marker at `head`. Nothing shows yet that the marker
    /// continues `previous`.
    pub fn of_marker(head: HashAtPosition, cartridge: &str, previous: Option<&Self>) -> Self {
        let mut earlier = Vec::new();
        if let Some(previous) = previous {
            earlier.extend(previous.links().filter(|link| **link != head));
        }
        Self {
            head,
            earlier,
            archived: true,
            deleted: None,
            cartridge: Some(cartridge.into()),
            texts: previous.and_then(|previous| previous.texts.clone()),
        }
    }
}

impl From<&Deletion> for Prefix {
    fn from(deletion: &Deletion) -> Self {
        Self {
            head: HashAtPosition {
                position: deletion.position,
                hash: deletion.hash,
            },
            earlier: Vec::new(),
            archived: false,
            deleted: Some(DeletedBy::of(deletion)),
            cartridge: Some(deletion.cartridge.clone()),
            texts: None,
        }
    }
}

/// Who deleted a room, and when.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct DeletedBy {
    actor: String,
    time: Time,
}

impl DeletedBy {
    pub fn of(deletion: &Deletion) -> Self {
        Self {
            actor: deletion.actor.clone(),
            time: deletion.time,
        }
    }
}

/// A record's hash, which vouches for all before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct HashAtPosition {
    pub position: u64,
    pub hash: Hash,
}

/// Which personal texts a room had, whose they were, and which of them were erased. No hash in the
/// journal says so.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct AnchoredTexts {
    /// The texts are those that records up to here brought.
    pub position: u64,
    /// How many of the anchor's erasures, from the first, had been through the room.
    pub erasures: usize,
    #[serde(flatten)]
    pub all: TextSet,
    /// By subject. In the file each has a line of its own.
    #[serde(skip)]
    pub erased: BTreeMap<String, TextSet>,
}

/// Stands for some of a room's texts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct TextSet {
    pub count: u64,
    pub digest: Hash,
}
