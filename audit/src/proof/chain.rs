//! The rules of one room's journal, applied a record at a time. No I/O.

use roomlog_core::{Hash, IndexedActors, Record, StoredTypes};
use roomlog_event_store::SealedIndexes;

use super::prefix::{HashAtPosition, Prefix};
use super::report::Problem;
use super::row::{JournalEnd, RoomRow};
use super::timers::TimerEvents;
use crate::order::{OrderChecker, require};

pub(super) struct ChainChecker<'a> {
    row: &'a RoomRow,
    anchored: Option<&'a Prefix>,
    order: OrderChecker,
    last: Option<Record>,
    /// Looked up for every record, which is quicker here than in `types`.
    kinds: Vec<(String, u32)>,
    types: StoredTypes,
    indexed_actors: IndexedActors,
    timers: TimerEvents,
    pub sealed_indexes: SealedIndexes,
}

impl<'a> ChainChecker<'a> {
    pub fn new(row: &'a RoomRow, anchored: Option<&'a Prefix>) -> Self {
        Self {
            row,
            anchored,
            order: OrderChecker::new(row.room.clone()),
            last: None,
            kinds: Vec::new(),
            types: StoredTypes::default(),
            indexed_actors: IndexedActors::default(),
            timers: TimerEvents::default(),
            sealed_indexes: SealedIndexes::new(row.room.key, row.sealed.try_into().unwrap_or(0)),
        }
    }

    /// The number of records that have passed.
    pub fn passed(&self) -> u64 {
        self.last.as_ref().map_or(0, |last| last.position)
    }

    pub fn has_all_records(&self) -> bool {
        self.passed() == self.row.records()
    }

    /// A problem with the record that is due.
    pub fn problem_with_next(&self, cause: &str) -> Problem {
        self.row.problem(Some(self.passed() + 1), cause)
    }

    /// Takes the record at the next position.
    pub fn follow(&mut self, record: Record) -> Result<(), Problem> {
        self.check(&record)
            .map_err(|cause| self.problem_with_next(cause))?;
        let must_be_indexed = self.indexed_actors.note(&record);
        if must_be_indexed && !record.in_actor_index {
            return Err(self.problem_with_next("the record is hidden from searches by actor"));
        }

        self.order.follow(&record);
        self.timers.note(&record);
        self.sealed_indexes.note(&record);
        self.note_type(&record);
        self.last = Some(record);
        Ok(())
    }

    /// Once every record has passed: holds the room's row and the anchor to where the journal
    /// ended.
    pub fn finish(&self) -> Result<(), Problem> {
        let row = self.row;
        self.check_no_other_records()?;
        self.order
            .check_end()
            .map_err(|cause| self.problem_with_next(cause))?;

        if let Some(column) = row.end.differs_from(&self.end()) {
            let cause = format!("the {column} in the room's row does not match its records");
            return Err(row.problem(None, cause));
        }
        check_row_against_anchor(row, self.anchored)?;

        if row.next_due != self.timers.next_due(self.order.tree()) {
            let cause = "the next timer in the room's row does not match its records";
            return Err(row.problem(None, cause));
        }
        Ok(())
    }

    fn last_hash(&self) -> Hash {
        self.last.as_ref().map(|last| last.hash).unwrap_or_default()
    }

    fn check(&self, record: &Record) -> Result<(), &'static str> {
        let hash = record.expected_hash(&self.row.room, self.last_hash());
        require(record.hash == hash, "the record does not match its hash")?;

        // Anyone can hash, so a matching hash does not make the rest true.
        self.order.check(record)?;

        let Some(anchored) = self.anchored else {
            return Ok(());
        };
        let agrees = |link: &HashAtPosition| link.position != record.position || link.hash == hash;
        require(
            anchored.links().all(agrees),
            "the hash is not the anchor's: this record or an earlier one was rewritten",
        )
    }

    fn note_type(&mut self, record: &Record) {
        let is_known = self
            .kinds
            .iter()
            .any(|(kind, version)| *version == record.version && record.kind == *kind);
        if !is_known {
            self.kinds.push((record.kind.to_string(), record.version));
            self.types.note(record);
        }
    }

    /// Reading from position 1 to the head does not meet records that lie elsewhere.
    fn check_no_other_records(&self) -> Result<(), Problem> {
        let row = self.row;
        let head = row.end.position;
        if row.greatest_position.unwrap_or(0).max(row.sealed) > head {
            let cause = "there are records beyond the head in the room's row";
            return Err(self.problem_with_next(cause));
        }
        if row.least_position.is_some_and(|least| least < 1) {
            return Err(row.problem(None, "there are records before position 1"));
        }
        let has_sealed_row = row.least_position.is_some_and(|least| least <= row.sealed);
        if has_sealed_row || row.sealed_count != row.sealed {
            let cause = "its segments overlap each other, or its rows";
            return Err(row.problem(None, cause));
        }
        if row
            .record_count
            .is_some_and(|count| count != head - row.sealed)
        {
            let cause = "there are records at positions that are not whole numbers";
            return Err(row.problem(None, cause));
        }
        Ok(())
    }

    /// What the room's row should say, by the records.
    fn end(&self) -> JournalEnd {
        let at = self.order.head();
        JournalEnd {
            position: self.row.end.position,
            branch: at.branch.into(),
            seq: at.seq.cast_signed(),
            hash: self.last_hash(),
            time: self.last.as_ref().map_or(0, |last| last.time.micros()),
            types: self.types.as_stored().into(),
        }
    }
}

/// Checks what can be checked against an anchor without reading a record. For a marker there is
/// nothing else to go by.
pub(super) fn check_row_against_anchor(
    row: &RoomRow,
    anchored: Option<&Prefix>,
) -> Result<(), Problem> {
    let Some(anchored) = anchored else {
        return Ok(());
    };

    for &HashAtPosition { position, hash } in anchored.links() {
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
    if let Some(cartridge) = &anchored.cartridge
        && *cartridge != row.room.cartridge
    {
        return Err(row.problem(None, "the cartridge is not the anchor's"));
    }
    Ok(())
}
