use std::collections::BTreeSet;

use serde::Serialize;
use smol_str::SmolStr;

use super::checks::{check_name, check_payload};
use crate::rules::variant;
use crate::{
    At, CHECKOUT, Checkout, Hash, Head, Limits, PersonalText, Point, Record, Refusal,
    RequestDigest, RoomState, Time, limits,
};

/// Who caused a record, when, and through what.
#[derive(Clone, Debug)]
pub struct Origin {
    /// An opaque id. It is hashed and never erased, so keep names and addresses out of it.
    pub actor: SmolStr,
    /// When it happened.
    pub time: Time,
    /// The timer, effect or event behind it.
    pub cause: Option<SmolStr>,
}

impl Origin {
    /// An actor's own doing, at `time`.
    pub fn new(actor: &str, time: Time) -> Self {
        Self {
            actor: actor.into(),
            time,
            cause: None,
        }
    }
}

/// The records of one command, not yet placed in a journal.
///
/// An event enters a commit only by being folded from its stored bytes, so no commit can make a room unloadable.
/// After a refusal the state may be half changed: throw it away along with the commit.
#[derive(Clone, Debug)]
pub struct Commit {
    command: SmolStr,
    pub(crate) request: RequestDigest,
    pub(crate) records: Vec<Record>,
    limits: Limits,
    cartridge: &'static str,
    next_due: Option<Time>,
    events: usize,
    bytes: usize,
}

impl Commit {
    /// An empty commit for the command with this id.
    pub fn new(command: &str, request: RequestDigest) -> Result<Self, Refusal> {
        check_name("command id", command)?;
        let (records, limits) = (Vec::with_capacity(1), Limits::default());
        Ok(Self {
            command: command.into(),
            request,
            records,
            limits,
            cartridge: "",
            next_due: None,
            events: 0,
            bytes: 0,
        })
    }

