//! Finding someone a seat in any open room.

use roomlog_core::{Caller, Cartridge, Code, Entrance, Refusal};
use roomlog_room_host::{Acknowledged, Rejection};
use serde_json::value::RawValue;

use super::index::{self, Filter};
use crate::server::state::ServerState;

/// Rooms that may refuse before the search ends. Each may have to be loaded.
const MOST_TRIES: usize = 16;

/// Of the caller's own rooms, those in which a retry's first try is looked for.
const LATEST_ROOMS: usize = 4;

/// Returns the room's name.
pub(in crate::server) async fn find_seat(
    server: &ServerState,
    cartridge: &Cartridge,
    caller: &Caller,
    (id, command): (&str, &RawValue),
    filter: &Filter,
) -> Result<(String, Acknowledged), Rejection> {
    cartridge.check_entrance(Entrance::Listed, &cartridge.read_command(command.get())?)?;

    let open = index::open_rooms(server, cartridge.name(), filter, None).await?;
    let mut rooms: Vec<_> = open.rooms.into_iter().map(|open| open.room).collect();
    rooms.truncate(MOST_TRIES);
    if let Some(first_try) = room_of_first_try(server, cartridge, caller, id, &rooms).await? {
        rooms.insert(0, first_try);
    }

    // Whoever they are, a match takes them only into a room that is still listed.
    let host = server.host.for_visitors();
    let mut refusal = Refusal::new(Code::NotOpen, "no open room has a seat for you");
    for room in rooms {
        match host
            .enter(&room, caller, id, command.to_owned(), Entrance::Listed)
            .await
        {
            Ok(done) => return Ok((room, done)),
            // Its sender can mend that, and should not take it for a lack of seats.
            Err(Rejection::Refused(invalid)) if invalid.code == Code::InvalidInput => {
                refusal = invalid
            }
            Err(Rejection::Refused(_)) => {}
            Err(rejection) => return Err(rejection),
        }
    }
    Err(refusal.into())
}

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
        if store
            .journal()
            .receipt(store.key(room), id)
            .await?
            .is_some()
        {
            return Ok(Some(room.clone()));
        }
    }
    Ok(None)
}
