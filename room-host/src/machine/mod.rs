//! One room as a state machine. It does no I/O and reads no clock: [`Input`]s and the time go in, [`Output`]s come out.

mod audience;
mod candidate;
mod checkout;
mod clocks;
mod exploring;
mod intents;
mod io;
mod jobs;
mod lateness;
mod liveness;
mod loading;
mod storing;

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::ChaCha12Rng;
use roomlog_core::{Head, RoomState, Texts, Time};

pub use self::audience::TICK;
pub use self::candidate::{Blueprint, Candidate};
pub use self::clocks::{Clocks, Moment};
pub use self::io::{
    Answer, Input, Liveness, Load, Loaded, Note, Op, Operation, Outcome, Output, Request, Ticket,
};

use self::audience::Audience;
use self::checkout::Checkouts;
use self::exploring::Exploring;
use self::jobs::{Job, SendersView, Task};
use self::lateness::RefusedIntents;
use self::loading::Loading;
use self::storing::Busy;
use crate::fog::Fog;
use crate::{HostOptions, Rejection};

/// Requests that may wait in one room, of all kinds together: one from each of its connections.
pub(crate) const WAITING: usize = 1024;

/// How often whatever waits for a timer looks at the database's clock, which may have been set meanwhile.
pub(crate) const CLOCK_WATCH: Duration = Duration::from_secs(1);

/// A room.
pub struct Machine {
    options: Arc<HostOptions>,
    now: Moment,
    /// By the database's clock. No duration is measured with it.
    time: Time,
    outputs: Vec<Output>,
    last_op: Op,
    dice: ChaCha12Rng,
    phase: Phase,
    /// None until the first input.
    liveness: Option<Liveness>,
    grace_until: Moment,
    /// Whether it was people, and not work, that last kept the room Active.
    kept_by_people: bool,
    /// The requests that have no answer yet.
    unanswered: BTreeSet<Ticket>,
    holds: BTreeSet<Ticket>,
    /// Joins, holds and reads that wait for the room to be loaded, or for a recheck; each with since when.
    waiting: Vec<(Ticket, Request, Moment)>,
    queue: VecDeque<Job>,
    /// Effect batches, with when they are due, soonest first.
    deferred: VecDeque<(Moment, Job)>,
    audience: Audience,
    checkouts: Checkouts,
    refused_intents: RefusedIntents,
    draining: bool,
    /// It may hold explored cells that were not stored yet.
    fog_before_reload: Option<Fog>,
}

enum Phase {
    Loading(Loading),
    Serving(Box<Table>),
    /// Refuses everything until then. Retries do not extend it.
    Abandoned(Moment, Rejection),
    Finished,
}

/// A loaded room.
struct Table {
    head: Head,
    /// The state after everything that is durable. Only this is ever shown.
    state: Arc<RoomState>,
    /// The personal texts that it refers to, and how many there may be before those that it no longer does are dropped.
    texts: Texts,
    texts_allowed: usize,
    fog: Fog,
    exploring: Exploring,
    /// A second copy, which events are folded into before they are stored. None when it may differ.
    trial: Option<RoomState>,
    /// The one append or probe under way.
    busy: Option<Busy>,
    /// When the database last showed that the room is still this host's, and when it was last asked.
    verified: Moment,
    probed: Moment,
    /// No timer fires before this, after one could not be stored.
    timers_resume: Moment,
    timer_went_last: bool,
    /// Events since the last snapshot, and the snapshot being stored.
    unsaved: u64,
    saving: Option<Op>,
}

impl Machine {
    /// A room that starts loading with its first input. `seed` decides its dice, and must be secret.
    pub fn new(options: Arc<HostOptions>, seed: [u8; 32], clocks: Clocks) -> Self {
        let now = clocks.monotonic;
        Self {
            options,
            now,
            time: clocks.database,
            outputs: Vec::new(),
            last_op: 0,
            dice: ChaCha12Rng::from_seed(seed),
            phase: Phase::Loading(Loading::new(now)),
            liveness: None,
            grace_until: now,
            kept_by_people: false,
            unanswered: BTreeSet::new(),
            holds: BTreeSet::new(),
            waiting: Vec::new(),
            queue: VecDeque::new(),
            deferred: VecDeque::new(),
            audience: Audience::default(),
            checkouts: Checkouts::default(),
            refused_intents: RefusedIntents::default(),
            draining: false,
            fog_before_reload: None,
        }
    }

    /// Takes one input with the clocks as they are now, and does all that is then due.
    pub fn handle(&mut self, input: Input, clocks: Clocks) -> Vec<Output> {
        self.now = clocks.monotonic;
        self.time = clocks.database;
        match input {
            Input::Request {
                ticket,
                request,
                connected,
            } => self.request(ticket, request, connected),
            Input::Visible(client, visible) => self.set_visible(client, visible),
            Input::Leave(ticket) => self.leave(ticket),
            Input::Progress(op, events) => {
                self.load_progressed(op, events);
                self.build_progressed(op, events);
            }
            Input::Done(op, Outcome::Loaded(load)) => self.loaded(op, load),
            Input::Done(op, Outcome::Appended(appended)) => self.appended(op, appended),
            Input::Done(op, Outcome::Probed(probed)) => self.probed(op, probed),
            Input::Done(op, Outcome::Built(candidate)) => self.built(op, candidate),
            Input::Done(op, Outcome::Saved) => self.saved(op),
            Input::Done(op, Outcome::Remembered(stored)) => self.explored_stored(op, stored),
            Input::Drain => self.draining = true,
            Input::Wake => {}
        }
        self.advance();
        std::mem::take(&mut self.outputs)
    }

