//! The bytes that erased texts leave in the database's files.

use roomlog_core::Result;

use crate::db::{Db, Scrubbed};

/// What is left when the table was too large, or too busy, to lock for a rewrite.
const FREE_SPACE: &str = "free space in the table's files, until it is used again or \
    `VACUUM FULL roomlog_personal` is run";

/// Removes erased texts from the database's files. If it cannot reach them all, it says where they
/// may be left, in words for the operator.
pub async fn scrub_erased_texts(db: &Db) -> Result<Option<&'static str>> {
    if db.scrub("roomlog_personal").await? == Scrubbed::Vacuumed {
        Ok(Some(FREE_SPACE))
    } else {
        Ok(None)
    }
}
