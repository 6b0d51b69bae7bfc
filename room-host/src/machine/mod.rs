//! One room as a state machine. It does no I/O and reads no clock: [`Input`]s and the time go in,
//! [`Output`]s come out.
//!
//! [`Machine`] hands each input to the part that it concerns, and carries out the changes of phase
//! that the parts ask for.

mod audience;
mod build_rate;
mod candidate;
mod checkout;
mod client;
mod clocks;
mod decider;
mod effect;
mod engine_jobs;
mod explored;
mod fog;
mod frames;
mod in_flight;
mod intents;
mod io;
mod job;
mod lateness;
mod liveness;
mod loading;
mod next;
mod note;
mod outbox;
mod ownership;
mod patches;
mod phase;
mod presence;
mod previews;
mod queue;
mod recall;
mod recent;
mod requests;
mod room;
mod roster;
mod runner;
mod staleness;
mod take_back;
mod timers;
mod view_work;
mod waiting;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use rand::SeedableRng;
use roomlog_core::cartridge::Dice;

pub use self::candidate::{Candidate, CandidateBuilder};
pub(crate) use self::clocks::CLOCK_WATCH;
pub use self::clocks::{Clocks, Moment, TICK};
pub use self::fog::fog_with_memory;
pub use self::io::{Answer, Input, Load, Loaded, Op, Operation, Outcome, Output, Request, Ticket};
pub use self::note::{AppendOutcome, Liveness, LivenessReason, Note, Trouble};
pub(crate) use self::view_work::ViewWork;

use self::fog::Fog;
use self::liveness::LivenessTracker;
use self::loading::{Abandoned, Loading};
use self::next::Next;
use self::outbox::Outbox;
use self::phase::Phase;
use self::requests::Requests;
use self::room::LoadedRoom;
use self::runner::JobRunner;
use crate::messages::Rejection;
use crate::options::HostOptions;

/// Requests that may wait in one room, of all kinds together: one from each of its connections.
pub(crate) const MOST_WAITING: usize = 1024;

/// A room.
pub struct Machine {
    options: Arc<HostOptions>,
    clocks: Clocks,
    dice: Dice,
    outbox: Outbox,
    phase: Phase,
    requests: Requests,
    liveness: LivenessTracker,
    draining: bool,
    may_roll_back: bool,
    /// It may hold explored cells that were not stored yet.
    fog_before_reload: Option<Fog>,
}

impl Machine {
    /// A room that starts loading with its first input. `seed` decides its dice, and must be
    /// secret.
    pub fn new(options: Arc<HostOptions>, seed: [u8; 32], clocks: Clocks) -> Self {
        let now = clocks.monotonic;
        Self {
            clocks,
            dice: Dice::from_seed(seed),
            outbox: Outbox::default(),
            phase: Phase::Loading(Loading::new(&options, now)),
            requests: Requests::new(&options, now),
            liveness: LivenessTracker::default(),
            draining: false,
            may_roll_back: false,
            fog_before_reload: None,
            options,
        }
    }

    /// What its decisions are told of an upgrade that is under way.
    pub fn set_may_roll_back(&mut self, may_roll_back: bool) {
        self.may_roll_back = may_roll_back;
    }

    /// Takes one input with the clocks as they are now, and does all that is then due.
    pub fn handle(&mut self, input: Input, clocks: Clocks) -> Vec<Output> {
        self.clocks = clocks;
        let now = clocks.monotonic;

        match input {
            Input::Request {
                ticket,
                request,
                connected,
            } => {
                self.outbox.owe_answer(ticket);
                if let Err(rejection) = self.admit(ticket, request, connected) {
                    self.outbox.reject(ticket, rejection);
                }
            }
            Input::Visible(client, visible) => {
                let audience = &mut self.requests.audience;
                audience.set_visible(client, visible, self.phase.room_mut(), now);
            }
            Input::Leave(ticket) => {
                let audience = &mut self.requests.audience;
                audience.leave(ticket, self.phase.room_mut(), now, &mut self.outbox);
            }
            Input::Progress(op, events) => {
                if let Phase::Loading(loading) = &mut self.phase {
                    loading.progressed(op, events, now);
                }
                self.requests.build_progressed(op, events, &mut self.outbox);
            }
            Input::Done(op, outcome) => {
                let next = self.operation_ended(op, outcome);
                self.follow(next);
            }
            Input::Drain => self.draining = true,
            Input::Wake => {}
        }

        if self.draining {
            self.drain();
        } else {
            self.advance();
        }
        self.outbox.take()
    }

