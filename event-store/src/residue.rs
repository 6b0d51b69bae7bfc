//! The bytes that erased texts and deleted rows leave in the database's files.

use roomlog_core::Result;

use crate::db::{Db, Dialect, Scrubbed};
use crate::room_data::RoomData;

/// What is left when the table was too large, or too busy, to lock for a rewrite.
const FREE_SPACE: &str = "free space in the tables' files, until it is used again or \
    `VACUUM FULL roomlog_personal, roomlog_document_updates` is run";

/// Removes erased texts and cleared documents from the database's files. If it cannot reach them
/// all, it says where they may be left, in words for the operator.
pub async fn scrub_erased_texts(db: &Db) -> Result<Option<&'static str>> {
    let mut is_left = db.scrub("roomlog_personal").await? == Scrubbed::Vacuumed;
    // On SQLite that has rewritten the whole file.
    if db.dialect() == Dialect::Postgres {
        is_left |= db.scrub("roomlog_document_updates").await? == Scrubbed::Vacuumed;
    }
    Ok(is_left.then_some(FREE_SPACE))
}

/// Removes deleted rooms' rows from the database's files. Returns the tables in whose free space
/// their bytes may be left.
pub async fn scrub_deleted_rooms(db: &Db, owners: &[&dyn RoomData]) -> Result<Vec<&'static str>> {
    let mut tables = Vec::new();
    for owner in owners {
        tables.extend(owner.tables().iter().map(|(table, _)| *table));
        tables.extend(owner.shared_tables());
    }
    // Neither holds anything of a game's, and every append would wait for their rewriting.
    tables.retain(|table| !["roomlog_rooms", "roomlog_feed"].contains(table));
    // On SQLite, scrubbing one table rewrites the whole file.
    if db.dialect() == Dialect::Sqlite {
        tables.truncate(1);
    }

    let mut only_vacuumed = Vec::new();
    for table in tables {
        if db.scrub(table).await? == Scrubbed::Vacuumed {
            only_vacuumed.push(table);
        }
    }
    Ok(only_vacuumed)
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
