//! What verifying reports.

use std::fmt::Display;

use roomlog_core::{Hash, Time};
use roomlog_event_store::{RecordedDeletion, RecordedErasure};
use schemars::JsonSchema;
use serde::Serialize;

use super::keys::PublicKey;
use crate::archive::ArchiveManifest;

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
    /// Every deletion that the anchor does not cover, oldest first.
    pub deletions: Vec<FoundDeletion>,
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
    pub manifests: Vec<ArchiveManifest>,
}

/// A deletion that the database has a record of.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct FoundDeletion {
    /// The record.
    #[serde(flatten)]
    pub recorded: RecordedDeletion,
    /// Whether a receipt that was given says the same.
    pub has_receipt: bool,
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
