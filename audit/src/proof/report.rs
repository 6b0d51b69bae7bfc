use std::fmt::Display;

use roomlog_event_store::Time;
use schemars::JsonSchema;
use serde::Serialize;

use super::PublicKey;
use crate::archive::Manifest;

/// Problems that a report lists. The rest are only counted.
pub(super) const PROBLEMS_LISTED: usize = 100;

/// What verifying found.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Verification {
    /// Whether there is no problem in what was checked.
    pub intact: bool,
    /// The rooms that were checked.
    pub rooms: u64,
    /// The records that passed.
    pub records: u64,
    /// Whether the rooms were held to an anchor.
    pub anchored: bool,
    /// That anchor.
    pub anchor: Option<AnchorUsed>,
    /// What this result does not show.
    pub caveat: Option<String>,
    /// The first 100 problems, by room.
    pub problems: Vec<Problem>,
    /// The number of all problems.
    pub problem_count: u64,
    /// Rooms whose records were not at hand: they are in archive files that were not given.
    pub unchecked: Vec<String>,
    /// The first line of each archive that could be read.
    #[serde(skip)]
    pub manifests: Vec<Manifest>,
}

/// The anchor that rooms were held to.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct AnchorUsed {
    /// When it says that it was made.
    pub created: Time,
    /// The key that signed it.
    #[schemars(with = "Option<String>")]
    pub public_key: Option<PublicKey>,
    /// Whether that is known to be the key that was asked for.
    pub signer_checked: bool,
    /// Records that passed, but that it is too old to vouch for.
    pub newer_records: u64,
}

/// The first thing wrong with a room, or something wrong with a file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct Problem {
    /// The room's name, unless that is lost or no one room is at fault.
    pub room: Option<String>,
    /// The journal position of the first bad record, if a record is at fault.
    pub position: Option<u64>,
    /// What is wrong.
    pub cause: String,
}

impl Problem {
    pub(super) fn new(room: Option<&str>, position: Option<u64>, cause: impl Display) -> Self {
        Self { room: room.map(Into::into), position, cause: cause.to_string() }
    }
}

/// The findings in some of the rooms.
#[derive(Debug, Default)]
pub(super) struct Tally {
    pub rooms: u64,
    pub records: u64,
    pub newer_records: u64,
    pub problems: Vec<Problem>,
    pub problem_count: u64,
    pub unchecked: Vec<String>,
}

impl Tally {
    pub fn report(&mut self, problem: Problem) {
        self.problem_count += 1;
        self.list(problem);
    }

    /// Keeps the first in order, so that the list does not depend on which task finished first.
    fn list(&mut self, problem: Problem) {
        self.problems.insert(self.problems.partition_point(|listed| *listed <= problem), problem);
        self.problems.truncate(PROBLEMS_LISTED);
    }

    pub fn add(&mut self, other: Self) {
        self.rooms += other.rooms;
        self.records += other.records;
        self.newer_records += other.newer_records;
        self.problem_count += other.problem_count;
        self.unchecked.extend(other.unchecked);
        other.problems.into_iter().for_each(|problem| self.list(problem));
    }
}
