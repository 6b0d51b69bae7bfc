//! Building the commit of a checkout, which opens a new branch at an earlier point.

use serde_json::value::RawValue;

use super::draft::Commit;
use super::origin::{Cause, Origin};
use crate::cartridge::Batch;
use crate::engine::EngineEvent;
use crate::journal::{At, Point, Record};
use crate::refusal::Refusal;
use crate::state::RoomState;

/// A checkout with its slow work done. A host shows it to the GM before it is confirmed; a writer
/// and an import confirm it at once.
///
/// Its commit has the checkout's record, the migration of the state at the target, what the rules
/// carry over, and the timers that were pending there. A take-back's own events come last.
#[derive(Clone, Debug)]
pub struct PreparedCheckout {
    commit: Commit,
    target: Point,
    migration_events: usize,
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
        Ok(Self {
            migration_events: commit.records().len() - 1,
            commit,
            target,
        })
    }

    /// Adds what the rules keep of the state that is abandoned, which is the room's at `head`. An
    /// import does not ask: its history says all that happened.
    pub fn carry_over(
        &mut self,
        state: &mut RoomState,
        head: At,
        abandoned: &RoomState,
        origin: &Origin,
    ) -> Result<(), Refusal> {
        let carried = state.carry_over(abandoned)?;
        let origin = Cause::Carried(head).origin(&origin.actor, origin.time);
        self.commit.add(state, &origin, &carried)?;
        self.commit.update_listing(state, &origin)
    }

    /// The records so far.
    pub fn records(&self) -> &[Record] {
        self.commit.records()
    }

    /// The events that migrate the target's state.
    pub fn migration(&self) -> &[Record] {
        let after_checkout = &self.commit.records()[1..];
        &after_checkout[..self.migration_events]
    }

    /// Dates the commit, and gives each timer the time that it had left at the target.
    pub fn confirm(self, state: &mut RoomState, origin: &Origin) -> Result<Commit, Refusal> {
        let Self {
            mut commit, target, ..
        } = self;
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

    /// Confirms a take-back, and adds the events that its decision gave to follow it.
    pub fn confirm_with(
        self,
        state: &mut RoomState,
        origin: &Origin,
        batch: &Batch,
    ) -> Result<Commit, Refusal> {
        let mut commit = self.confirm(state, origin)?;
        let batch = Batch {
            events: state
                .engine()
                .without_idle_cancellations(batch.events.clone())?,
            ..batch.clone()
        };
        commit.add(state, origin, &batch)?;
        commit.update_listing(state, origin)?;
        Ok(commit)
    }
}