    /// When the machine next needs [`Input::Wake`]. A Dormant room does only to watch for a timer.
    pub fn next_wake(&self) -> Option<Moment> {
        if self.draining {
            return None;
        }
        match &self.phase {
            Phase::Loading(loading) => Some(loading.next_wake()),
            Phase::Serving(room) => {
                let wakes = [
                    self.requests.next_wake(room, self.clocks.monotonic),
                    room.next_wake(self.clocks),
                    room.next_recheck(self.recheck_interval()),
                ];
                wakes.into_iter().flatten().min()
            }
            Phase::Abandoned(abandoned) => Some(abandoned.until),
            Phase::Finished => None,
        }
    }

    /// The most that handling this input would take.
    pub(crate) fn view_work(&self, input: &Input, now: Moment) -> ViewWork {
        ViewWork::of(input, &self.requests, self.phase.room(), now)
    }

    /// Gives the room other dice, so that two rooms in a test can be made to roll alike.
    pub(crate) fn reseed(&mut self, seed: [u8; 32]) {
        self.dice = Dice::from_seed(seed);
    }

    fn admit(
        &mut self,
        ticket: Ticket,
        request: Request,
        connected: bool,
    ) -> Result<(), Rejection> {
        let now = self.clocks.monotonic;
        if let Phase::Abandoned(abandoned) = &self.phase {
            if now < abandoned.until {
                return Err(abandoned.rejection(now));
            }
            self.phase = Phase::Loading(Loading::new(&self.options, now));
        } else if self.draining || matches!(self.phase, Phase::Finished) {
            return Err(Rejection::draining());
        } else if self.outbox.answers_owed() > MOST_WAITING {
            return Err(Rejection::overloaded());
        }

        let room = self.phase.room();
        self.requests
            .admit(ticket, request, connected, room, now, &mut self.outbox)
    }

    /// An outcome that comes after its phase has ended is ignored.
    fn operation_ended(&mut self, op: Op, outcome: Outcome) -> Next {
        let now = self.clocks.monotonic;
        let outbox = &mut self.outbox;
        match (outcome, &mut self.phase) {
            (Outcome::Loaded(load), Phase::Loading(loading)) => {
                loading.ended(op, load, now, &mut self.dice, outbox)
            }
            (Outcome::Appended(appended), _) => self.with_jobs(|jobs| jobs.appended(op, appended)),
            (Outcome::Probed(probed), _) => self.with_jobs(|jobs| jobs.probed(op, probed)),
            (Outcome::Recalled(states), _) => self.with_jobs(|jobs| jobs.recalled(op, states)),
            (Outcome::Built(built), Phase::Serving(room)) if room.in_flight.is(op) => {
                self.with_jobs(|jobs| jobs.take_back_built(op, built))
            }
            (Outcome::Built(built), _) => self.requests.build_ended(op, built, now, outbox),
            (Outcome::ExploredStored(stored), Phase::Serving(room)) => {
                room.explored.ended(op, stored, &mut room.fog, now, outbox)
            }
            (Outcome::Saved, Phase::Serving(room)) => {
                room.snapshot_ended(op);
                Next::Continue
            }
            (Outcome::Loaded(_) | Outcome::ExploredStored(_) | Outcome::Saved, _) => Next::Continue,
        }
    }

    /// Does all that is due. Each step may end the phase, and those after it then do nothing.
    fn advance(&mut self) {
        let clocks = self.clocks;
        let now = clocks.monotonic;
        if let Some(room) = self.phase.room()
            && room.state.cartridge().is_replaced()
            && !room.in_flight.is_busy()
        {
            self.reload("its script has changed".into());
        }
        if let Some(room) = self.phase.room_mut() {
            self.requests.follow_room(room, clocks, &mut self.outbox);
        }
        self.liveness
            .wake(&mut self.phase, &self.requests, clocks, &mut self.outbox);

        let next = self.phase.advance(now, &mut self.outbox);
        self.follow(next);

        if let Some(room) = self.phase.room() {
            self.requests
                .advance_checkout(room, clocks, &mut self.dice, &mut self.outbox);
        }

        let next = self.with_jobs(|jobs| jobs.run_due());
        self.follow(next);

        let recheck_interval = self.recheck_interval();
        let Some(room) = self.phase.room_mut() else {
            return;
        };
        let outbox = &mut self.outbox;
        room.snapshot_if_due(outbox);
        room.recheck_if_due(recheck_interval, now, outbox);
        self.requests.advance_audience(room, clocks, outbox);
        room.store_explored_if_due(now, outbox);

        let next = self
            .liveness
            .settle(room, &mut self.requests, clocks, outbox);
        self.follow(next);
    }

