//! Loading a room, with back-off, and giving up on one.

use std::sync::Arc;
use std::time::Duration;

use rand::RngExt;
use roomlog_core::Code;
use roomlog_core::{Error, Refusal, Result};

use super::exploring::Exploring;
use super::jobs::{Job, Task};
use super::{
    Liveness, Load, Loaded, Machine, Moment, Note, Op, Operation, Output, Phase, Request, Table,
    absorbed,
};
use crate::fog::Fog;
use crate::{HostOptions, Rejection};

/// How long requests wait for a load that the database keeps failing. Most failovers are over by then.
const OUTAGE_PATIENCE: Duration = Duration::from_secs(5);

/// Whether the fault is the database's, and may be gone at any moment. A file or a role can be read-only for a while.
pub(super) fn is_outage(error: &Error) -> bool {
    error.is_transient()
        || matches!(error, Error::Refused(refusal) if refusal.code == Code::NotPermitted)
}

pub(super) struct Loading {
    began: Moment,
    /// The deadline counts from here, or a long room could never load.
    progressed: Moment,
    failures: u32,
    /// Tries that failed part-way through the room's events. Progress would else put the deadline off for ever.
    broken_off: u32,
    /// A failure is noted once, however often it repeats.
    last_failure: Option<Error>,
    attempt: Attempt,
}

enum Attempt {
    From(Moment),
    Running { op: Op, has_read_events: bool },
}

impl Loading {
    pub fn new(now: Moment) -> Self {
        Self {
            began: now,
            progressed: now,
            failures: 0,
            broken_off: 0,
            last_failure: None,
            attempt: Attempt::From(now),
        }
    }

    pub fn next_wake(&self, options: &HostOptions) -> Moment {
        let deadline = self.progressed + options.hydration_deadline;
        if let Attempt::From(retry) = self.attempt {
            retry.min(deadline)
        } else {
            deadline
        }
    }

    fn is_running(&self, op: Op) -> bool {
        matches!(self.attempt, Attempt::Running { op: running, .. } if running == op)
    }
}

impl Machine {
    pub(super) fn advance_loading(&mut self) {
        match self.phase {
            Phase::Loading(Loading { progressed, .. })
                if self.now >= progressed + self.options.hydration_deadline =>
            {
                self.abandon_for_now("deadline");
            }
            Phase::Loading(Loading {
                attempt: Attempt::From(retry),
                ..
            }) if self.now >= retry => {
                let op = self.start(Operation::Load);
                if let Phase::Loading(loading) = &mut self.phase {
                    loading.attempt = Attempt::Running {
                        op,
                        has_read_events: false,
                    };
                }
            }
            Phase::Abandoned(until, _) if self.now >= until => self.finish(),
            _ => {}
        }
    }

    pub(super) fn load_progressed(&mut self, op: Op, events: u64) {
        if let Phase::Loading(loading) = &mut self.phase
            && loading.is_running(op)
        {
            loading.progressed = self.now;
            if events > 0 {
                loading.attempt = Attempt::Running {
                    op,
                    has_read_events: true,
                };
            }
        }
    }

    pub(super) fn loaded(&mut self, op: Op, load: Result<Load>) {
        let Phase::Loading(loading) = &mut self.phase else {
            return;
        };
        if !loading.is_running(op) {
            return;
        }
        if let Attempt::Running {
            has_read_events: true,
            ..
        } = loading.attempt
        {
            loading.broken_off += 1;
        }
        loading.attempt = Attempt::From(self.now);
        match load {
            Ok(Load::Here(loaded)) => {
                let took = self.now.since(loading.began);
                self.serve(*loaded, took);
            }
            Ok(Load::Elsewhere(owner)) => self.deactivate("moved", &Rejection::Moved(owner)),
            Err(missing @ Error::NotFound(_)) => self.deactivate("not_found", &missing.into()),
            Err(error) if is_outage(&error) => self.ride_out(error),
            Err(error) => {
                self.note(Note::Trouble("load_failed", error.to_string()));
                self.abandon_for_good(error.into());
            }
        }
    }

    /// Tries again soon, for as long as anyone waits.
    fn ride_out(&mut self, outage: Error) {
        let Phase::Loading(loading) = &mut self.phase else {
            return;
        };
        let doubled = self
            .options
            .hydration_first_backoff
            .saturating_mul(2_u32.saturating_pow(loading.failures));
        // Rooms that failed together should not all come back together.
        let wait = doubled
            .min(self.options.hydration_longest_backoff)
            .mul_f32(self.dice.random_range(0.75..=1.0));
        loading.failures += 1;
        loading.attempt = Attempt::From(self.now + wait);

        let out_of_attempts = loading.broken_off >= self.options.hydration_attempts;
        let out_of_patience = self.now >= loading.began + OUTAGE_PATIENCE;
        if loading.last_failure.as_ref() != Some(&outage) {
            let reason = outage.to_string();
            loading.last_failure = Some(outage);
            self.note(Note::Trouble("load_failed", reason));
        }
        if out_of_attempts {
            self.abandon_for_now("attempts");
        } else if out_of_patience {
            self.put_off_requests();
            if self.audience.is_empty() && self.holds.is_empty() {
                self.abandon_for_now("outage");
            }
        }
    }

