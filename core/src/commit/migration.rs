//! The commit that brings a room up to a later major version of its rules.

use super::append::Append;
use super::draft::Commit;
use super::origin::Cause;
use crate::caller::ENGINE_ACTOR;
use crate::journal::{Head, RequestDigest};
use crate::limits::Limits;
use crate::refusal::Refusal;
use crate::state::RoomState;
use crate::time::Time;

/// Brings `state`, which is the room's at `head`, up to its cartridge's major version.
///
/// Returns the commit to store before any other; none if nothing needs to change. It refuses a room
/// that later rules have written to.
pub fn migration(
    head: &Head,
    state: &mut RoomState,
    time: Time,
    limits: Limits,
) -> Result<Option<Append>, Refusal> {
    state.check_not_newer()?;
    let batch = state.begin_migration()?;
    if batch.is_empty() {
        return Ok(None);
    }
    let cause = Cause::Migration(head.at);
    let mut commit = Commit::new(&cause.command_id(), RequestDigest::default())?.within(limits);
    let origin = cause.origin(ENGINE_ACTOR, time);
    commit.add(state, &origin, &batch)?;
    commit.update_listing(state, &origin)?;
    commit.after(head).map(Some)
}