    /// The same commit, held to these limits in place of the default ones.
    pub fn within(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Adds an event of the cartridge or the engine, at its type's current version, and folds it into `state`.
    pub fn event(
        &mut self,
        state: &mut RoomState,
        origin: &Origin,
        event: &impl Serialize,
    ) -> Result<(), Refusal> {
        let (kind, data) = variant::encode(event)?;
        let version = state.cartridge().current_version(&kind).unwrap_or(1);
        self.raw_event(state, origin, &kind, version, data)
    }

    /// Adds an event as the bytes to store, and folds it into `state`.
    pub fn raw_event(
        &mut self,
        state: &mut RoomState,
        origin: &Origin,
        kind: &str,
        version: u32,
        data: String,
    ) -> Result<(), Refusal> {
        if self.events == self.limits.commit_events {
            return Err(Refusal::invalid(format_args!(
                "a commit holds at most {} events",
                self.limits.commit_events
            )));
        }
        check_payload(&data, &self.limits)?;
        let entities = state.fold_naming_entities(kind, version, &data)?;
        self.events += 1;
        self.push(state, origin, kind, version, entities, data)
    }

    /// Starts the commit with a checkout of `target`, where the room's state is `state`.
    pub fn checkout(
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
        reason.map_or(Ok(()), |reason| check_name("reason", reason))?;
        let checkout = Checkout {
            to: target.at,
            reason: reason.map(SmolStr::new),
        };
        let data = serde_json::to_string(&checkout).map_err(Refusal::invalid)?;
        self.push(state, origin, CHECKOUT, 1, Vec::new(), data)
    }

    /// Adds the text behind a commitment in the last event's payload.
    pub fn attach(&mut self, text: PersonalText) -> Result<(), Refusal> {
        let record = self
            .records
            .last_mut()
            .ok_or_else(|| Refusal::invalid("a personal text needs an event"))?;
        text.check(&record.data, &self.limits)?;
        self.bytes += text.json().len();
        record.personal.push(text);
        match record
            .personal
            .iter()
            .map(|text| text.json().len() + limits::NAME_BYTES)
            .sum::<usize>()
            <= limits::ENTITY_BYTES
        {
            true => check_weight(record, self.bytes),
            false => Err(Refusal::invalid(format_args!(
                "an event's personal texts pass the limit of {} bytes",
                limits::ENTITY_BYTES
            ))),
        }
    }

    /// Gives the records so far another actor and time, for a commit that was prepared before it was confirmed.
    pub fn restamp(&mut self, origin: &Origin) -> Result<(), Refusal> {
        check_name("actor", &origin.actor)?;
        origin.time.check()?;
        self.records
            .iter_mut()
            .for_each(|record| (record.actor, record.time) = (origin.actor.clone(), origin.time));
        Ok(())
    }

    /// The records so far. Their positions, branch and hashes are not yet set.
    pub fn records(&self) -> &[Record] {
        &self.records
    }

    fn push(
        &mut self,
        state: &RoomState,
        origin: &Origin,
        kind: &str,
        version: u32,
        entities: Vec<SmolStr>,
        data: String,
    ) -> Result<(), Refusal> {
        check_name("actor", &origin.actor)?;
        origin.time.check()?;
        origin
            .cause
            .as_ref()
            .map_or(Ok(()), |cause| check_name("cause", cause))?;
        let record = Record {
            position: 0,
            at: At::START.with_seq(state.seq()),
            time: origin.time,
            actor: origin.actor.clone(),
            command: self.command.clone(),
            request: self.request,
            cause: origin.cause.clone(),
            commit_index: self.records.len() as u32,
            commit_size: 0,
            cartridge_version: SmolStr::new_static(state.cartridge().version()),
            kind: kind.into(),
            version,
            entities,
            data,
            hash: Hash::default(),
            signpost: false,
            personal: Vec::new(),
        };
        self.bytes += record.weight();
        check_weight(&record, self.bytes)?;
        self.records.push(record);
        (self.cartridge, self.next_due) = (state.cartridge().name(), state.engine().next_due());
        Ok(())
    }

    /// Gives the last record the envelope that it had in another database, in place of what this binary derived.
    pub(crate) fn restate(
        &mut self,
        cartridge_version: Option<SmolStr>,
        entities: Option<Vec<SmolStr>>,
    ) -> Result<(), Refusal> {
        let record = self.records.last_mut().expect("a record was just added");
        if let Some(version) = cartridge_version {
            check_name("cartridge version", &version)?;
            record.cartridge_version = version;
        }
        if let Some(entities) = entities {
            self.bytes -= record.weight();
            record.entities = entities;
            self.bytes += record.weight();
        }
        check_weight(record, self.bytes)
    }

    /// Places the commit after `head`: gives each record its position and address, and extends the hash chain.
    pub fn after(self, head: &Head) -> Result<Append, Refusal> {
        let Self {
            mut records,
            request,
            cartridge,
            next_due,
            bytes,
            ..
        } = self;
        let first = records
            .first()
            .ok_or_else(|| Refusal::invalid("a commit needs at least one record"))?;
        let mut to = Head {
            next_due,
            ..head.clone()
        };
        // A refused event, or one folded for another commit, moves the state on and leaves a gap.
        let first_seq = if first.kind == CHECKOUT {
            first.at.seq
        } else {
            head.at.seq + 1
        };
        let consecutive = records
            .iter()
            .zip(first_seq..)
            .all(|(record, seq)| record.at.seq == seq);
        if cartridge != head.room.cartridge || !consecutive {
            return Err(Refusal::invalid(format_args!(
                "the commit was not folded onto {} at {}",
                head.room, head.at
            )));
        }
        to.at.branch += u32::from(first.kind == CHECKOUT);
        let commit_size = records.len() as u32;
        for record in &mut records {
            (record.position, record.at.branch) = (to.position + 1, to.at.branch);
            (record.request, record.commit_size) = (request, commit_size);
            record.hash = record.expected_hash(&head.room, to.hash);
            to.advance(record);
        }
        Ok(Append {
            expected: head.position,
            expected_hash: head.hash,
            head: to,
            records,
            bytes,
            undated: BTreeSet::new(),
        })
    }
}

fn check_weight(record: &Record, commit_bytes: usize) -> Result<(), Refusal> {
    let (what, limit) = if record.weight() - record.data.len() > limits::ENTITY_BYTES {
        (
            "the names of the entities that the event touches",
            limits::ENTITY_BYTES,
        )
    } else if commit_bytes > limits::COMMIT_BYTES {
        ("the commit's payloads", limits::COMMIT_BYTES)
    } else {
        return Ok(());
    };
    Err(Refusal::invalid(format_args!(
        "{what} pass the limit of {limit} bytes"
    )))
}

/// One or more whole commits, placed after a known head, to be stored together or not at all.
#[derive(Clone, Debug)]
pub struct Append {
    pub(crate) expected: u64,
    pub(crate) expected_hash: Hash,
    pub(crate) head: Head,
    pub(crate) records: Vec<Record>,
    pub(crate) bytes: usize,
    /// The positions of records whose time does not say when their personal texts were written.
    pub(crate) undated: BTreeSet<u64>,
}

impl Append {
    /// The room's head once this is stored.
    pub fn head(&self) -> &Head {
        &self.head
    }

    /// The records, exactly as they will be stored.
    pub fn records(&self) -> &[Record] {
        &self.records
    }

    /// Adds commits that were placed after this append's [`head`](Self::head).
    pub fn extend(&mut self, next: Self) {
        assert_eq!(
            next.expected_hash, self.head.hash,
            "appends join end to start"
        );
        self.records.extend(next.records);
        self.bytes += next.bytes;
        self.undated.extend(next.undated);
        self.head = next.head;
    }
}
