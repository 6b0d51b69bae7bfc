//! A record's mark, read by the statement of a table that points to it. Loading a room from its
//! snapshot takes only three queries, so a fourth for this would show.

use roomlog_core::{At, Hash, Record, major_of};

use crate::db::{Db, TextBytes};

/// What tells one record from any other that could stand at its position, as after a restore.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RecordMark {
    /// Its address.
    pub at: At,
    /// Its hash.
    pub hash: Hash,
    /// The major version of the rules that wrote it.
    pub major: Option<u32>,
}

impl RecordMark {
    pub(super) fn of(record: &Record) -> Self {
        Self {
            at: record.at,
            hash: record.hash,
            major: major_of(&record.cartridge_version),
        }
    }
}

/// The columns that [`JoinedMark::columns`] adds to a row.
#[derive(Debug, sqlx::FromRow)]
pub struct JoinedMark {
    mark_branch: Option<i64>,
    mark_seq: Option<i64>,
    mark_hash: Option<Vec<u8>>,
    mark_version: Option<TextBytes>,
}

impl JoinedMark {
    /// What to select.
    pub fn columns(db: &Db) -> &'static str {
        if db.is_migrated() {
            "coalesce(mark.branch, sealed.branch) AS mark_branch,
             coalesce(mark.seq, sealed.seq) AS mark_seq,
             coalesce(mark.hash, sealed.hash) AS mark_hash,
             coalesce(mark.cartridge_version, sealed.cartridge_version) AS mark_version"
        } else {
            "mark.branch AS mark_branch, mark.seq AS mark_seq,
             mark.hash AS mark_hash, mark.cartridge_version AS mark_version"
        }
    }

    /// The join for the table with the alias `row`, which has the columns `room` and `position`.
    /// The statement's first parameter is the partition.
    pub fn join(db: &Db, row: &str) -> String {
        let mut join = format!(
            "{{optional roomlog_records mark ON mark.part = $1
                AND mark.room = {row}.room AND mark.position = {row}.position}}"
        );
        if db.is_migrated() {
            join += &format!(
                " {{optional roomlog_segments sealed ON sealed.part = $1
                    AND sealed.room = {row}.room AND sealed.last = {row}.position}}"
            );
        }
        join
    }

    /// The mark of a row, or of a segment's last record, as a room's head always is. For any other
    /// position, ask [`Journal::marks`](super::Journal::marks).
    pub fn get(&self) -> Option<RecordMark> {
        let TextBytes(version) = self.mark_version.as_ref()?;
        Some(RecordMark {
            at: At {
                branch: self.mark_branch? as u32,
                seq: self.mark_seq? as u64,
            },
            hash: Hash::from_stored(self.mark_hash.as_ref()?),
            major: str::from_utf8(version).ok().and_then(major_of),
        })
    }
}
