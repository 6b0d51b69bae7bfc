//! Finding someone a seat in any open room.

use roomlog_core::{Caller, Cartridge, Code, Entrance, Refusal};
use roomlog_room_host::{Acknowledged, Rejection};
use serde_json::value::RawValue;

use super::index::{self, Filter};
use crate::server::state::ServerState;

/// Rooms that may refuse before the search ends. Each may have to be loaded.
const MOST_TRIES: usize = 16;

/// Of those, the ones that were listed last, so that old rooms which refuse everyone hide no others.
const NEWEST_TRIES: usize = 4;

/// How many of the caller's latest rooms are searched for an earlier try of the same command.
const LATEST_ROOMS: usize = 4;

/// Returns the room's name.
pub(in crate::server) async fn find_seat(
    server: &ServerState,
    cartridge: &Cartridge,
    caller: &Caller,
    id: &str,
    command: &RawValue,
    filter: &Filter,
) -> Result<(String, Acknowledged), Rejection> {
    let parsed = cartridge.read_command(command.get())?;
    cartridge.check_entrance(Entrance::Listed, &parsed)?;

    let open = index::open_rooms(server, cartridge.name(), filter, None).await?;
    let mut rooms: Vec<_> = open.rooms.into_iter().map(|open| open.room).collect();
    if rooms.len() > MOST_TRIES {
        rooms.drain(MOST_TRIES - NEWEST_TRIES..rooms.len() - NEWEST_TRIES);
    }
    let first_try = room_of_first_try(server, cartridge, caller, id, &rooms).await?;
    if let Some(first_try) = &first_try {
        rooms.insert(0, first_try.clone());
    }

    // Whoever they are, a match takes them only into a room that is still listed.
    let host = server.host.for_visitors();
    let mut answer = Refusal::new(Code::NotOpen, "no open room has a seat for you").into();
    for room in rooms {
        let entering = host.enter(&room, caller, id, command.to_owned(), Entrance::Listed);
        match entering.await {
            Ok(done) => return Ok((room, done)),
            // Its sender can mend that, and should not take it for a lack of seats.
            Err(Rejection::Refused(invalid)) if invalid.code == Code::InvalidInput => {
                answer = invalid.into();
            }
            Err(Rejection::Refused(_)) => {}
            Err(busy) if has_stored_nothing(&busy) && first_try.as_ref() != Some(&room) => {
                answer = busy;
            }
            Err(rejection) => return Err(rejection),
        }
    }
    Err(answer)
}

fn has_stored_nothing(rejection: &Rejection) -> bool {
    matches!(
        rejection.kind(),
        Code::Overloaded | Code::HydrationAbandoned
    )
}

/// For a retry: the room that has stored this command already.
///
/// The index shows a join and the end of its room's listing together. So that room is among those
/// that were found open, or else among the caller's own, which are read afterwards.
async fn room_of_first_try(
    server: &ServerState,
    cartridge: &Cartridge,
    caller: &Caller,
    id: &str,
    open: &[String],
) -> Result<Option<String>, Rejection> {
    let entered = index::entered_rooms(server, cartridge.name(), &caller.actor).await?;
    let latest = entered.iter().take(LATEST_ROOMS).map(|one| &one.room);

    let store = server.store();
    for room in latest.chain(open) {
        let receipt = store.journal().receipt(store.key(room), id).await?;
        if receipt.is_some() {
            return Ok(Some(room.clone()));
        }
    }
    Ok(None)
}
