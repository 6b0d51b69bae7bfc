//! What clients were told and what the database saw, for the checks at a run's end.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use roomlog::store::Hash;
use roomlog::{Error, Position, Time};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::determinism::database_time;
use crate::game::Build;

#[derive(Debug, Default)]
pub struct History {
    /// By room and command id.
    commands: BTreeMap<(&'static str, String), Fate>,
    pub views: Vec<SeenView>,
    pub previews: Vec<SeenPreview>,
    pub intents: Vec<SeenIntent>,
    pub appends: Vec<SeenAppend>,
    /// For each append that was left to land late, what tells whether its sender has died.
    pub late_senders: Vec<CancellationToken>,
    pub deliveries: Vec<SeenDelivery>,
    /// Every byte that a player got, in order, a message a line.
    pub heard_by_players: Vec<String>,
    /// The words of the document that a host confirmed, or showed to someone else.
    pub stored_words: BTreeSet<String>,
    /// The run of `privacy erase` that succeeded.
    pub erasure: Option<Span>,
    /// What `compact` took for damage.
    pub damage: Vec<Error>,
}

impl History {
    pub fn fate_mut(&mut self, room: &'static str, id: &str) -> &mut Fate {
        let fate = self.commands.entry((room, id.into()));
        fate.or_insert_with(|| Fate {
            first_sent: database_time(),
            acknowledged: Vec::new(),
            in_doubt: false,
            events: 0,
        })
    }

    /// Whether an append may land with nobody left who knows of it.
    pub fn has_orphaned_append(&self) -> bool {
        self.late_senders.iter().any(|died| died.is_cancelled())
    }

    /// By command id.
    pub fn fates(&self, room: &str) -> impl Iterator<Item = (&str, &Fate)> {
        self.commands
            .iter()
            .filter(move |((of_room, _), _)| *of_room == room)
            .map(|((_, id), fate)| (id.as_str(), fate))
    }
}

/// When something began and ended, by the true time.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub began: Time,
    pub ended: Time,
}

/// What a client was told of one command, over all its tries.
#[derive(Debug)]
pub struct Fate {
    pub first_sent: Time,
    pub acknowledged: Vec<Acknowledgement>,
    pub in_doubt: bool,
    /// How many of the game's events it was to add.
    pub events: usize,
}

#[derive(Debug)]
pub struct Acknowledgement {
    pub at: Position,
    pub time: Time,
}

#[derive(Debug)]
pub struct SeenView {
    pub room: &'static str,
    pub actor: String,
    /// That of the host that sent it.
    pub build: Build,
    pub at: Position,
    pub view: Value,
    /// Whether it came as a patch that changed nothing.
    pub is_unchanged: bool,
    /// Whether it was asked for after all else was over.
    pub is_last: bool,
}

#[derive(Debug)]
pub struct SeenPreview {
    pub room: &'static str,
    pub build: Build,
    pub preview: Value,
}

/// The first answer to an attack that was made offline.
#[derive(Debug)]
pub struct SeenIntent {
    pub room: &'static str,
    pub id: String,
    pub monster: String,
    /// That of the view that it was made on.
    pub made_at: Position,
    /// None if it was applied.
    pub refusal_code: Option<String>,
}

#[derive(Debug)]
pub struct SeenAppend {
    /// The process that made it.
    pub writer: Arc<str>,
    /// The room's owner at that moment.
    pub owner: Option<String>,
}

#[derive(Debug)]
pub struct SeenDelivery {
    pub room: String,
    pub position: u64,
    pub hash: Hash,
}
