//! The list of rooms, live and archived, and what hosts have noted of each.

use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use axum::{Extension, Json};
use roomlog_core::{At, Error, Head, Refusal, Time, check_name};
use roomlog_event_store::Store;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::named_list::named_list;
use crate::server::auth::identity::Identity;
use crate::server::extract::{NoParams, Params, RoomName};
use crate::server::problem::Problem;
use crate::server::state::ServerState;

/// In rooms.
const DEFAULT_PAGE: usize = 100;
const LONGEST_PAGE: usize = 1000;

/// Which rooms to list.
#[derive(Deserialize, JsonSchema)]
pub(super) struct RoomsQuery {
    /// Only this one.
    room: Option<String>,
    /// Only rooms of this kind.
    only: Option<RoomKind>,
    /// The `next` of the page before.
    after: Option<String>,
    /// Rooms a page: 100 unless given, and at most 1,000.
    #[schemars(range(min = 1, max = 1000))]
    limit: Option<usize>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum RoomKind {
    /// Those that a host has.
    Hosted,
    Archived,
}

/// A page of rooms, by name.
#[derive(Serialize, JsonSchema)]
pub(super) struct Rooms {
    rooms: Vec<ListedRoom>,
    /// What to pass as `after` for the next page; null after the last.
    next: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct ListedRoom {
    room: String,
    cartridge: String,
    /// The current branch and its last event.
    at: At,
    /// Records on all branches.
    records: u64,
    /// The last record's time.
    time: Time,
    /// Whether its records are in an archive file, and only a marker is here.
    archived: bool,
    /// The host that has it loaded, or that stopped without letting it go.
    host: Option<String>,
    /// When its earliest timer is due.
    next_due: Option<Time>,
}

impl ListedRoom {
    fn live(head: Head) -> Self {
        Self {
            room: head.room.name.to_string(),
            cartridge: head.room.cartridge.to_string(),
            at: head.at,
            records: head.position,
            time: head.time,
            archived: false,
            host: head.owner.as_deref().map(Into::into),
            next_due: head.next_due,
        }
    }

    fn is_of(&self, kind: Option<RoomKind>) -> bool {
        match kind {
            None => true,
            Some(RoomKind::Hosted) => self.host.is_some(),
            Some(RoomKind::Archived) => self.archived,
        }
    }

    fn archived(marker: Head) -> Self {
        Self {
            archived: true,
            ..Self::live(marker)
        }
    }
}

pub(super) async fn rooms(
    State(server): State<Arc<ServerState>>,
    Extension(identity): Extension<Identity>,
    Params(query): Params<RoomsQuery>,
) -> Result<Json<Rooms>, Problem> {
    let limit = query.limit.unwrap_or(DEFAULT_PAGE);
    if !(1..=LONGEST_PAGE).contains(&limit) {
        return Err(Refusal::invalid("`limit` must be from 1 to 1,000").into());
    }
    let after = query.after.unwrap_or_default();
    if !after.is_empty() {
        check_name("room name", &after)?;
    }

    let mut rooms = match identity.confine(query.room)? {
        Some(room) => vec![one_room(server.store(), &room).await?],
        // One more than a page tells whether there is another page.
        None => rooms_after(server.store(), query.only, &after, limit + 1).await?,
    };
    rooms.retain(|listed| listed.room > after && listed.is_of(query.only));
    rooms.sort_by(|one, other| one.room.cmp(&other.room));

    let mut next = None;
    if rooms.len() > limit {
        rooms.truncate(limit);
        next = rooms.last().map(|last| last.room.clone());
    }
    Ok(Json(Rooms { rooms, next }))
}

async fn one_room(store: &Store, room: &str) -> Result<ListedRoom, Error> {
    if let Some(marker) = store.rooms().marker(store.key(room)).await?
        && marker.room.name == room
    {
        return Ok(ListedRoom::archived(marker));
    }
    let head = store.head(room).await?;
    Ok(ListedRoom::live(head))
}

/// Up to `limit` live rooms, and then as many archived ones.
async fn rooms_after(
    store: &Store,
    only: Option<RoomKind>,
    after: &str,
    limit: usize,
) -> Result<Vec<ListedRoom>, Error> {
    let rooms = store.rooms();
    let heads = match only {
        None => rooms.by_name(after, limit).await?,
        Some(RoomKind::Hosted) => rooms.hosted(after, limit).await?,
        Some(RoomKind::Archived) => Vec::new(),
    };
    let markers = match only {
        Some(RoomKind::Hosted) => Vec::new(),
        _ => rooms.markers(after, limit).await?,
    };

    let live = heads.into_iter().map(ListedRoom::live);
    let archived = markers.into_iter().map(ListedRoom::archived);
    Ok(live.chain(archived).collect())
}

pub(super) async fn diagnostics(
    State(server): State<Arc<ServerState>>,
    Extension(RoomName(room)): Extension<RoomName>,
    _: Params<NoParams>,
) -> Result<Response, Problem> {
    let head = server.store().head(&room).await?;
    let diagnostics = server.store().diagnostics().of_room(head.room.key).await?;
    Ok(named_list("diagnostics", diagnostics))
}
