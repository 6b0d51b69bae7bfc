//! What stands in for the host in a test: it drives a room's machine on virtual time.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use rand::rngs::ChaCha12Rng;
use rand::{RngExt, SeedableRng};
use roomlog_core::{Code, Time};

use super::journal::MemoryJournal;
use crate::frame::Frame;
use crate::machine::{
    Answer, Clocks, Input, Machine, Moment, Note, Op, Operation, Output, Request, Ticket, Trouble,
};
use crate::messages::{Notice, Rejection};
use crate::options::HostOptions;

const START_OF_2030_MICROS: i64 = 1_893_456_000_000_000;

/// A room's machine on virtual time, with everything that it puts out kept for inspection.
///
/// [`TestRoom`](crate::testing::TestRoom) is the short way to test rules. This is for controlling
/// I/O as well.
#[derive(Debug)]
pub struct Rig {
    /// The room's journal.
    pub journal: MemoryJournal,
    /// The host's settings. A change applies from the next crash or first request.
    pub options: HostOptions,
    /// While set, operations wait in [`pending`](Self::pending) for the test to finish or fail
    /// them.
    pub paused: bool,
    /// The operations under way.
    pub pending: VecDeque<(Op, Operation)>,
    /// Each request's answer.
    pub answers: BTreeMap<Ticket, Result<Answer, Rejection>>,
    /// Each client's frames.
    pub frames: BTreeMap<Ticket, Vec<Arc<Frame>>>,
    /// Each client's notices.
    pub notices: BTreeMap<Ticket, Vec<Notice>>,
    /// Why each client that was closed was.
    pub closed: BTreeMap<Ticket, Rejection>,
    /// Every note, with its time.
    pub notes: Vec<(Time, Note)>,
    /// For each request or client that got `Panicked`, the cause that a host would have logged.
    panic_causes: BTreeMap<Ticket, String>,
    machine: Option<Machine>,
    /// The timer that the room is to be loaded for, if it was let go with one.
    sleeping_timer: Option<Time>,
    clocks: Clocks,
    seeds: ChaCha12Rng,
    last_ticket: Ticket,
}

impl Rig {
    /// A room that is not loaded, at the start of 2030. Its dice follow from `seed`.
    pub fn new(journal: MemoryJournal, seed: u64) -> Self {
        Self {
            journal,
            options: HostOptions::default(),
            paused: false,
            pending: VecDeque::new(),
            answers: BTreeMap::new(),
            frames: BTreeMap::new(),
            notices: BTreeMap::new(),
            closed: BTreeMap::new(),
            notes: Vec::new(),
            panic_causes: BTreeMap::new(),
            machine: None,
            sleeping_timer: None,
            clocks: Clocks {
                monotonic: Moment::default(),
                database: Time::from_micros(START_OF_2030_MICROS),
            },
            seeds: ChaCha12Rng::seed_from_u64(seed),
            last_ticket: 0,
        }
    }

    /// The virtual time, by the database's clock.
    pub fn now(&self) -> Time {
        self.clocks.database
    }

    /// Sets the database's clock, forwards or back. No time passes, and the machine is not woken.
    pub fn set_clock(&mut self, time: Time) {
        self.clocks.database = time;
    }

    /// When the machine wants waking, or a room that was let go is due to be loaded for its timer.
    pub fn next_wake(&self) -> Option<Time> {
        let Some(machine) = &self.machine else {
            return self.sleeping_timer;
        };
        let due = machine.next_wake()?;
        let now = self.clocks.monotonic;
        if due >= now {
            Some(self.now() + due.since(now))
        } else {
            Some(self.now() - now.since(due))
        }
    }

    /// Sends a request, starting the room's machine if need be. Its answer will be in
    /// [`answers`](Self::answers), under the ticket that is returned. `connected` is whether it
    /// comes over a connection that has joined.
    pub fn request(&mut self, request: Request, connected: bool) -> Ticket {
        self.last_ticket += 1;
        if self.machine.is_none() {
            self.sleeping_timer = None;
            let options = Arc::new(self.options.clone());
            self.machine = Some(Machine::new(options, self.seeds.random(), self.clocks));
        }
        self.input(Input::Request {
            ticket: self.last_ticket,
            request,
            connected,
        });
        self.last_ticket
    }

