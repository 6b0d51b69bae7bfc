//! The list of rooms, live and archived.

use axum::extract::State;
use axum::{Extension, Json};
use roomlog_core::{At, Head, Refusal, Time};
use roomlog_event_store::Store;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::extract::Asked;
use super::problem::Problem;
use super::{Identity, Server};

/// Which rooms to list.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Wanted {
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
    fn of(
        Head {
            room,
            at,
            position,
            time,
            ..
        }: Head,
        archived: bool,
    ) -> Self {
        let (room, cartridge) = (room.name.to_string(), room.cartridge.to_string());
        Self {
            room,
            cartridge,
            at,
            records: position,
            time,
            archived,
        }
    }
}

pub(super) async fn rooms(
    State(server): State<Server>,
    Extension(identity): Extension<Identity>,
    Asked(Wanted { room, after, limit }): Asked<Wanted>,
) -> Result<Json<Rooms>, Problem> {
    let (store, after, limit) = (
        server.store(),
        after.unwrap_or_default(),
        limit.unwrap_or(100),
    );
    if !(1..=1000).contains(&limit) {
        return Err(Refusal::invalid("`limit` must be from 1 to 1,000").into());
    }
    if !after.is_empty() {
        roomlog_core::check_name("room name", &after)?;
    }
    let mut rooms = match identity.confine(room)? {
        Some(room) => vec![one(store, &room).await?],
        None => {
            let live = store
                .rooms()
                .by_name(&after, limit + 1)
                .await?
                .into_iter()
                .map(|head| ListedRoom::of(head, false));
            let archived = store
                .rooms()
                .markers(&after, limit + 1)
                .await?
                .into_iter()
                .map(|head| ListedRoom::of(head, true));
            live.chain(archived).collect()
        }
    };
    rooms.retain(|listed| listed.room > after);
    rooms.sort_by(|one, other| one.room.cmp(&other.room));
    let next = (rooms.len() > limit).then(|| rooms[limit - 1].room.clone());
    rooms.truncate(limit);
    Ok(Json(Rooms { rooms, next }))
}

async fn one(store: &Store, room: &str) -> roomlog_core::Result<ListedRoom> {
    Ok(
        match store
            .rooms()
            .marker(store.key(room))
            .await?
            .filter(|marker| marker.room.name == room)
        {
            Some(marker) => ListedRoom::of(marker, true),
            None => ListedRoom::of(store.head(room).await?, false),
        },
    )
}
