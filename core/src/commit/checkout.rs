use serde_json::value::RawValue;

use super::draft::Commit;
use super::origin::{Cause, Origin};
use crate::engine::EngineEvent;
use crate::journal::{Point, Record};
use crate::refusal::Refusal;
use crate::state::RoomState;

/// A checkout with its slow work done. A host shows it to the GM before it is confirmed; a writer
/// and an import confirm it at once.
///
/// Its commit has the checkout's record, then the migration of the state at the target, and then
/// the timers that were pending there.
#[derive(Clone, Debug)]
pub struct PreparedCheckout {
    commit: Commit,
    target: Point,
}

impl PreparedCheckout {
    /// Starts an empty commit with a checkout of `target`. `state` is the room's there, and is
    /// migrated.
    pub fn new(
        mut commit: Commit,
        target: Point,
        state: &mut RoomState,
        origin: &Origin,
        reason: Option<&str>,
    ) -> Result<Self, Refusal> {
        commit.push_checkout(&target, state, origin, reason)?;
        if !commit.is_copying() {
            let migration = state.begin_migration()?;
            let origin = Cause::Migration(target.at).origin(&origin.actor, origin.time);
            commit.add(state, &origin, &migration)?;
        }
        Ok(Self { commit, target })
    }

    /// The events that migrate the target's state.
    pub fn migration(&self) -> &[Record] {
        &self.commit.records()[1..]
    }

    /// Dates the commit, and gives each timer the time that it had left at the target.
    pub fn confirm(self, state: &mut RoomState, origin: &Origin) -> Result<Commit, Refusal> {
        let Self { mut commit, target } = self;
        if commit.is_copying() {
            return Ok(commit);
        }
        commit.restamp(origin)?;

        let then = target.time.unwrap_or(origin.time);
        for (name, timer) in state.engine().timers().clone() {
            let restarted = EngineEvent::TimerSet {
                name,
                due: origin.time + timer.due.since(then),
                command: RawValue::from_string(timer.command).map_err(Refusal::invalid)?,
            };
            let cause = Cause::Timer(target.at.with_seq(timer.set_at));
            commit.event(state, &cause.origin(&origin.actor, origin.time), &restarted)?;
        }
        Ok(commit)
    }
}
