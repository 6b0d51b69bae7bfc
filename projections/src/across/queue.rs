//! The changes of parts that wait for a build's combiner.

use std::collections::BTreeMap;

use roomlog_core::{Error, Result, Time};
use roomlog_event_store::db::{Db, Statement, Transaction, sql};

use super::parts::PartChange;

/// An entry of the queue ends with the first room that brings it to this many changes.
const ENTRY_CHANGES: usize = 1024;

/// A combiner's transaction takes about this many. On SQLite, appends wait for it.
const TAKEN_CHANGES: i64 = 4096;

/// And at most this many entries.
const TAKEN_ENTRIES: usize = 256;

/// The entries that a combiner is to take next.
pub(super) struct Front {
    last_serial: i64,
    /// Whether the queue had no other entries.
    pub is_all: bool,
}

/// The caller must keep any other transaction from adding to this partition, since the new serials
/// follow its last.
pub(crate) async fn add(
    transaction: &mut Transaction,
    build: i64,
    part: i64,
    changes: &[&PartChange],
    now: Time,
) -> Result<()> {
    if changes.is_empty() {
        return Ok(());
    }
    let last: Vec<(i64,)> = transaction.fetch(select_last(build, part)).await?;
    let after_last = last.first().map_or(0, |(serial,)| serial + 1);
    let first = now.micros().max(after_last);

    for (serial, changes) in (first..).zip(entries(changes)) {
        let json = serde_json::to_string(&changes).map_err(Error::invalid)?;
        let insert = sql(
            "INSERT INTO roomlog_part_changes (part, build, serial, size, changes)
             VALUES ($1, $2, $3, $4, $5)",
        );
        let insert = insert.bind(part).bind(build).bind(serial);
        let insert = insert.bind(changes.len()).bind(json.as_str());
        transaction.execute(insert).await?;
    }
    Ok(())
}

/// A room's changes are in one entry, so that readers see them all at once.
fn entries<'a>(changes: &[&'a PartChange]) -> Vec<Vec<&'a PartChange>> {
    let mut entries: Vec<Vec<_>> = Vec::new();
    for of_one_room in changes.chunk_by(|one, next| one.room == next.room) {
        match entries.last_mut() {
            Some(entry) if entry.len() < ENTRY_CHANGES => entry.extend(of_one_room),
            _ => entries.push(of_one_room.to_vec()),
        }
    }
    entries
}

fn select_last(build: i64, part: i64) -> Statement<'static> {
    sql(
        "SELECT serial FROM roomlog_part_changes {by_key roomlog_part_changes}
         WHERE part = $1 AND build = $2 ORDER BY serial DESC LIMIT 1",
    )
    .bind(part)
    .bind(build)
}

/// The serial of a partition's latest entry; none if it has none.
pub(crate) async fn last(db: &Db, build: i64, part: i64) -> Result<Option<i64>> {
    let last: Option<(i64,)> = db.read_first(select_last(build, part)).await?;
    Ok(last.map(|(serial,)| serial))
}

/// Whether that entry still waits.
pub(crate) async fn holds(db: &Db, build: i64, part: i64, serial: i64) -> Result<bool> {
    let query = sql(
        "SELECT size FROM roomlog_part_changes {by_key roomlog_part_changes}
         WHERE part = $1 AND build = $2 AND serial = $3",
    );
    let query = query.bind(part).bind(build).bind(serial);
    Ok(db.read_first::<(i64,)>(query).await?.is_some())
}

/// The number of changes that wait.
pub(crate) async fn length(db: &Db, build: i64) -> Result<u64> {
    const NO_LIMIT: usize = i32::MAX as usize;

    let entries = first_entries(db, build, NO_LIMIT).await?;
    Ok(entries.iter().map(|(_, size)| *size as u64).sum())
}

/// None if nothing waits.
pub(super) async fn front(db: &Db, build: i64) -> Result<Option<Front>> {
    let entries = first_entries(db, build, TAKEN_ENTRIES + 1).await?;
    let mut front = None;
    let mut changes = 0;
    for (nth, (serial, size)) in entries.iter().enumerate().take(TAKEN_ENTRIES) {
        front = Some(Front {
            last_serial: *serial,
            is_all: nth + 1 == entries.len(),
        });
        changes += size;
        if changes >= TAKEN_CHANGES {
            break;
        }
    }
    Ok(front)
}

/// The serial and the size of each of the oldest entries.
async fn first_entries(db: &Db, build: i64, limit: usize) -> Result<Vec<(i64, i64)>> {
    let query = sql("SELECT serial, size
         FROM roomlog_part_changes {sqlite: INDEXED BY roomlog_part_changes_by_age}
         WHERE build = $1 AND size > 0 ORDER BY serial LIMIT $2");
    db.read(query.bind(build).bind(limit)).await
}

/// Takes the entries out, and gives the last change of each row in them. Since reading them is
/// deleting them, none can be taken twice.
pub(super) async fn take(
    transaction: &mut Transaction,
    build: i64,
    front: &Front,
) -> Result<Vec<PartChange>> {
    let query = sql(
        "DELETE FROM roomlog_part_changes {sqlite: INDEXED BY roomlog_part_changes_by_age}
         WHERE build = $1 AND size > 0 AND serial <= $2
         RETURNING serial, changes",
    );
    let query = query.bind(build).bind(front.last_serial);
    let mut entries: Vec<(i64, String)> = transaction.fetch(query).await?;
    entries.sort_by_key(|(serial, _)| *serial);

    let mut latest = BTreeMap::new();
    for (_, json) in entries {
        let changes: Vec<PartChange> = serde_json::from_str(&json).map_err(Error::invalid)?;
        for change in changes {
            latest.insert((change.room, change.key), change.parts);
        }
    }
    let changes = latest.into_iter();
    Ok(changes
        .map(|((room, key), parts)| PartChange { room, key, parts })
        .collect())
}
