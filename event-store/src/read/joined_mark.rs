//! A record's mark, read by the statement of a table that points to it. Loading a room from its
//! snapshot takes only three queries, so a fourth for this would show.

use roomlog_core::{At, Hash, major_of};

use super::lookups::RecordMark;

/// The columns that [`JoinedMark::COLUMNS`] adds to a row. They are null where there is no record.
#[derive(Debug, sqlx::FromRow)]
pub struct JoinedMark {
    mark_branch: Option<i64>,
    mark_seq: Option<i64>,
    mark_hash: Option<Vec<u8>>,
    mark_version: Option<String>,
}

impl JoinedMark {
    /// What to select.
    pub const COLUMNS: &str = "mark.branch AS mark_branch, mark.seq AS mark_seq, \
        mark.hash AS mark_hash, mark.cartridge_version AS mark_version";

    /// The join for the table with the alias `row`, which has the columns `room` and `position`.
    /// The statement's first parameter is the partition.
    pub fn join(row: &str) -> String {
        format!(
            "{{optional roomlog_records mark ON mark.part = $1
                AND mark.room = {row}.room AND mark.position = {row}.position}}"
        )
    }

    /// The mark, if the record is there.
    pub fn get(&self) -> Option<RecordMark> {
        Some(RecordMark {
            at: At {
                branch: self.mark_branch? as u32,
                seq: self.mark_seq? as u64,
            },
            hash: Hash::from_stored(self.mark_hash.as_ref()?),
            major: major_of(self.mark_version.as_ref()?),
        })
    }
}
