//! The list of rooms, live and archived.

use std::sync::Arc;

use axum::extract::State;
use axum::{Extension, Json};
use roomlog_core::{At, Error, Head, Refusal, Time, check_name};
use roomlog_event_store::Store;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::server::auth::identity::Identity;
use crate::server::extract::Params;
use crate::server::problem::Problem;
use crate::server::state::ServerState;

/// Which rooms to list.
#[derive(Deserialize, JsonSchema)]
pub(super) struct RoomsQuery {
    /// Only this one.
    room: Option<String>,
    /// The `next` of the page before.
    after: Option<String>,
    /// Rooms a page: 100 unless given, and at most 1,000.
    #[schemars(range(min = 1, max = 1000))]
    limit: Option<usize>,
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
    let limit = query.limit.unwrap_or(100);
    if !(1..=1000).contains(&limit) {
        return Err(Refusal::invalid("`limit` must be from 1 to 1,000").into());
    }
    let after = query.after.unwrap_or_default();
    if !after.is_empty() {
        check_name("room name", &after)?;
    }

    let mut rooms = match identity.confine(query.room)? {
        Some(room) => vec![one_room(server.store(), &room).await?],
        // One more than a page tells whether there is another page.
        None => rooms_after(server.store(), &after, limit + 1).await?,
    };
    rooms.retain(|listed| listed.room > after);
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
async fn rooms_after(store: &Store, after: &str, limit: usize) -> Result<Vec<ListedRoom>, Error> {
    let heads = store.rooms().by_name(after, limit).await?;
    let markers = store.rooms().markers(after, limit).await?;

    let live = heads.into_iter().map(ListedRoom::live);
    let archived = markers.into_iter().map(ListedRoom::archived);
    Ok(live.chain(archived).collect())
}
