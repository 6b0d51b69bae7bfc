//! Building a commit: each event is checked, folded, and made into a record.

use serde::Serialize;
use serde_json::value::RawValue;
use smol_str::SmolStr;

use super::append::Append;
use super::origin::Origin;
use super::submission::Submission;
use crate::cartridge::{Batch, RulesVersion};
use crate::engine::EngineEvent;
use crate::journal::{
    At, CHECKOUT, Checkout, Event, Hash, Head, PersonalText, Point, Record, check_name,
    check_payload, commitments, major_of,
};
use crate::limits::{self, Limits};
use crate::refusal::Refusal;
use crate::state::RoomState;
use crate::time::Time;

/// The records of one command, not yet placed in a journal.
///
/// An event enters a commit only by being folded from its stored bytes, so no commit can make a
/// room unloadable. After a refusal the state may be half changed: throw it away along with the
/// commit.
#[derive(Clone, Debug)]
pub struct Commit {
    command: SmolStr,
    request: Submission,
    records: Vec<Record>,
    limits: Limits,
    /// The version of the rules that wrote the next records, if they are copies.
    copied_version: Option<SmolStr>,
    /// The name of the cartridge that the records were folded by.
    cartridge: SmolStr,
    next_due: Option<Time>,
    bytes: usize,
}

impl Commit {
    /// An empty commit for the command with this id.
    pub fn new(command: &str, request: impl Into<Submission>) -> Result<Self, Refusal> {
        check_name("command id", command)?;
        Ok(Self {
            command: command.into(),
            request: request.into(),
            records: Vec::with_capacity(1),
            limits: Limits::default(),
            copied_version: None,
            cartridge: SmolStr::default(),
            next_due: None,
            bytes: 0,
        })
    }

