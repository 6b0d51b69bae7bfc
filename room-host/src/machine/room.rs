//! A room that is loaded. A reload drops all of this.

use std::any::Any;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use roomlog_core::{Append, Caller, Connected, Head, Refusal, RoomState, Texts, Time};

use super::candidate::{Candidate, Replacement};
use super::clocks::{Clocks, Moment};
use super::explored::{Delivery, ExploredWriter};
use super::fog::Fog;
use super::frames::Present;
use super::in_flight::{InFlight, Purpose};
use super::io::{Loaded, Op, Operation, Ticket};
use super::outbox::Outbox;
use super::ownership::Ownership;
use super::recent::RecentHistory;
use super::timers::TimerSchedule;
use crate::access::AccessControl;
use crate::options::HostOptions;
use crate::view::Viewable;

/// Texts that a room gathers before it looks for those that its state no longer refers to.
const SPARE_TEXTS: usize = 256;

/// A room gathers one more text for this many bytes of its state, since looking reads all of that.
const BYTES_FOR_A_TEXT: usize = 1024;

pub(super) struct LoadedRoom {
    pub head: Head,
    /// The state after everything that is durable. Only this is ever shown.
    pub state: Arc<RoomState>,
    /// The personal texts that the state refers to.
    pub texts: Texts,
    pub connected: Arc<Connected>,
    pub access: AccessControl,
    pub fog: Fog,
    pub explored: ExploredWriter,
    pub in_flight: InFlight,
    pub ownership: Ownership,
    pub timers: TimerSchedule,
    /// A second copy of the state, which events are folded into before they are stored. None when
    /// it may differ.
    trial: Option<RoomState>,
    recent: RecentHistory,
    /// How many texts there may be before those that the state no longer refers to are dropped.
    texts_allowed: usize,
    timer_lead: Duration,
    snapshot_every: u64,
    events_since_snapshot: u64,
    snapshot_under_way: Option<Op>,
}

impl LoadedRoom {
    pub fn new(loaded: Loaded, options: &HostOptions, now: Moment) -> Self {
        let hydrated = loaded.hydrated;
        let mut room = Self {
            head: loaded.head,
            state: Arc::new(hydrated.state),
            texts: loaded.texts,
            connected: Arc::default(),
            access: AccessControl::new(&loaded.blobs),
            fog: Fog::new(options.visibility_budget_bytes, loaded.blobs),
            explored: ExploredWriter::default(),
            in_flight: InFlight::default(),
            ownership: Ownership::new(now),
            timers: TimerSchedule::new(now),
            trial: None,
            recent: RecentHistory::default(),
            texts_allowed: 0,
            timer_lead: options.timer_lead(),
            snapshot_every: options.snapshot_every,
            events_since_snapshot: hydrated.replayed,
            snapshot_under_way: None,
        };
        // A snapshot that failed its checks is replaced at once, like one that is long overdue.
        if !hydrated.ignored.is_empty() {
            room.make_snapshot_due();
        }
        room
    }

    pub fn next_wake(&self, clocks: Clocks) -> Option<Moment> {
        let write = self.explored.next_write(&self.fog);
        let timer = if self.in_flight.is_busy() {
            None
        } else {
            self.timers.next_wake(&self.head, &self.state, clocks)
        };
        [write, timer].into_iter().flatten().min()
    }

    pub fn has_near_timer(&self, time: Time) -> bool {
        self.head
            .next_due
            .is_some_and(|due| due <= time + self.timer_lead)
    }

    pub fn viewable(&self) -> Viewable {
        Viewable {
            state: self.state.clone(),
            texts: self.texts.clone(),
            connected: self.connected.clone(),
        }
    }

