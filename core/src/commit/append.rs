//! Commits that have their positions and hashes, and are ready for the store.

use std::collections::BTreeSet;

use super::receipt::Receipt;
use super::submission::Submission;
use crate::journal::{Hash, Head, PersonalText, Record};

/// One or more whole commits, placed after a known head, to be stored together or not at all.
#[derive(Clone, Debug)]
pub struct Append {
    previous_position: u64,
    previous_hash: Hash,
    head: Head,
    records: Vec<Record>,
    bytes: usize,
    /// One for each commit.
    requests: Vec<Submission>,
    undated: BTreeSet<u64>,
    is_known_new: bool,
}

impl Append {
    pub(super) fn new(
        previous: &Head,
        head: Head,
        records: Vec<Record>,
        bytes: usize,
        request: Submission,
    ) -> Self {
        Self {
            previous_position: previous.position,
            previous_hash: previous.hash,
            head,
            records,
            bytes,
            requests: vec![request],
            undated: BTreeSet::new(),
            is_known_new: false,
        }
    }

    /// The position that the room must be at.
    pub fn previous_position(&self) -> u64 {
        self.previous_position
    }

    /// The hash that the room must have there.
    pub fn previous_hash(&self) -> &Hash {
        &self.previous_hash
    }

    /// The room's head once this is stored.
    pub fn head(&self) -> &Head {
        &self.head
    }

    /// The records, exactly as they will be stored.
    pub fn records(&self) -> &[Record] {
        &self.records
    }

    /// The size of their payloads, entity names and personal texts.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Each commit's command id, and what it was asked for by.
    pub fn commands(&self) -> impl Iterator<Item = (&str, &Submission)> {
        let firsts = self
            .records
            .iter()
            .filter(|record| record.commit_index == 0);
        firsts
            .map(|record| record.command.as_str())
            .zip(&self.requests)
    }

    /// The result of its last commit.
    pub fn receipt(&self) -> Receipt {
        Receipt::of(self.records.last().expect("a commit has a record"))
    }

    /// Adds commits that were placed after this append's [`head`](Self::head).
    pub fn extend(&mut self, next: Self) {
        assert_eq!(
            next.previous_hash, self.head.hash,
            "appends join end to start"
        );
        self.head = next.head;
        self.records.extend(next.records);
        self.bytes += next.bytes;
        self.requests.extend(next.requests);
        self.undated.extend(next.undated);
        self.is_known_new &= next.is_known_new;
    }

    /// For a writer that took the room only after it had built this.
    pub fn set_epoch(&mut self, epoch: u64) {
        self.head.epoch = epoch;
    }

    /// Notes that this record's time does not say when its personal texts were written.
    pub fn mark_undated(&mut self, position: u64) {
        self.undated.insert(position);
    }

    /// Whether it was [marked](Self::mark_undated) so.
    pub fn is_undated(&self, position: u64) -> bool {
        self.undated.contains(&position)
    }

    /// Notes that its commands have been looked up, and none is in the records before it.
    pub fn mark_known_new(&mut self) {
        self.is_known_new = true;
    }

    /// Whether it was [marked](Self::mark_known_new) so.
    pub fn is_known_new(&self) -> bool {
        self.is_known_new
    }

    /// Its personal texts, which are not hashed, and so can still be erased.
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut PersonalText> {
        self.records
            .iter_mut()
            .flat_map(|record| &mut record.personal)
    }
}
