//! A segment as it is read.

use std::fmt::{self, Display};
use std::ops::Range;

use roomlog_core::{Error, Hash, Record, Result, Room};

use super::envelopes::Envelopes;
use super::payloads::Payloads;
use super::summary::Description;
use super::{Flaw, SEGMENT_RECORDS};

/// Which records a segment holds. Each part begins with it, so that it cannot stand in for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Extent {
    /// The room's id.
    pub room: i64,
    pub first: u64,
    pub last: u64,
}

impl Extent {
    pub fn count(self) -> Result<usize, Flaw> {
        match self.last.checked_sub(self.first) {
            Some(further) if further < SEGMENT_RECORDS => Ok(further as usize + 1),
            _ => Err("no segment has that many records"),
        }
    }

    /// The error for a reader that has come to `position`.
    pub fn damaged(self, room: &Room, position: u64, flaw: Flaw) -> Error {
        let Self { first, last, .. } = self;
        let cause = format!("the segment of positions {first} to {last} is damaged: {flaw}");
        room.damaged(position, &cause)
    }
}

impl Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {} {}", self.room, self.first, self.last)
    }
}

/// A segment, with only the parts that its reader asked for.
#[derive(Debug)]
pub(crate) struct Segment {
    pub extent: Extent,
    pub payloads: Option<Payloads>,
    pub envelopes: Option<Envelopes>,
    /// What its row says of its records, if they are to be held to that.
    pub description: Option<Description>,
}

impl Segment {
    pub fn payloads(&self) -> &Payloads {
        self.payloads.as_ref().expect("the reader asked for them")
    }

    pub fn envelopes(&self) -> &Envelopes {
        self.envelopes.as_ref().expect("the reader asked for them")
    }

    /// The bytes of its unpacked text.
    pub fn size(&self) -> usize {
        let payloads = self.payloads.as_ref().map_or(0, Payloads::size);
        let envelopes = self.envelopes.as_ref().map_or(0, Envelopes::size);
        payloads + envelopes
    }

    /// The records at these indexes, with their hashes worked out. It ends with the first error.
    pub fn records(&self, room: &Room, wanted: Range<usize>) -> Vec<Result<Record>> {
        let mut records = Vec::with_capacity(wanted.len());
        let start = wanted.start;
        let mut outcome = self.hash_records(room, wanted, &mut records);

        let is_all = start == 0 && self.extent.count() == Ok(records.len());
        if let Some(description) = &self.description
            && is_all
            && *description != Description::of(&records)
        {
            records.pop();
            outcome = Err("its row says other things of its records than they do");
        }

        let position = self.extent.first + (start + records.len()) as u64;
        let mut results: Vec<_> = records.into_iter().map(Ok).collect();
        if let Err(flaw) = outcome {
            results.push(Err(self.extent.damaged(room, position, flaw)));
        }
        results
    }

    fn hash_records(
        &self,
        room: &Room,
        wanted: Range<usize>,
        records: &mut Vec<Record>,
    ) -> Result<(), Flaw> {
        let envelopes = self.envelopes();
        let (start, mut previous): (usize, Hash) = envelopes
            .chain_start(wanted.start)
            .ok_or("a hash is malformed")?;

        for index in start..wanted.end {
            let mut record = envelopes
                .unhashed(self.payloads(), index)
                .ok_or("a record is malformed")?;
            record.hash = record.expected_hash(room, previous);
            if !envelopes.has_hash(index, &record.hash) {
                return Err("a record does not match its hash");
            }
            previous = record.hash;
            // A search by actor finds sealed records through the segment's summary. That is checked
            // against the records only if the description was read.
            record.in_actor_index = self.description.is_some();
            if wanted.contains(&index) {
                records.push(record);
            }
        }
        Ok(())
    }
}
