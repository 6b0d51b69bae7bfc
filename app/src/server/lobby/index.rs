//! The read model of the rooms that are open, and of who came into which.

use std::collections::BTreeMap;
use std::time::Duration;

use roomlog_core::{At, ENGINE_PREFIX, EngineEvent, Entry, Refusal, Result, Time, variant};
use roomlog_projections::{AnyRoom, Projection, Query, Rows};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use crate::server::state::ServerState;

const LISTING_KEY: &str = "listing";
const BY_CARTRIDGE: &str = "listed_for,since";
const BY_ENTRANT: &str = "entrant,since";

/// Rooms that one query looks at, and so the most in a page.
const PAGE: usize = 100;

/// Queries for one page, while a filter leaves it empty.
const QUERIES_A_PAGE: usize = 10;

/// How long an answer waits for the index to show what it did. With no worker, it never will.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

/// The stock projection `lobby_rooms`. A binary has it if any of its cartridges has a lobby.
pub(crate) struct LobbyRooms;

/// A room's listing, or someone's coming in.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct LobbyRow {
    /// When the room was listed, or they came.
    since: Time,
    /// The room's cartridge.
    listed_for: Option<String>,
    listing: Option<Box<RawValue>>,
    /// A hash of the cartridge and the actor, which together may be too long for an index.
    entrant: Option<String>,
}

impl Projection for LobbyRooms {
    const NAME: &str = "lobby_rooms";
    const INDEXES: &[&str] = &[BY_CARTRIDGE, BY_ENTRANT];
    type Source = AnyRoom;
    type Row = LobbyRow;

    fn project((): (), record: &Entry, rows: &mut Rows<LobbyRow>) -> Result<(), Refusal> {
        if !record.kind.starts_with(ENGINE_PREFIX) {
            return Ok(());
        }
        let empty = LobbyRow {
            since: record.time,
            listed_for: None,
            listing: None,
            entrant: None,
        };

        match variant::decode(record.kind, record.data)? {
            EngineEvent::Listed { listing: None, .. } => rows.remove(LISTING_KEY),
            EngineEvent::Listed { cartridge, listing } => {
                let row = rows.get_or_insert_with(LISTING_KEY, || empty)?;
                row.listed_for = Some(cartridge.into());
                row.listing = listing;
                Ok(())
            }
            EngineEvent::Entered { cartridge } => {
                let entrant = Some(entrant(&cartridge, record.actor));
                rows.insert(&format!("@{}", record.actor), LobbyRow { entrant, ..empty })
            }
            _ => Ok(()),
        }
    }
}

fn entrant(cartridge: &str, actor: &str) -> String {
    hex::encode(&Sha256::digest(format!("{cartridge}\n{actor}"))[..16])
}

/// The values that a listing's fields must have.
pub(crate) type Filter = Map<String, Value>;

/// A page of open rooms, those that have waited longest first.
#[derive(Serialize, JsonSchema)]
pub(crate) struct OpenRooms {
    pub rooms: Vec<OpenRoom>,
    /// What to pass as `after` for the next page; null after the last.
    pub next: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct OpenRoom {
    pub room: String,
    /// When it was listed.
    since: Time,
    /// What its rules publish about it.
    listing: Box<RawValue>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct EnteredRoom {
    pub room: String,
    /// When the caller last came in through the lobby.
    since: Time,
}

pub(in crate::server) async fn open_rooms(
    server: &ServerState,
    cartridge: &str,
    filter: &Filter,
    after: Option<String>,
) -> Result<OpenRooms> {
    server.wake();
    let mut page = OpenRooms {
        rooms: Vec::new(),
        next: after,
    };
    for _ in 0..QUERIES_A_PAGE {
        let query = Query {
            index: Some(BY_CARTRIDGE.into()),
            within: Some(cartridge.into()),
            limit: Some(PAGE),
            after: page.next,
            ..Query::default()
        };
        let found = server.projections.query(LobbyRooms::NAME, &query).await?;
        page.next = found.next;

        for row in found.rows {
            let data: LobbyRow = serde_json::from_str(&row.data).map_err(Refusal::invalid)?;
            if let Some(listing) = data.listing.filter(|listing| fits(listing, filter)) {
                page.rooms.push(OpenRoom {
                    room: row.room,
                    since: data.since,
                    listing,
                });
            }
        }
        if !page.rooms.is_empty() || page.next.is_none() {
            break;
        }
    }
    Ok(page)
}

fn fits(listing: &RawValue, filter: &Filter) -> bool {
    let fields: BTreeMap<String, Value> = serde_json::from_str(listing.get()).unwrap_or_default();
    filter
        .iter()
        .all(|(name, wanted)| fields.get(name) == Some(wanted))
}

/// The latest rooms that an actor has come into, newest first.
pub(in crate::server) async fn entered_rooms(
    server: &ServerState,
    cartridge: &str,
    actor: &str,
) -> Result<Vec<EnteredRoom>> {
    server.wake();
    let query = Query {
        index: Some(BY_ENTRANT.into()),
        within: Some(entrant(cartridge, actor)),
        descending: Some(true),
        limit: Some(PAGE),
        ..Query::default()
    };
    let found = server.projections.rows::<LobbyRooms>(&query).await?;
    let rooms = found.rows.into_iter().map(|row| EnteredRoom {
        room: row.room,
        since: row.data.since,
    });
    Ok(rooms.collect())
}

/// Waits a little for the index to reach `at`, so that the next player finds the room as it now is.
pub(in crate::server) async fn wait_to_show(server: &ServerState, room: &str, at: At) {
    let waiting = server
        .projections
        .wait_for(LobbyRooms::NAME, room, at, LONGEST_WAIT);
    if let Err(error) = waiting.await {
        tracing::debug!(%room, "the lobby is behind: {error}");
    }
}