    pub fn present(&mut self, time: Time) -> Present<'_> {
        Present {
            at: self.head.at,
            time,
            viewable: self.viewable(),
            fog: &mut self.fog,
        }
    }

    /// The state at a seq of the lineage; none if that is too far back to have here.
    pub fn state_at(&self, seq: u64) -> Option<Arc<RoomState>> {
        if seq == self.head.at.seq {
            return Some(self.state.clone());
        }
        self.recent.state_at(seq)
    }

    /// For when something has been decided on the state, and will be judged against it.
    pub fn pin_state(&mut self) {
        self.recent.pin(&self.state);
    }

    /// Sends a view now, or once all that its viewer has explored is stored.
    pub fn deliver(
        &mut self,
        ticket: Ticket,
        viewer: &Caller,
        delivery: Delivery,
        outbox: &mut Outbox,
    ) {
        self.explored
            .deliver(ticket, viewer, delivery, &self.fog, outbox);
    }

    pub fn store_explored_if_due(&mut self, now: Moment, outbox: &mut Outbox) {
        self.explored
            .write_if_due(&self.head, &mut self.fog, now, outbox);
    }

    /// Whether the room is still as it was when this was built.
    pub fn can_confirm(&self, candidate: &Candidate) -> bool {
        candidate.preview().from == self.head.at
    }

    /// A copy of the state to fold into. Unless it is given back, the next one is made afresh.
    pub fn take_trial(&mut self) -> RoomState {
        self.trial
            .take()
            .unwrap_or_else(|| RoomState::clone(&self.state))
    }

    pub fn keep_trial(&mut self, trial: RoomState) {
        self.trial = Some(trial);
    }

    pub fn drop_trial(&mut self) {
        self.trial = None;
    }

    /// Moves the head past a durable append. The state must then follow, by [`fold`](Self::fold)
    /// or [`swap`](Self::swap).
    pub fn advance_head(&mut self, append: &Append, sent: Moment) {
        self.head = append.head().clone();
        self.ownership.verify(sent);
        self.fog.invalidate();
        self.events_since_snapshot += append.records().len() as u64;
    }

    pub fn fold(&mut self, append: &Append, now: Moment) -> Result<(), Refusal> {
        let records = append.records();
        self.recent.add(&self.state, records, now);
        Arc::make_mut(&mut self.state).fold_records(records)?;

        let new_texts = records.iter().flat_map(|record| record.personal.iter());
        self.texts.extend(new_texts.cloned());
        if self.texts.count() > self.texts_allowed + SPARE_TEXTS
            && let Ok(state) = self.state.to_json()
        {
            self.texts.keep_those_in(state.get());
            self.texts_allowed = 2 * self.texts.count() + state.get().len() / BYTES_FOR_A_TEXT;
        }
        Ok(())
    }

    /// Moves in what a checkout has built. Returns what that replaces, to be freed elsewhere.
    pub fn swap(&mut self, new: Replacement) -> Box<dyn Any + Send> {
        let old_state = mem::replace(&mut self.state, new.state);
        let old_trial = self.trial.replace(new.trial);
        let old_texts = mem::replace(&mut self.texts, new.texts);
        let old_fog = mem::replace(&mut self.fog, new.fog);
        let old_recent = mem::take(&mut self.recent);
        self.fog.inherit(&old_fog);
        self.timers.start_branch();

        // The best snapshot of the new lineage may lie far back.
        self.make_snapshot_due();
        Box::new((old_state, old_trial, old_texts, old_fog, old_recent))
    }

    /// When it next asks whether it is still this host's. Never, without an interval.
    pub fn next_recheck(&self, interval: Option<Duration>) -> Option<Moment> {
        if self.in_flight.is_busy() {
            return None;
        }
        Some(self.ownership.next_recheck(interval?))
    }

    pub fn recheck_if_due(&mut self, interval: Option<Duration>, now: Moment, outbox: &mut Outbox) {
        if self.next_recheck(interval).is_some_and(|due| due <= now) {
            let probe = Operation::Probe(Vec::new());
            self.in_flight.start(probe, Purpose::Recheck, now, outbox);
        }
    }

    pub fn snapshot_if_due(&mut self, outbox: &mut Outbox) {
        if self.snapshot_under_way.is_none() && self.events_since_snapshot >= self.snapshot_every {
            let snapshot = Operation::Snapshot(self.head.clone(), self.state.clone());
            self.snapshot_under_way = Some(outbox.start(snapshot));
            self.events_since_snapshot = 0;
        }
    }

    pub fn snapshot_ended(&mut self, op: Op) {
        if self.snapshot_under_way == Some(op) {
            self.snapshot_under_way = None;
        }
    }

    /// Stores what players have explored, and a snapshot if there are new events, and gives the
    /// room up.
    pub fn unload(&mut self, outbox: &mut Outbox) {
        let snapshot = (self.events_since_snapshot > 0).then(|| self.state.clone());
        self.start_unload(snapshot, outbox);
    }

    pub fn unload_without_snapshot(&mut self, outbox: &mut Outbox) {
        self.start_unload(None, outbox);
    }

    fn start_unload(&mut self, snapshot: Option<Arc<RoomState>>, outbox: &mut Outbox) {
        if self.explored.is_writing() {
            self.fog.mark_all_unsaved();
        }
        outbox.start(Operation::Unload {
            head: self.head.clone(),
            explored: self.fog.take_unsaved(),
            snapshot,
        });
    }

    fn make_snapshot_due(&mut self) {
        self.events_since_snapshot = self.events_since_snapshot.max(self.snapshot_every);
    }
}
