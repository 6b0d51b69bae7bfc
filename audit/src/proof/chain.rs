//! The rules of one room's journal, applied a record at a time. No I/O.

use roomlog_core::IndexedActors;
use roomlog_core::{Hash, Record, StoredTypes};

use super::Problem;
use super::prefix::{Link, Prefix};
use super::row::{End, RoomRow};
use super::timers::Timers;
use crate::order::{Order, require};

pub(super) struct Chain<'a> {
    row: &'a RoomRow,
    anchored: Option<&'a Prefix>,
    order: Order,
    last: Option<Record>,
    /// Looked up for every record, which is quicker here than in `types`.
    kinds: Vec<(String, u32)>,
    types: StoredTypes,
    indexed_actors: IndexedActors,
    timers: Timers,
}

impl<'a> Chain<'a> {
    pub fn new(row: &'a RoomRow, anchored: Option<&'a Prefix>) -> Self {
        Self {
            row,
            anchored,
            order: Order::new(row.room.clone()),
            last: None,
            kinds: Vec::new(),
            types: StoredTypes::default(),
            indexed_actors: IndexedActors::default(),
            timers: Timers::default(),
        }
    }

    /// The number of records that have passed.
    pub fn passed(&self) -> u64 {
        self.last.as_ref().map_or(0, |last| last.position)
    }

    pub fn is_read(&self) -> bool {
        self.passed() == self.row.records()
    }

    /// A problem with the record that is due.
    pub fn next_is_bad(&self, cause: &str) -> Problem {
        self.row.problem(Some(self.passed() + 1), cause)
    }

    /// Takes the record at the next position.
    pub fn follow(&mut self, record: Record) -> Result<(), Problem> {
        self.check(&record)
            .map_err(|cause| self.next_is_bad(cause))?;
        if self.indexed_actors.note(&record) && !record.signpost {
            return Err(self.next_is_bad("the record is hidden from searches by actor"));
        }
        self.order.follow(&record);
        self.timers.note(&record);
        if !self
            .kinds
            .iter()
            .any(|(kind, version)| *version == record.version && record.kind == *kind)
        {
            self.kinds.push((record.kind.to_string(), record.version));
            self.types.note(&record);
        }
        self.last = Some(record);
        Ok(())
    }

    fn hash(&self) -> Hash {
        self.last.as_ref().map(|last| last.hash).unwrap_or_default()
    }

    fn check(&self, record: &Record) -> Result<(), &'static str> {
        let hash = record.expected_hash(&self.row.room, self.hash());
        require(record.hash == hash, "the record does not match its hash")?;
        // Anyone can hash, so a matching hash does not make the rest true.
        self.order.check(record)?;
        let agrees = |link: &Link| link.position != record.position || link.hash == hash;
        require(
            self.anchored
                .is_none_or(|anchored| anchored.links().all(agrees)),
            "the hash is not the anchor's: this record or an earlier one was rewritten",
        )
    }

    /// Once every record has passed: holds the room's row and the anchor to where the journal ended.
    pub fn finish(&self) -> Result<(), Problem> {
        let (row, at) = (self.row, self.order.head());
        if row.stored.is_some_and(|(_, most)| most > row.end.position) {
            return Err(self.next_is_bad("there are records beyond the head in the room's row"));
        }
        if row.stored.is_some_and(|(least, _)| least < 1) {
            return Err(row.problem(None, "there are records before position 1"));
        }
        if row
            .counted
            .is_some_and(|counted| counted != row.end.position)
        {
            return Err(row.problem(
                None,
                "there are records at positions that are not whole numbers",
            ));
        }
        self.order
            .check_end()
            .map_err(|cause| self.next_is_bad(cause))?;
        let truth = End {
            position: row.end.position,
            at: (at.branch.into(), at.seq.cast_signed()),
            hash: self.hash(),
            time: self.last.as_ref().map_or(0, |last| last.time.micros()),
            types: self
                .types
                .iter()
                .map(|(kind, version)| format!("{version} {kind}\n"))
                .collect(),
        };
        if let Some(column) = row.end.differs_from(&truth) {
            return Err(row.problem(
                None,
                format_args!("the {column} in the room's row does not match its records"),
            ));
        }
        check_end(row, self.anchored)?;
        if row.next_due != self.timers.next_due(self.order.tree()) {
            return Err(row.problem(
                None,
                "the next timer in the room's row does not match its records",
            ));
        }
        Ok(())
    }
}

/// As much of an anchor's word as a row alone can break. For a marker there is nothing else to go by.
pub(super) fn check_end(row: &RoomRow, anchored: Option<&Prefix>) -> Result<(), Problem> {
    let Some(anchored) = anchored else {
        return Ok(());
    };
    for &Link { position, hash } in anchored.links() {
        if position > row.records() {
            let cause =
                format!("the journal is cut short: the anchor has it up to position {position}");
            return Err(row.problem(Some(row.records() + 1), cause));
        }
        if position == row.records() && hash != row.end.hash {
            return Err(row.problem(Some(position), "the head's hash is not the anchor's"));
        }
    }
    // An empty room and a marker have no record whose hash would show it.
    match &anchored.cartridge {
        Some(cartridge) if *cartridge != row.room.cartridge => {
            Err(row.problem(None, "the cartridge is not the anchor's"))
        }
        _ => Ok(()),
    }
}
