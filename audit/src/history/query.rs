//! What a search asks for, and what it answers.

use roomlog_core::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::found::Match;

/// The largest [`Search::limit`].
pub const MOST_MATCHES: usize = 10_000;

/// What to look for. An event must meet every condition that is given.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Search {
    /// In this room only.
    pub room: Option<String>,
    /// By this actor.
    pub actor: Option<String>,
    /// Touching this entity.
    pub entity: Option<String>,
    /// Of this type. Checkouts are listed only under `roomlog.Checkout`.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    /// At this time or later.
    pub since: Option<Time>,
    /// Before this time.
    pub until: Option<Time>,
    /// `dotted.path=value`, on the payload as shown. The value is compared as JSON, or else as text.
    pub field: Option<String>,
    /// List abandoned events too, in place of counting them.
    pub all_branches: Option<bool>,
    /// Match and show events as stored, not upcast.
    pub raw: Option<bool>,
    /// Matches in a page: 100 unless given, and at most 10,000. The parts of a split event stay together, even past it.
    pub limit: Option<usize>,
    /// The `next` of the page before.
    pub after: Option<String>,
}

/// One page of a search. Each room's matches are in journal order.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Matches {
    /// The events.
    pub matches: Vec<Match>,
    /// The matches on abandoned branches that this page passed over.
    pub abandoned: u64,
    /// The archived rooms that a search of all rooms leaves out. Only its first page counts them.
    pub archived_rooms: u64,
    /// The rooms that a search of all rooms could not read to their end, in this page.
    pub unreadable: Vec<UnreadableRoom>,
    /// A type that differs from the one asked for only in case or spaces, if that one is unknown.
    pub similar_type: Option<String>,
    /// Where the next page starts, unless the search has reached its end. That page may be empty.
    pub next: Option<String>,
}

/// Where a search had to leave a room.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct UnreadableRoom {
    /// The room's name.
    pub room: String,
    /// An event's address, or a journal position.
    pub place: String,
    /// What is wrong there.
    pub cause: String,
}