    /// The same commit, held to these limits in place of the default ones.
    pub fn within(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// The records so far. Their positions, branch and hashes are not yet set.
    pub fn records(&self) -> &[Record] {
        &self.records
    }

    /// Adds a batch's events and personal texts, and folds the events into `state`.
    pub fn add(
        &mut self,
        state: &mut RoomState,
        origin: &Origin,
        batch: &Batch,
    ) -> Result<(), Refusal> {
        let cartridge = state.cartridge();
        let events: Vec<_> = batch
            .events
            .iter()
            .map(|event| cartridge.with_version(event))
            .collect();
        self.add_events(state, origin, &events, &batch.texts)
    }

    /// Adds one event of the cartridge or the engine, and folds it into `state`.
    pub fn event(
        &mut self,
        state: &mut RoomState,
        origin: &Origin,
        event: &impl Serialize,
    ) -> Result<(), Refusal> {
        self.add(state, origin, &Batch::of([event])?)
    }

    /// Tells the lobby what it is to show of `state`, if this commit has changed that. It comes
    /// after the commit's other events.
    pub fn update_listing(
        &mut self,
        state: &mut RoomState,
        origin: &Origin,
    ) -> Result<(), Refusal> {
        if self.records.is_empty() {
            return Ok(());
        }
        let listing = state.listing()?;
        if listing.as_deref().map(RawValue::get) == state.engine().listing.as_deref() {
            return Ok(());
        }
        let cartridge = state.cartridge().name().into();
        self.event(state, origin, &EngineEvent::Listed { cartridge, listing })
    }

    /// Adds an event as the bytes to store, at any version that can be read, and folds it into
    /// `state`.
    pub fn raw_event(
        &mut self,
        state: &mut RoomState,
        origin: &Origin,
        event: Event,
    ) -> Result<(), Refusal> {
        self.add_events(state, origin, &[event], &[])
    }

    fn add_events(
        &mut self,
        state: &mut RoomState,
        origin: &Origin,
        events: &[Event],
        texts: &[PersonalText],
    ) -> Result<(), Refusal> {
        let most = self.limits.commit_events;
        if self.event_count() + events.len() > most {
            return Err(Refusal::invalid(format_args!(
                "a commit holds at most {most} events"
            )));
        }
        for event in events {
            check_payload(event.data, &self.limits)?;
        }
        if self.copied_version.is_none() {
            state.check_not_newer()?;
            if state.is_outdated() {
                return Err(Refusal::invalid(
                    "the room is of an earlier major version, \
                     and can be migrated only between commits",
                ));
            }
        }

        let first_seq = state.seq() + 1;
        let stored_under = match &self.copied_version {
            Some(version) => RulesVersion::of(version),
            None => state.cartridge().rules_version(),
        };
        let touched = state.fold_new(events, stored_under)?;
        for ((event, entities), seq) in events.iter().zip(touched).zip(first_seq..) {
            self.push(state, origin, seq, *event, entities)?;
            state.note_major(major_of(&self.last_record().cartridge_version));
            if !texts.is_empty() {
                self.attach_those_mentioned(event.data, texts)?;
            }
        }
        Ok(())
    }

    fn event_count(&self) -> usize {
        self.records.len() - usize::from(self.opens_branch())
    }

    fn opens_branch(&self) -> bool {
        let first = self.records.first();
        first.is_some_and(|first| first.kind == CHECKOUT)
    }

    fn attach_those_mentioned(
        &mut self,
        data: &str,
        texts: &[PersonalText],
    ) -> Result<(), Refusal> {
        for commitment in commitments(data) {
            if let Some(text) = texts.iter().find(|text| text.commitment == commitment) {
                self.attach(text.clone())?;
            }
        }
        Ok(())
    }

    /// Adds the text behind a commitment in the last event's payload.
    pub fn attach(&mut self, text: PersonalText) -> Result<(), Refusal> {
        let Some(record) = self.records.last_mut() else {
            return Err(Refusal::invalid("a personal text needs an event"));
        };
        text.check(&record.data, &self.limits)?;
        self.bytes += text.json().len();
        record.personal.push(text);

        let weight = |text: &PersonalText| text.json().len() + limits::NAME_BYTES;
        if record.personal.iter().map(weight).sum::<usize>() > limits::ENTITY_BYTES {
            return Err(Refusal::invalid(format_args!(
                "an event's personal texts pass the limit of {} bytes",
                limits::ENTITY_BYTES
            )));
        }
        check_weight(record, self.bytes)
    }

    /// Adds the record that opens a branch. `state` is the one at `target`.
    pub(super) fn push_checkout(
        &mut self,
        target: &Point,
        state: &RoomState,
        origin: &Origin,
        reason: Option<&str>,
    ) -> Result<(), Refusal> {
        if !self.records.is_empty() {
            return Err(Refusal::invalid(
                "a checkout must be the first record of its commit",
            ));
        }
        assert_eq!(
            state.seq(),
            target.at.seq,
            "the state is the one at the checkout's target"
        );
        if let Some(reason) = reason {
            check_name("reason", reason)?;
        }
        let checkout = Checkout {
            to: target.at,
            reason: reason.map(SmolStr::new),
        };
        let data = serde_json::to_string(&checkout).map_err(Refusal::invalid)?;
        let payload = Event {
            kind: CHECKOUT,
            version: 1,
            data: &data,
        };
        self.push(state, origin, state.seq(), payload, Vec::new())
    }

    /// Gives the records so far another actor and time.
    pub(super) fn restamp(&mut self, origin: &Origin) -> Result<(), Refusal> {
        origin.check()?;
        for record in &mut self.records {
            record.actor = origin.actor.clone();
            record.time = origin.time;
        }
        Ok(())
    }

    /// Says which version of the rules wrote the next records, if they are copies from another
    /// journal. A copy is stored as it was: nothing is migrated for it, and nothing added to it.
    pub fn copy_from(&mut self, version: Option<SmolStr>) -> Result<(), Refusal> {
        if let Some(version) = &version {
            check_name("cartridge version", version)?;
        }
        self.copied_version = version;
        Ok(())
    }

    pub(super) fn is_copying(&self) -> bool {
        self.copied_version.is_some()
    }

    /// Gives the last record the entities that it had in another journal.
    pub fn copy_entities(&mut self, entities: Vec<SmolStr>) -> Result<(), Refusal> {
        let record = self.records.last_mut().expect("a record was just added");
        self.bytes -= record.weight();
        record.entities = entities;
        self.bytes += record.weight();
        check_weight(record, self.bytes)
    }

    /// For a request that is known only once all of its events are.
    pub fn set_request(&mut self, request: impl Into<Submission>) {
        self.request = request.into();
    }

    fn last_record(&self) -> &Record {
        self.records.last().expect("a record was just added")
    }

    /// `state` has all of the commit's events so far, those still to be pushed included.
    fn push(
        &mut self,
        state: &RoomState,
        origin: &Origin,
        seq: u64,
        event: Event,
        entities: Vec<SmolStr>,
    ) -> Result<(), Refusal> {
        origin.check()?;
        let manifest = state.cartridge().manifest();
        let version = self.copied_version.as_ref().unwrap_or(&manifest.version);
        let record = Record {
            position: 0,
            at: At::START.with_seq(seq),
            time: origin.time,
            actor: origin.actor.clone(),
            command: self.command.clone(),
            request: self.request.digest(),
            cause: origin.cause.clone(),
            commit_index: self.records.len() as u32,
            commit_size: 0,
            cartridge_version: version.clone(),
            kind: event.kind.into(),
            version: event.version,
            entities,
            data: event.data.into(),
            hash: Hash::default(),
            in_actor_index: false,
            personal: Vec::new(),
        };
        self.bytes += record.weight();
        check_weight(&record, self.bytes)?;
        self.records.push(record);
        self.cartridge = manifest.name.clone();
        self.next_due = state.engine().next_due();
        Ok(())
    }

    /// Places the commit after `head`: gives each record its position and address, and extends the
    /// hash chain.
    pub fn after(mut self, head: &Head) -> Result<Append, Refusal> {
        self.check_follows(head)?;
        let branch = head.at.branch + u32::from(self.opens_branch());
        let commit_size = self.records.len() as u32;

        let mut new_head = head.clone();
        new_head.next_due = self.next_due;
        for record in &mut self.records {
            record.position = new_head.position + 1;
            record.at.branch = branch;
            record.request = self.request.digest();
            record.commit_size = commit_size;
            record.hash = record.expected_hash(&head.room, new_head.hash);
            new_head.advance(record);
        }
        Ok(Append::new(
            head,
            new_head,
            self.records,
            self.bytes,
            self.request,
        ))
    }

    /// Refuses a commit that was folded onto another state than the one at `head`.
    fn check_follows(&self, head: &Head) -> Result<(), Refusal> {
        let Some(first) = self.records.first() else {
            return Err(Refusal::invalid("a commit needs at least one record"));
        };
        // A refused event, or one folded for another commit, moves the state on and leaves a gap.
        let first_seq = if self.opens_branch() {
            first.at.seq
        } else {
            head.at.seq + 1
        };
        let mut with_seqs = self.records.iter().zip(first_seq..);
        let is_consecutive = with_seqs.all(|(record, seq)| record.at.seq == seq);
        if self.cartridge != head.room.cartridge || !is_consecutive {
            return Err(Refusal::invalid(format_args!(
                "the commit was not folded onto {} at {}",
                head.room, head.at
            )));
        }
        Ok(())
    }
}

fn check_weight(record: &Record, commit_bytes: usize) -> Result<(), Refusal> {
    if record.weight() - record.data.len() > limits::ENTITY_BYTES {
        return Err(Refusal::invalid(format_args!(
            "the names of the entities that the event touches pass the limit of {} bytes",
            limits::ENTITY_BYTES
        )));
    }
    if commit_bytes > limits::COMMIT_BYTES {
        return Err(Refusal::invalid(format_args!(
            "the commit's payloads pass the limit of {} bytes",
            limits::COMMIT_BYTES
        )));
    }
    Ok(())
}
