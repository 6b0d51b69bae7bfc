//! Deciding whether a room is Active, rests as Dormant, or is let go.

use super::clocks::Clocks;
use super::next::Next;
use super::note::{Liveness, LivenessReason, Note};
use super::outbox::Outbox;
use super::phase::Phase;
use super::requests::Requests;
use super::room::LoadedRoom;
use crate::messages::Rejection;

#[derive(Debug, Default)]
pub(super) struct LivenessTracker {
    /// None until the first input.
    current: Option<Liveness>,
    /// Whether it was people, and not work, that last kept the room Active.
    kept_by_people: bool,
}

impl LivenessTracker {
    pub fn is_active(&self) -> bool {
        self.current == Some(Liveness::Active)
    }

    /// Makes the room Active, if it has a reason to be.
    pub fn wake(
        &mut self,
        phase: &mut Phase,
        requests: &Requests,
        clocks: Clocks,
        outbox: &mut Outbox,
    ) {
        let reason = match phase {
            Phase::Loading(_) => Some(LivenessReason::Hydration),
            Phase::Serving(room) => reason_to_be_active(room, requests, clocks),
            Phase::Abandoned(_) | Phase::Finished => None,
        };
        let Some(reason) = reason else {
            return;
        };

        let audience = &requests.audience;
        self.kept_by_people = audience.has_foreground() || audience.is_in_grace(clocks.monotonic);
        if self.current == Some(Liveness::Dormant)
            && let Some(room) = phase.room_mut()
        {
            // Another host may have taken the room while it rested.
            room.ownership.forget();
        }
        self.enter(Liveness::Active, reason, outbox);
    }

    /// Lets the room rest or go, if it has no reason to be Active.
    pub fn settle(
        &mut self,
        room: &LoadedRoom,
        requests: &mut Requests,
        clocks: Clocks,
        outbox: &mut Outbox,
    ) -> Next {
        if reason_to_be_active(room, requests, clocks).is_some() {
            return Next::Continue;
        }

        let reason = if self.kept_by_people {
            LivenessReason::GraceElapsed
        } else {
            LivenessReason::WorkDone
        };
        if !requests.audience.has_clients() {
            return Next::Deactivate(reason, Rejection::draining());
        }
        requests.audience.cancel_tick();
        self.enter(Liveness::Dormant, reason, outbox);
        Next::Continue
    }

    pub fn enter(&mut self, liveness: Liveness, reason: LivenessReason, outbox: &mut Outbox) {
        if self.current != Some(liveness) {
            self.current = Some(liveness);
            outbox.note(Note::Became(liveness, reason));
        }
    }
}

fn reason_to_be_active(
    room: &LoadedRoom,
    requests: &Requests,
    clocks: Clocks,
) -> Option<LivenessReason> {
    let audience = &requests.audience;
    if audience.has_foreground() {
        Some(LivenessReason::Foreground)
    } else if audience.is_in_grace(clocks.monotonic) {
        Some(LivenessReason::Request)
    } else if !requests.jobs.is_empty() || room.in_flight.job().is_some() {
        Some(LivenessReason::Work)
    } else if room.has_near_timer(clocks.database) {
        Some(LivenessReason::Timer)
    } else if requests.presence.next_due().is_some() {
        Some(LivenessReason::Presence)
    } else if requests.checkouts.is_pending() {
        Some(LivenessReason::Checkout)
    } else if audience.has_holds() || !audience.waiting.is_empty() || room.explored.has_requests() {
        Some(LivenessReason::Hold)
    } else {
        None
    }
}