    /// Gives the machine an input, and unless paused, carries out the operations that follow.
    pub fn input(&mut self, input: Input) {
        self.deliver(input);
        while !self.paused && !self.pending.is_empty() {
            self.finish_one();
        }
    }

    /// Carries out the oldest operation, and returns whether there was one.
    pub fn finish_one(&mut self) -> bool {
        let Some((op, operation)) = self.pending.pop_front() else {
            return false;
        };
        let outcome = self.journal.perform(operation);
        self.deliver(Input::Done(op, outcome));
        true
    }

    /// Carries out the operations that wait, and all later ones.
    pub fn resume(&mut self) {
        self.paused = false;
        self.input(Input::Wake);
    }

    /// Moves the clock on, waking the machine whenever it asks.
    pub fn advance(&mut self, duration: Duration) {
        let end = self.now() + duration;
        while let Some(due) = self.next_wake()
            && due <= end
        {
            self.freeze_for(due.since(self.now()));
            if self.machine.is_none() {
                let hold = self.request(Request::Hold, false);
                self.input(Input::Leave(hold));
            }
            self.input(Input::Wake);

            let is_still_due = due <= self.now() && self.next_wake() == Some(due);
            assert!(!is_still_due, "the machine spins");
        }
        self.freeze_for(end.since(self.now()));
    }

    /// Moves the clock on with the machine frozen, as when its process is.
    pub fn freeze_for(&mut self, duration: Duration) {
        self.clocks = self.clocks + duration;
    }

    /// Gives the room the dice that follow from `seed`, whatever has been rolled so far.
    pub fn reseed(&mut self, seed: u64) {
        self.seeds = ChaCha12Rng::seed_from_u64(seed);
        if let Some(machine) = &mut self.machine {
            machine.reseed(ChaCha12Rng::seed_from_u64(seed).random());
        }
    }

    /// Loses the machine and the operations under way. The next request loads the room again.
    pub fn crash(&mut self) {
        self.machine = None;
        self.sleeping_timer = None;
        self.pending.clear();
    }

    /// What went wrong in the cartridge, if this request or client got `Panicked`.
    pub(super) fn panic_cause(&self, ticket: Ticket) -> Option<&str> {
        self.panic_causes.get(&ticket).map(String::as_str)
    }

    fn deliver(&mut self, input: Input) {
        let Some(machine) = &mut self.machine else {
            return;
        };
        let mut panicked = Vec::new();
        for output in machine.handle(input, self.clocks) {
            if let Output::Answer(ticket, Err(why)) | Output::Close(ticket, why) = &output
                && why.code() == Code::Panicked.as_str()
            {
                panicked.push(*ticket);
            }
            self.record(output);
        }

        // The note of the cause may come after the refusal.
        for ticket in panicked {
            let cause = self.latest_failure().unwrap_or("no cause was noted");
            self.panic_causes.insert(ticket, cause.to_owned());
        }
    }

    fn latest_failure(&self) -> Option<&str> {
        self.notes.iter().rev().find_map(|(_, note)| match note {
            Note::Trouble(
                Trouble::Reloading
                | Trouble::ScriptFailed
                | Trouble::ViewFailed
                | Trouble::CheckoutFailed,
                cause,
            ) => Some(cause.as_str()),
            _ => None,
        })
    }

    fn record(&mut self, output: Output) {
        match output {
            Output::Answer(ticket, answer) => {
                let earlier = self.answers.insert(ticket, answer);
                assert!(earlier.is_none(), "answered twice");
            }
            Output::Show(client, frame) => self.frames.entry(client).or_default().push(frame),
            Output::Tell(client, notice) => self.notices.entry(client).or_default().push(notice),
            Output::Close(client, why) => {
                self.closed.insert(client, why);
            }
            Output::Start(op, operation) => {
                if let Operation::Unload { head, .. } = &operation {
                    self.sleeping_timer = head.next_due.filter(|due| *due > self.now());
                }
                self.pending.push_back((op, operation));
            }
            Output::Cancel(cancelled) => self.pending.retain(|(op, _)| *op != cancelled),
            Output::Note(note) => self.notes.push((self.now(), note)),
            Output::Discard(_) => {}
            Output::Exit => self.machine = None,
        }
    }
}
