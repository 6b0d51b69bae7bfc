use std::fmt::Display;

use roomlog_core::{Hash, Time};
use roomlog_event_store::RecordedErasure;
use schemars::JsonSchema;
use serde::Serialize;

use super::PublicKey;
use super::erasures::NullTexts;
use super::prefix::Prefixes;
use crate::archive::Manifest;

/// Problems that a report lists. The rest are only counted.
pub(super) const PROBLEMS_LISTED: usize = 100;

/// What verifying found.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Verification {
    /// Whether every room in scope was checked, and there is no problem.
    pub intact: bool,
    /// The rooms that were checked.
    pub rooms: u64,
    /// The records that passed.
    pub records: u64,
    /// Whether the rooms were held to an anchor.
    pub anchored: bool,
    /// That anchor.
    pub anchor: Option<AnchorUsed>,
    /// Every erasure that the anchor does not cover, oldest first. Anyone who can write the database can record one.
    pub erasures: Vec<RecordedErasure>,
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
    /// Stands for the whole file.
    pub digest: Hash,
    /// The digest of the anchor that the database was held to when this one was made.
    pub previous: Option<Hash>,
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
        Self {
            room: room.map(Into::into),
            position,
            cause: cause.to_string(),
        }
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
    /// Rooms that the anchor has, but whose texts it does not vouch for.
    pub unvouched_rooms: u64,
    /// By room, for the erasures to account for.
    pub null_texts: Vec<(String, Vec<NullTexts>)>,
    /// What a new anchor is to say.
    pub prefixes: Prefixes,
}

impl Tally {
    pub fn report(&mut self, problem: Problem) {
        self.problem_count += 1;
        self.list(problem);
    }

    /// Keeps the first in order, so that the list does not depend on which task finished first.
    fn list(&mut self, problem: Problem) {
        self.problems.insert(
            self.problems.partition_point(|listed| *listed <= problem),
            problem,
        );
        self.problems.truncate(PROBLEMS_LISTED);
    }

    pub fn add(&mut self, other: Self) {
        self.rooms += other.rooms;
        self.records += other.records;
        self.newer_records += other.newer_records;
        self.problem_count += other.problem_count;
        self.unchecked.extend(other.unchecked);
        self.unvouched_rooms += other.unvouched_rooms;
        self.null_texts.extend(other.null_texts);
        self.prefixes.extend(other.prefixes);
        other
            .problems
            .into_iter()
            .for_each(|problem| self.list(problem));
    }

    /// Only its problems.
    pub fn uncounted(self) -> Self {
        Self {
            problems: self.problems,
            problem_count: self.problem_count,
            ..Self::default()
        }
    }

    /// What these findings do not show.
    pub fn caveat(&self, anchor: Option<&AnchorUsed>, has_store: bool) -> Option<String> {
        let mut sentences = match anchor {
            Some(anchor) => self.anchors_limits(anchor),
            None => vec![
                "Without an anchor, a removed personal text, a rewrite with recomputed hashes, a truncation or a \
                 dropped room would not show."
                    .into(),
            ],
        };
        if has_store && !self.unchecked.is_empty() {
            sentences.push(
                "Until its file is given, an archived room cannot be told from a deleted one."
                    .into(),
            );
        }
        if !has_store {
            sentences
                .push("There is no database, so the files were compared with no marker.".into());
        }
        (!sentences.is_empty()).then(|| sentences.join(" "))
    }

    fn anchors_limits(&self, anchor: &AnchorUsed) -> Vec<String> {
        let mut sentences = Vec::new();
        match self.newer_records {
            0 => {}
            1 => sentences
                .push("1 record is newer than the anchor, which does not vouch for it.".into()),
            newer => sentences.push(format!(
                "{newer} records are newer than the anchor, which does not vouch for them."
            )),
        }
        match self.unvouched_rooms {
            0 => {}
            1 => sentences.push("The anchor did not see the personal texts of 1 room.".into()),
            rooms => sentences.push(format!(
                "The anchor did not see the personal texts of {rooms} rooms."
            )),
        }
        match anchor.public_key {
            _ if anchor.signer_checked => {}
            Some(_) => sentences
                .push("The anchor's signer was not checked, since no public key was given.".into()),
            None => {
                sentences.push("The anchor is unsigned, so who made it was not checked.".into())
            }
        }
        sentences
    }
}
