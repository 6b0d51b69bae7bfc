//! The part of a segment that a fold does not need: the addresses, times, actors, commands and
//! hashes.

use roomlog_core::limits::ENTITY_BYTES;
use roomlog_core::{At, Entry, Hash, Record, Time};

use super::Flaw;
use super::columns::{ColumnWriter, Columns, Layout};
use super::payloads::Payloads;
use super::unpacked::Extent;
use crate::entities;

const BRANCH: usize = 0;
/// The position less the seq, which is the same all along a branch.
const OFFSET: usize = 1;
/// Since the record before.
const TIME: usize = 2;
const ACTOR: usize = 3;
const CAUSE: usize = 4;
const COMMIT_INDEX: usize = 5;
const COMMIT_SIZE: usize = 6;
const ENTITIES: usize = 7;
const COMMAND: usize = 8;
const REQUEST: usize = 9;
const HASH: usize = 10;

/// One event's entity names with every byte escaped, and room for the rest.
pub(super) const LAYOUT: Layout = Layout {
    columns: 11,
    most_bytes: 10 * ENTITY_BYTES,
};

/// One hash in this many is kept whole, so that any other can be worked out in a few steps.
const WHOLE_HASH_EVERY: usize = 32;

/// What is kept of each other hash. It is enough to tell at which record the chain breaks.
const SHORT_HASH_BYTES: usize = 2;

pub(super) fn pack(extent: Extent, previous: Hash, records: &[Record]) -> Result<Vec<u8>, Flaw> {
    let each = || records.iter();
    let times = || each().map(|record| record.time.micros());
    let times_before = std::iter::once(0).chain(times());
    let steps = times()
        .zip(times_before)
        .map(|(time, before)| time.wrapping_sub(before));

    let mut text = ColumnWriter::new(format_args!("{extent} {previous}"));
    text.values(each().map(|record| record.at.branch));
    text.values(each().map(|record| record.position.wrapping_sub(record.at.seq)));
    text.values(steps);
    text.texts(each().map(|record| &*record.actor));
    text.texts(each().map(|record| record.cause.as_deref().unwrap_or("")));
    text.values(each().map(|record| record.commit_index));
    text.values(each().map(|record| record.commit_size));
    for record in records {
        text.text(&entities::to_json(&record.entities));
    }
    text.texts(each().map(|record| &*record.command));
    text.values(each().map(|record| record.request));
    for (index, record) in records.iter().enumerate() {
        let kept = kept_bytes(&record.hash, index, records.len());
        text.text(&const_hex::encode(kept));
    }
    text.pack(LAYOUT, records.len())
}

/// What a segment of `count` records keeps of the hash at `index`.
fn kept_bytes(hash: &Hash, index: usize, count: usize) -> &[u8] {
    let number = index + 1;
    if number.is_multiple_of(WHOLE_HASH_EVERY) || number == count {
        &hash.0
    } else {
        &hash.0[..SHORT_HASH_BYTES]
    }
}

/// Its methods take a record's index in the segment.
#[derive(Debug)]
pub(crate) struct Envelopes {
    columns: Columns,
    first: u64,
    /// The hash of the record before the segment.
    previous: Hash,
    times: Vec<Time>,
}

impl Envelopes {
    pub fn unpack(extent: Extent, bytes: &[u8]) -> Result<Self, Flaw> {
        let count = extent.count()?;
        let columns = Columns::unpack(bytes, LAYOUT, count)?;
        let previous = columns
            .heading()
            .strip_prefix(&format!("{extent} "))
            .and_then(|hash| hash.parse().ok())
            .ok_or("it is of other records")?;

        let mut times = Vec::with_capacity(count);
        let mut micros = 0_i64;
        for index in 0..count {
            let step = columns.cell(TIME, index).parse();
            micros = micros.wrapping_add(step.map_err(|_| "a time is malformed")?);
            times.push(Time::from_micros(micros));
        }
        Ok(Self {
            columns,
            first: extent.first,
            previous,
            times,
        })
    }

    pub fn time(&self, index: usize) -> Time {
        self.times[index]
    }

    pub fn actor(&self, index: usize) -> &str {
        self.columns.cell(ACTOR, index)
    }

    /// As a JSON array.
    pub fn entities(&self, index: usize) -> &str {
        self.columns.cell(ENTITIES, index)
    }

    /// None if it is malformed.
    pub fn entry<'a>(&'a self, payloads: &'a Payloads, index: usize) -> Option<Entry<'a>> {
        let position = self.first + index as u64;
        let offset: u64 = self.columns.cell(OFFSET, index).parse().ok()?;
        let event = payloads.event(index);
        Some(Entry {
            position,
            at: At {
                branch: self.columns.cell(BRANCH, index).parse().ok()?,
                seq: position.wrapping_sub(offset),
            },
            time: self.time(index),
            actor: self.actor(index),
            kind: event.kind,
            version: event.version,
            data: event.data,
        })
    }

    /// The record but for its hash. None if it is malformed.
    pub(super) fn unhashed(&self, payloads: &Payloads, index: usize) -> Option<Record> {
        let cell = |column| self.columns.cell(column, index);
        let entry = self.entry(payloads, index)?;
        let cause = match cell(CAUSE) {
            "" => None,
            cause => Some(cause.into()),
        };
        Some(Record {
            position: entry.position,
            at: entry.at,
            time: entry.time,
            actor: entry.actor.into(),
            command: cell(COMMAND).into(),
            request: cell(REQUEST).parse().ok()?,
            cause,
            commit_index: cell(COMMIT_INDEX).parse().ok()?,
            commit_size: cell(COMMIT_SIZE).parse().ok()?,
            cartridge_version: payloads.cartridge_version(index).into(),
            kind: entry.kind.into(),
            version: entry.version,
            entities: entities::from_json(cell(ENTITIES))?,
            data: entry.data.into(),
            hash: Hash::default(),
            in_actor_index: false,
            personal: Vec::new(),
        })
    }

    /// The nearest index, up to this one, before which the hash is kept whole; and that hash.
    pub(super) fn chain_start(&self, index: usize) -> Option<(usize, Hash)> {
        let start = index - index % WHOLE_HASH_EVERY;
        let hash = match start {
            0 => self.previous,
            _ => self.columns.cell(HASH, start - 1).parse().ok()?,
        };
        Some((start, hash))
    }

    /// Whether this agrees with what is kept of the record's hash.
    pub(super) fn has_hash(&self, index: usize, hash: &Hash) -> bool {
        let expected = kept_bytes(hash, index, self.times.len());
        let mut buffer = Hash::default().0;
        let kept = &mut buffer[..expected.len()];
        const_hex::decode_to_slice(self.columns.cell(HASH, index), kept).is_ok() && kept == expected
    }

    pub fn size(&self) -> usize {
        self.columns.size()
    }
}