    /// Lets the append under way land, so that its sender gets a definite answer, and then lets the
    /// room go.
    fn drain(&mut self) {
        let draining = Rejection::draining();
        match &self.phase {
            Phase::Serving(room) if room.in_flight.job().is_some() => {
                self.requests.drop_checkout(&draining, &mut self.outbox);
            }
            Phase::Loading(_) | Phase::Serving(_) => {
                self.deactivate(LivenessReason::Drain, &draining);
            }
            Phase::Abandoned(_) => self.phase.finish(&mut self.outbox),
            Phase::Finished => {}
        }
    }

    fn with_jobs(&mut self, step: impl FnOnce(&mut JobRunner) -> Next) -> Next {
        let Some(room) = self.phase.room_mut() else {
            return Next::Continue;
        };
        step(&mut JobRunner {
            room,
            requests: &mut self.requests,
            outbox: &mut self.outbox,
            dice: &mut self.dice,
            clocks: self.clocks,
            limits: self.options.limits,
            may_roll_back: self.may_roll_back,
        })
    }

    /// None unless the room is Active.
    fn recheck_interval(&self) -> Option<Duration> {
        if !self.liveness.is_active() {
            None
        } else if self.requests.audience.wants_views() {
            Some(ownership::FRESH)
        } else {
            Some(self.options.recheck_interval)
        }
    }

    fn follow(&mut self, next: Next) {
        let now = self.clocks.monotonic;
        match next {
            Next::Continue => {}
            Next::Serve { loaded, took } => self.serve(*loaded, took),
            Next::Reload(reason) => self.reload(reason),
            Next::PutOffRequests => {
                let next = self.requests.put_off(&mut self.outbox);
                self.follow(next);
            }
            Next::AbandonForNow(reason) => {
                self.abandon(reason, Abandoned::for_now(&self.options, now));
            }
            Next::AbandonForGood(rejection) => {
                let abandoned = Abandoned::for_good(rejection, &self.options, now);
                self.abandon(LivenessReason::Permanent, abandoned);
            }
            Next::Deactivate(reason, rejection) => self.deactivate(reason, &rejection),
        }
    }

    fn serve(&mut self, loaded: Loaded, took: Duration) {
        self.outbox.note(Note::Loaded {
            snapshot: loaded.hydrated.snapshot,
            replayed: loaded.hydrated.replayed,
            ignored: loaded.hydrated.ignored.clone(),
            took,
        });

        let mut room = LoadedRoom::new(loaded, &self.options, self.clocks.monotonic);
        if let Some(earlier) = self.fog_before_reload.take() {
            room.fog.inherit(&earlier);
        }
        self.requests.resume(&room);
        self.phase = Phase::Serving(Box::new(room));
    }

    fn reload(&mut self, reason: String) {
        let now = self.clocks.monotonic;
        self.outbox.note_trouble(Trouble::Reloading, reason);
        if let Some(room) = self.phase.room_mut() {
            self.requests.suspend(room, now, &mut self.outbox);
            self.fog_before_reload = Some(std::mem::take(&mut room.fog));
        }

        let loading = Phase::Loading(Loading::new(&self.options, now));
        self.phase.change_to(loading, &mut self.outbox);
    }

    fn abandon(&mut self, reason: LivenessReason, abandoned: Abandoned) {
        let outbox = &mut self.outbox;
        let rejection = abandoned.rejection(self.clocks.monotonic);
        self.requests.reject_all(&rejection, outbox);

        // Another host may be able to serve it, and must not send its callers here.
        if let Some(room) = self.phase.room_mut() {
            room.unload_without_snapshot(outbox);
        }
        self.phase.change_to(Phase::Abandoned(abandoned), outbox);
        self.liveness.enter(Liveness::Abandoned, reason, outbox);
    }

    fn deactivate(&mut self, reason: LivenessReason, rejection: &Rejection) {
        let outbox = &mut self.outbox;
        self.requests.reject_all(rejection, outbox);

        if let Some(room) = self.phase.room_mut() {
            room.unload(outbox);
        }
        self.liveness.enter(Liveness::Deactivated, reason, outbox);
        self.phase.finish(outbox);
    }
}

/// It shows neither the dice nor the state, which are secret.
impl fmt::Debug for Machine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Machine")
            .field("liveness", &self.liveness)
            .finish_non_exhaustive()
    }
}
