//! A place between two commits.

use super::address::At;
use super::digest::Hash;
use super::record::Record;
use crate::time::Time;

/// An address that is known to exist and to end a commit: a valid target for a checkout, a snapshot
/// or a read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Point {
    /// The address, as it was asked for.
    pub at: At,
    /// The hash of the event there; zeros at the start.
    pub hash: Hash,
    /// That event's time; none at the start.
    pub time: Option<Time>,
}

impl Point {
    /// The address `at`, given the event there, or none for the start. There is no point inside a
    /// commit.
    pub fn after(at: At, event: Option<&Record>) -> Option<Self> {
        match event {
            None => Some(Self {
                at,
                hash: Hash::default(),
                time: None,
            }),
            Some(event) if event.ends_commit() => Some(Self {
                at,
                hash: event.hash,
                time: Some(event.time),
            }),
            Some(_) => None,
        }
    }
}
