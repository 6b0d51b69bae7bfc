//! What keeps a room from being archived or deleted.

use roomlog_core::{Head, Result};
use roomlog_event_store::{RoomData, Store};

/// Why the room should stay, as a clause for a message. A host that takes the room after this look
/// raises its epoch, which stops the removal too.
pub(crate) async fn reason_to_stay(
    store: &Store,
    owners: &[&dyn RoomData],
    head: &Head,
) -> Result<Option<String>> {
    let room = &head.room;
    if let Some(host) = &head.owner {
        return Ok(Some(format!(
            "{room} is in play: the host {host} has loaded it, or stopped without letting it go"
        )));
    }
    if let Some(due) = head.next_due {
        return Ok(Some(format!(
            "{room} is in play: it has a timer that is due at {due}"
        )));
    }
    for owner in owners {
        if let Some(objection) = owner.objection(store, head).await? {
            return Ok(Some(objection));
        }
    }
    Ok(None)
}
