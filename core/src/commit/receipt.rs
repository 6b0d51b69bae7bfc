//! The answer to a command that is stored, which a repeat of it gets too.

use std::ops::RangeInclusive;

use super::submission::Submission;
use crate::code::Code;
use crate::journal::{At, Hash, Record, RequestDigest};
use crate::refusal::Refusal;
use crate::text::excerpt;
use crate::time::Time;

/// What a stored command came to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Receipt {
    /// The address of its commit's last record.
    pub at: At,
    /// That record's journal position.
    pub position: u64,
    /// That record's hash.
    pub hash: Hash,
    /// When it was stored.
    pub time: Time,
    /// The number of records in the commit.
    pub records: u32,
    /// The digest of the request that it was stored for.
    pub request: RequestDigest,
}

impl Receipt {
    /// The receipt of the commit that `last` ends.
    pub fn of(last: &Record) -> Self {
        Self {
            at: last.at,
            position: last.position,
            hash: last.hash,
            time: last.time,
            records: last.commit_size,
            request: last.request,
        }
    }

    /// The addresses of its records.
    #[doc(hidden)]
    pub fn events(&self) -> RangeInclusive<At> {
        let first = (self.at.seq + 1).saturating_sub(self.records.into());
        self.at.with_seq(first)..=self.at
    }

    /// Accepts a repeat of the same request, and refuses another under the same id.
    #[doc(hidden)]
    pub fn repeated_by(self, command: &str, request: &Submission) -> Result<Self, Refusal> {
        if request.repeats(self.request) {
            return Ok(self);
        }
        Err(self.reused(command))
    }

    /// The refusal of another request under this command's id.
    pub fn reused(&self, command: &str) -> Refusal {
        // Players get this, so it names no position.
        let message = format!(
            "the command id {} was used for something else",
            excerpt(command)
        );
        Refusal::new(Code::CommandIdReused, message)
    }
}