    /// When the machine next needs [`Input::Wake`]. A Dormant room never does.
    pub fn next_wake(&self) -> Option<Moment> {
        match &self.phase {
            _ if self.draining => None,
            Phase::Loading(loading) => Some(loading.next_wake(&self.options)),
            Phase::Abandoned(until, _) => Some(*until),
            Phase::Finished => None,
            Phase::Serving(table) => {
                let grace = (self.grace_until > self.now).then_some(self.grace_until);
                let others = [
                    grace,
                    self.audience.next_tick,
                    self.checkouts.next_wake(),
                    self.patience_ends(),
                    table.next_write_of_explored(),
                ];
                let when_free = [
                    self.deferred.front().map(|(due, _)| *due),
                    self.next_look_at_timers(table),
                    self.next_recheck(table),
                ];
                others
                    .into_iter()
                    .chain(when_free.into_iter().filter(|_| table.busy.is_none()))
                    .flatten()
                    .min()
            }
        }
    }

    fn next_look_at_timers(&self, table: &Table) -> Option<Moment> {
        let wait = table.head.next_due?.since(self.time).min(CLOCK_WATCH);
        Some((self.now + wait).max(table.timers_resume))
    }

    fn request(&mut self, ticket: Ticket, request: Request, connected: bool) {
        self.unanswered.insert(ticket);
        match &self.phase {
            Phase::Abandoned(until, rejection) if self.now < *until => {
                return self.answer(ticket, Err(absorbed(rejection, *until, self.now)));
            }
            Phase::Abandoned(..) => self.phase = Phase::Loading(Loading::new(self.now)),
            _ if self.draining || matches!(self.phase, Phase::Finished) => {
                return self.answer(ticket, Err(Rejection::draining()));
            }
            _ if self.unanswered.len() > WAITING => {
                return self.answer(ticket, Err(Rejection::overloaded()));
            }
            _ => {}
        }
        if !connected
            && !matches!(
                request,
                Request::Effect { .. } | Request::Join { .. } | Request::Hold
            )
        {
            self.start_grace();
        }
        let admitted = match request {
            Request::Command {
                caller,
                id,
                command,
            } => self.enqueue(ticket, Task::command(caller, id, command)),
            Request::CommandFromView {
                caller,
                id,
                command,
                client,
                seen,
            } => {
                let view = SendersView::new(client, seen, self.now);
                self.enqueue_from_view(ticket, Task::command(caller, id, command), view)
            }
            Request::Intents {
                caller,
                at,
                intents,
            } => self.enqueue(ticket, Task::intents(caller, at, intents)),
            Request::Effect {
                actor,
                id,
                premise,
                batch,
            } => self.enqueue(ticket, Task::effect(actor, id, premise, batch)),
            Request::Confirm { caller, candidate } => {
                self.enqueue(ticket, Task::confirm(caller, &candidate))
            }
            Request::Prepare { caller, to, reason } => self.prepare(ticket, caller, to, reason),
            Request::Cancel(caller) => caller
                .must_be_gm()
                .map(|()| self.cancel_checkout(ticket))
                .map_err(Into::into),
            Request::View(_) | Request::Read | Request::Join { .. } | Request::Hold => {
                self.await_state(ticket, request)
            }
        };
        if let Err(rejection) = admitted {
            self.answer(ticket, Err(rejection));
        }
    }

    fn advance(&mut self) {
        if self.draining {
            return self.drain();
        }
        self.wake_for_work();
        self.advance_loading();
        self.advance_checkout();
        self.advance_jobs();
        self.advance_audience();
        self.note_fog();
        self.store_explored();
        self.settle_liveness();
    }

    fn answer(&mut self, ticket: Ticket, answer: Result<Answer, Rejection>) {
        if self.unanswered.remove(&ticket) {
            self.outputs.push(Output::Answer(ticket, answer));
        }
    }

    fn start(&mut self, operation: Operation) -> Op {
        self.last_op += 1;
        self.outputs.push(Output::Start(self.last_op, operation));
        self.last_op
    }

    fn note(&mut self, note: Note) {
        self.outputs.push(Output::Note(note));
    }

    /// Rejects every request and closes every connection.
    fn turn_everyone_away(&mut self, rejection: &Rejection) {
        self.drop_checkout(rejection);
        for ticket in self.unanswered.clone() {
            self.answer(ticket, Err(rejection.clone()));
        }
        let clients = std::mem::take(&mut self.audience).into_clients();
        self.outputs
            .extend(clients.map(|client| Output::Close(client, rejection.clone())));
        (self.holds, self.waiting, self.queue, self.deferred) = Default::default();
    }
}

impl Phase {
    fn table(&mut self) -> Option<&mut Table> {
        if let Self::Serving(table) = self {
            Some(table)
        } else {
            None
        }
    }
}

impl Table {
    fn has_timer_due(&self, now: Moment, time: Time) -> bool {
        now >= self.timers_resume && self.head.next_due.is_some_and(|due| due <= time)
    }
}

/// An Abandoned room's refusal, with the wait that is left.
fn absorbed(rejection: &Rejection, until: Moment, now: Moment) -> Rejection {
    match rejection {
        Rejection::Later(refusal, _) => Rejection::Later(refusal.clone(), until.since(now)),
        other => other.clone(),
    }
}
