//! The bytes that erased texts and deleted rows leave in the database's files.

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

/// Gives the system back the space that sealing and trimming have freed. Writers wait meanwhile.
pub async fn shrink(db: &Db) -> Result<()> {
    let tables = [
        "roomlog_records",
        "roomlog_feed",
        "roomlog_rooms",
        "roomlog_sealed_commands",
    ];
    db.rewrite(&tables).await
}
