//! Active, Dormant and Deactivated.

use super::{Liveness, Machine, Moment, Note, Operation, Output, Phase};
use crate::Rejection;

impl Machine {
    pub(super) fn start_grace(&mut self) {
        self.grace_until = self.now + self.options.dormant_after;
    }

    /// Why the room must be Active, if it must.
    fn reason_to_be_active(&self) -> Option<&'static str> {
        let table = match &self.phase {
            Phase::Loading(_) => return Some("hydration"),
            Phase::Serving(table) => table,
            Phase::Abandoned(..) | Phase::Finished => return None,
        };
        let reasons = [
            (self.audience.has_foreground(), "foreground"),
            (self.now < self.grace_until, "request"),
            (
                !self.queue.is_empty()
                    || !self.deferred.is_empty()
                    || table.busy.as_ref().is_some_and(|busy| busy.has_job()),
                "work",
            ),
            (table.head.next_due.is_some(), "timer"),
            (self.checkouts.is_pending(), "checkout"),
            (
                !self.holds.is_empty()
                    || !self.waiting.is_empty()
                    || table.exploring.has_requests(),
                "hold",
            ),
        ];
        reasons
            .into_iter()
            .find_map(|(holds, reason)| holds.then_some(reason))
    }

    pub(super) fn wake_for_work(&mut self) {
        let Some(reason) = self.reason_to_be_active() else {
            return;
        };
        self.kept_by_people = self.audience.has_foreground() || self.now < self.grace_until;
        if self.liveness == Some(Liveness::Dormant)
            && let Some(table) = self.phase.table()
        {
            // Another host may have taken the room while it rested.
            (table.verified, table.probed) = (Moment::LONG_AGO, Moment::LONG_AGO);
        }
        self.enter(Liveness::Active, reason);
    }

    pub(super) fn settle_liveness(&mut self) {
        if self.phase.table().is_none() || self.reason_to_be_active().is_some() {
            return;
        }
        let reason = if self.kept_by_people {
            "grace_elapsed"
        } else {
            "work_done"
        };
        if self.audience.is_empty() {
            self.deactivate(reason, &Rejection::draining());
        } else {
            self.audience.next_tick = None;
            self.enter(Liveness::Dormant, reason);
        }
    }

    pub(super) fn enter(&mut self, liveness: Liveness, reason: &'static str) {
        if self.liveness.replace(liveness) != Some(liveness) {
            self.note(Note::Became(liveness, reason));
        }
    }

    /// Lets the append under way land, so that its sender gets a definite answer, and then lets the room go.
    pub(super) fn drain(&mut self) {
        match &self.phase {
            Phase::Serving(table) if table.busy.as_ref().is_some_and(|busy| busy.has_job()) => {
                self.drop_checkout(&Rejection::draining());
            }
            Phase::Abandoned(..) => self.finish(),
            Phase::Finished => {}
            _ => self.deactivate("drain", &Rejection::draining()),
        }
    }

    pub(super) fn deactivate(&mut self, reason: &'static str, rejection: &Rejection) {
        self.turn_everyone_away(rejection);
        self.unload(true);
        self.enter(Liveness::Deactivated, reason);
        self.finish();
    }

    /// Stores what players have explored, and a snapshot if one is wanted and due, and gives the room up.
    pub(super) fn unload(&mut self, with_snapshot: bool) {
        let Some(table) = self.phase.table() else {
            return;
        };
        let snapshot = (with_snapshot && table.unsaved > 0).then(|| table.state.clone());
        let (head, unload) = (
            table.head.clone(),
            Operation::Unload(table.head.clone(), snapshot),
        );
        if table.exploring.is_writing() {
            table.fog.mark_all_unsaved();
        }
        let explored = table.fog.take_unsaved();
        self.start(if explored.is_empty() {
            unload
        } else {
            Operation::Remember(head, explored, Some(Box::new(unload)))
        });
    }

    pub(super) fn finish(&mut self) {
        self.set_phase(Phase::Finished);
        self.outputs.push(Output::Exit);
    }
}
