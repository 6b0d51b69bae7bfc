//! Joins, holds and reads that wait for the room to be loaded, or for a recheck.

use roomlog_core::{Caller, Time};
use smol_str::SmolStr;

use super::clocks::Moment;
use super::io::Ticket;

/// Oldest first.
#[derive(Default)]
pub(super) struct WaitingList(Vec<Waiter>);

pub(super) struct Waiter {
    pub ticket: Ticket,
    pub wanted: Wanted,
    since: Moment,
}

pub(super) enum Wanted {
    View {
        viewer: Caller,
        is_visitor: bool,
    },
    State,
    StateFor {
        caller: Caller,
        is_visitor: bool,
    },
    Expulsion {
        actor: SmolStr,
        until: Time,
    },
    /// A join or a hold.
    Admission,
}

impl WaitingList {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn wants_view(&self) -> bool {
        let mut waiters = self.0.iter();
        waiters.any(|waiter| matches!(waiter.wanted, Wanted::View { .. }))
    }

    /// When the oldest began to wait.
    pub fn since(&self) -> Option<Moment> {
        self.0.first().map(|waiter| waiter.since)
    }

    pub fn add(&mut self, ticket: Ticket, wanted: Wanted, now: Moment) {
        self.0.push(Waiter {
            ticket,
            wanted,
            since: now,
        });
    }

    pub fn remove(&mut self, ticket: Ticket) {
        self.0.retain(|waiter| waiter.ticket != ticket);
    }

    pub fn take_all(&mut self) -> Vec<Waiter> {
        std::mem::take(&mut self.0)
    }

    /// Takes out all but the joins and holds.
    pub fn take_reads(&mut self) -> Vec<Ticket> {
        self.0
            .extract_if(.., |waiter| !matches!(waiter.wanted, Wanted::Admission))
            .map(|waiter| waiter.ticket)
            .collect()
    }
}
