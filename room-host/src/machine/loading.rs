//! Loading a room, with back-off, and giving up on one.

use std::sync::Arc;

use rand::RngExt;
use roomlog_event_store::{Error, Refusal, Result, Time};

use super::jobs::{Job, Task};
use super::{Liveness, Load, Loaded, Machine, Note, Op, Operation, Output, Phase, Table, absorbed};
use crate::disclosure::Fog;
use crate::{HostOptions, Rejection};

pub(super) struct Loading {
    began: Time,
    /// The deadline counts from here, or a long room could never load.
    progressed: Time,
    failures: u32,
    attempt: Attempt,
}

enum Attempt {
    From(Time),
    Running(Op),
}

impl Loading {
    pub fn new(now: Time) -> Self {
        Self { began: now, progressed: now, failures: 0, attempt: Attempt::From(now) }
    }

    pub fn next_wake(&self, options: &HostOptions) -> Time {
        let deadline = self.progressed + options.hydration_deadline;
        if let Attempt::From(retry) = self.attempt { retry.min(deadline) } else { deadline }
    }

    fn is_running(&self, op: Op) -> bool {
        matches!(self.attempt, Attempt::Running(running) if running == op)
    }
}

impl Machine {
    pub(super) fn advance_loading(&mut self) {
        match self.phase {
            Phase::Loading(Loading { progressed, .. }) if self.now >= progressed + self.options.hydration_deadline => {
                self.abandon("deadline", None);
            }
            Phase::Loading(Loading { attempt: Attempt::From(retry), .. }) if self.now >= retry => {
                let op = self.start(Operation::Load);
                if let Phase::Loading(loading) = &mut self.phase {
                    loading.attempt = Attempt::Running(op);
                }
            }
            Phase::Abandoned(until, _) if self.now >= until => self.finish(),
            _ => {}
        }
    }

    pub(super) fn load_progressed(&mut self, op: Op) {
        if let Phase::Loading(loading) = &mut self.phase
            && loading.is_running(op)
        {
            loading.progressed = self.now;
        }
    }

    pub(super) fn loaded(&mut self, op: Op, load: Result<Load>) {
        let Phase::Loading(loading) = &mut self.phase else { return };
        if !loading.is_running(op) {
            return;
        }
        loading.attempt = Attempt::From(self.now);
        match load {
            Ok(Load::Here(loaded)) => {
                let took = self.now.since(loading.began);
                self.serve(*loaded, took);
            }
            Ok(Load::Elsewhere(owner)) => self.deactivate("moved", &Rejection::Moved(owner)),
            Err(missing @ Error::NotFound(_)) => self.deactivate("not_found", &missing.into()),
            Err(error) => {
                let options = &self.options;
                let wait = options.hydration_first_backoff.saturating_mul(2_u32.saturating_pow(loading.failures));
                // Rooms that failed together should not all come back together.
                let wait = wait.min(options.hydration_longest_backoff).mul_f32(self.dice.random_range(0.75..=1.0));
                (loading.failures, loading.attempt) = (loading.failures + 1, Attempt::From(self.now + wait));
                let exhausted = loading.failures >= options.hydration_attempts;
                self.note(Note::Trouble("load_failed", error.to_string()));
                if !error.is_transient() {
                    self.abandon("permanent", Some(error.into()));
                } else if exhausted {
                    self.abandon("attempts", None);
                }
            }
        }
    }

    fn serve(
        &mut self,
        Loaded { head, rules, hydrated, texts, explored, written_by }: Loaded,
        took: std::time::Duration,
    ) {
        let (now, replayed) = (self.now, hydrated.replayed);
        // A snapshot that failed its checks is replaced at once, like one that is long overdue.
        let unsaved = if hydrated.ignored.is_empty() { replayed } else { replayed.max(self.options.snapshot_every) };
        self.note(Note::Loaded { snapshot: hydrated.snapshot, replayed, ignored: hydrated.ignored, took });
        let state = Arc::new(hydrated.state);
        let mut fog = Fog::new(self.options.visibility_budget_bytes, explored);
        self.fog_before_reload.take().iter().for_each(|earlier| fog.inherit(earlier));
        let table = Table {
            rules,
            head,
            state,
            texts_allowed: 0,
            fog,
            remember_from: now,
            remembering: None,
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
        let migration = table.rules.migration(&table.state, written_by.as_deref());
        self.phase = Phase::Serving(Box::new(table));
        self.audience.start_over();
        match migration {
            Ok(batch) if batch.is_empty() => {}
            Ok(batch) => self.queue.push_front(Job::own(Task::Migrate(batch))),
            Err(refusal) => self.fail_migration(&refusal),
        }
    }

    /// New rules must not run on a state that is in the old ones' terms.
    pub(super) fn fail_migration(&mut self, cause: &dyn std::fmt::Display) {
        self.note(Note::Trouble("migration_failed", cause.to_string()));
        let refusal = Refusal::new("RoomUnreadable", "the room could not be migrated to this version of its rules");
        self.abandon("permanent", Some(refusal.into()));
    }

    /// Drops the state and loads it again, under a new epoch. Requests and clients wait.
    pub(super) fn reload(&mut self, reason: &str) {
        self.note(Note::Trouble("reloading", reason.into()));
        self.queue.retain(|job| job.ticket.is_some());
        // A candidate holds personal texts, and an erasure is one reason for a reload.
        self.drop_built_checkout();
        if let Some(table) = self.phase.table() {
            self.fog_before_reload = Some(std::mem::take(&mut table.fog));
        }
        self.set_phase(Phase::Loading(Loading::new(self.now)));
    }

    pub(super) fn abandon(&mut self, reason: &'static str, own: Option<Rejection>) {
        let absorption = self.options.hydration_absorption;
        let gave_up =
            || Rejection::Later(Refusal::new("HydrationAbandoned", "the room could not be loaded"), absorption);
        let (rejection, until) = (own.unwrap_or_else(gave_up), self.now + absorption);
        self.turn_everyone_away(&absorbed(&rejection, until, self.now));
        // Another host may be able to serve it, and must not send its callers here.
        self.unload(false);
        self.set_phase(Phase::Abandoned(until, rejection));
        self.enter(Liveness::Abandoned, reason);
    }

    pub(super) fn set_phase(&mut self, phase: Phase) {
        match std::mem::replace(&mut self.phase, phase) {
            Phase::Loading(Loading { attempt: Attempt::Running(op), .. }) => self.outputs.push(Output::Cancel(op)),
            Phase::Serving(table) => self.outputs.push(Output::Discard(table)),
            _ => {}
        }
    }
}