    /// Tells those who wait for an answer to ask again. Connections and holds stay.
    fn put_off_requests(&mut self) {
        let unavailable = Rejection::unavailable();
        self.drop_checkout(&unavailable);
        let stays = |request: &Request| matches!(request, Request::Join { .. } | Request::Hold);
        let mut tickets: Vec<_> = self
            .waiting
            .extract_if(.., |(_, request, _)| !stays(request))
            .map(|(ticket, ..)| ticket)
            .collect();
        tickets.extend(self.queue.drain(..).filter_map(|job| job.ticket));
        tickets.extend(self.deferred.drain(..).filter_map(|(_, job)| job.ticket));
        for ticket in tickets {
            self.answer(ticket, Err(unavailable.clone()));
        }
    }

    fn serve(
        &mut self,
        Loaded {
            head,
            hydrated,
            texts,
            explored,
        }: Loaded,
        took: Duration,
    ) {
        let (now, replayed) = (self.now, hydrated.replayed);
        // A snapshot that failed its checks is replaced at once, like one that is long overdue.
        let unsaved = if hydrated.ignored.is_empty() {
            replayed
        } else {
            replayed.max(self.options.snapshot_every)
        };
        self.note(Note::Loaded {
            snapshot: hydrated.snapshot,
            replayed,
            ignored: hydrated.ignored,
            took,
        });
        let state = Arc::new(hydrated.state);
        let mut fog = Fog::new(self.options.visibility_budget_bytes, explored);
        self.fog_before_reload
            .take()
            .iter()
            .for_each(|earlier| fog.inherit(earlier));
        let table = Table {
            head,
            state,
            texts_allowed: 0,
            fog,
            exploring: Exploring::default(),
            texts,
            trial: None,
            busy: None,
            verified: now,
            probed: now,
            timers_resume: now,
            timer_went_last: false,
            unsaved,
            saving: None,
        };
        if table.state.is_outdated() {
            self.queue.push_front(Job::own(Task::Migrate));
        }
        self.phase = Phase::Serving(Box::new(table));
        self.audience.start_over();
    }

    /// New rules must not run on a state that is in the old ones' terms.
    pub(super) fn fail_migration(&mut self, cause: &dyn std::fmt::Display) {
        self.note(Note::Trouble("migration_failed", cause.to_string()));
        let refusal = Refusal::new(
            Code::RoomUnreadable,
            "the room could not be migrated to this version of its rules",
        );
        self.abandon_for_good(refusal.into());
    }

    /// Drops the state and loads it again, under a new epoch. Requests and clients wait.
    pub(super) fn reload(&mut self, reason: &str) {
        self.note(Note::Trouble("reloading", reason.into()));
        self.queue.retain(|job| job.ticket.is_some());
        // A candidate holds personal texts, and an erasure is one reason for a reload.
        self.drop_built_checkout();
        if let Some(table) = self.phase.table() {
            self.fog_before_reload = Some(std::mem::take(&mut table.fog));
            for (ticket, request) in table.exploring.break_off() {
                self.waiting.push((ticket, request, self.now));
            }
        }
        self.set_phase(Phase::Loading(Loading::new(self.now)));
    }

    /// The database may be back at any moment, so the room refuses callers no longer than it would wait between tries.
    pub(super) fn abandon_for_now(&mut self, reason: &'static str) {
        let wait = self
            .options
            .hydration_absorption
            .min(self.options.hydration_longest_backoff);
        let refusal = Refusal::new(Code::HydrationAbandoned, "the room could not be loaded");
        self.abandon(reason, Rejection::Later(refusal, wait), wait);
    }

    /// Another try would fail in the same way, perhaps after a long replay.
    fn abandon_for_good(&mut self, rejection: Rejection) {
        self.abandon("permanent", rejection, self.options.hydration_absorption);
    }

    fn abandon(&mut self, reason: &'static str, rejection: Rejection, absorption: Duration) {
        let until = self.now + absorption;
        self.turn_everyone_away(&absorbed(&rejection, until, self.now));
        // Another host may be able to serve it, and must not send its callers here.
        self.unload(false);
        self.set_phase(Phase::Abandoned(until, rejection));
        self.enter(Liveness::Abandoned, reason);
    }

    pub(super) fn set_phase(&mut self, phase: Phase) {
        match std::mem::replace(&mut self.phase, phase) {
            Phase::Loading(Loading {
                attempt: Attempt::Running { op, .. },
                ..
            }) => self.outputs.push(Output::Cancel(op)),
            Phase::Serving(table) => self.outputs.push(Output::Discard(table)),
            _ => {}
        }
    }
}
