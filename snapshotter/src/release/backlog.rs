//! Which rooms a release still has to do, and the record of those that it has done.

use roomlog_core::{Head, Result, RoomKey, Time};
use roomlog_event_store::db::{Db, Statement, TableParameter, Transaction, sql};
use roomlog_event_store::joins::rooms;

use super::declaration::Release;
use crate::storage::EncodedSnapshot;

/// A room that a worker has brought up to `head`, or has failed to.
#[derive(Debug)]
pub(super) struct RoomOutcome {
    pub head: Head,
    pub snapshot: Option<EncodedSnapshot>,
    pub folded: u64,
    pub failure: Option<FoldFailure>,
}

/// Where and why a room could not be folded.
#[derive(Debug)]
pub(super) struct FoldFailure {
    pub place: String,
    pub cause: String,
}

/// A query over one partition's [`rooms`] in the release's scope. `rest` follows its conditions,
/// and the caller's own parameters start at `$4`. `$1` is the partition, and `$2` the release.
pub(super) fn in_scope<'a>(
    release: &'a Release,
    part: i64,
    select: &str,
    rest: &str,
) -> Statement<'a> {
    let text = format!(
        "WITH targets AS {{rows}}
         SELECT {select}
         FROM {all_rooms}
         WHERE {room_part} = $1 AND {is_live} AND {head_time} >= $3
            AND {cartridge} IN (SELECT name FROM targets) {rest}",
        all_rooms = rooms::all(),
        room_part = rooms::PART,
        is_live = rooms::IS_LIVE,
        head_time = rooms::TIME,
        cartridge = rooms::CARTRIDGE,
    );
    let since = release.active_since.map_or(i64::MIN, Time::micros);
    let cartridges = release.targets.keys().map(String::as_str);
    let versions = release.targets.values().map(|target| target.version);
    let targets = TableParameter::default()
        .text("name", cartridges)
        .integer("version", versions);

    sql(text)
        .bind(part)
        .bind(release.name.as_str())
        .bind(since)
        .rows(targets)
}

/// An expression, for [`in_scope`], for a column of the room's last outcome; null if it has none.
pub(super) fn last_outcome(column: &str) -> String {
    format!(
        "(SELECT {column}
          FROM roomlog_release_rooms WHERE part = $1 AND release = $2 AND room = {room_id})",
        room_id = rooms::ID,
    )
}

/// The condition, for [`in_scope`], that a room is not done at its head.
pub(super) fn is_pending() -> String {
    format!("{} IS DISTINCT FROM {}", last_outcome("hash"), rooms::HASH)
}

/// The most recently active rooms that are not done at their heads, with the times of their last
/// records.
pub(super) async fn pending(
    db: &Db,
    release: &Release,
    part: i64,
    limit: usize,
) -> Result<Vec<(Time, RoomKey)>> {
    let select = format!("{}, {}", rooms::TIME, rooms::ID);
    let rest = format!(
        "AND {is_pending}
         ORDER BY {head_time} DESC
         LIMIT $4",
        is_pending = is_pending(),
        head_time = rooms::TIME,
    );
    let query = in_scope(release, part, &select, &rest).bind(limit);
    let rows: Vec<(i64, i64)> = db.read(query).await?;

    let pending = rows
        .into_iter()
        .map(|(time, id)| (Time::from_micros(time), RoomKey { part, id }));
    Ok(pending.collect())
}

/// Whether any room is pending that has not been done at all since `since`.
pub(super) async fn any_untouched(
    db: &Db,
    release: &Release,
    part: i64,
    since: Time,
) -> Result<bool> {
    let rest = format!(
        "AND {is_pending} AND coalesce({finished}, 0) < $4
         LIMIT 1",
        is_pending = is_pending(),
        finished = last_outcome("finished"),
    );
    let query = in_scope(release, part, rooms::ID, &rest).bind(since);
    let untouched: Option<(i64,)> = db.read_first(query).await?;
    Ok(untouched.is_some())
}

/// Stores the outcomes of rooms of one partition.
pub(super) async fn record(
    transaction: &mut Transaction,
    release: &str,
    part: i64,
    outcomes: &[RoomOutcome],
) -> Result<()> {
    let room_ids = outcomes.iter().map(|outcome| outcome.head.room.key.id);
    let hashes = outcomes.iter().map(|outcome| &outcome.head.hash.0[..]);
    let folded = outcomes.iter().map(|outcome| outcome.folded);
    let places = outcomes.iter().map(|outcome| match &outcome.failure {
        Some(failure) => failure.place.as_str(),
        None => "",
    });
    let causes = outcomes.iter().map(|outcome| match &outcome.failure {
        Some(failure) => failure.cause.as_str(),
        None => "",
    });
    let rows = TableParameter::default()
        .integer("room", room_ids)
        .blob("hash", hashes)
        .integer("folded", folded)
        .text("place", places)
        .text("cause", causes);

    let query = sql("INSERT INTO roomlog_release_rooms
            (part, release, room, hash, folded, finished, place, cause)
         SELECT $1, $2, room, hash, folded, {now}, place, cause
         FROM {rows} AS done
         WHERE true
         ON CONFLICT (part, release, room)
         DO UPDATE SET hash = excluded.hash, folded = excluded.folded,
            finished = excluded.finished, place = excluded.place, cause = excluded.cause");
    let query = query.bind(part).bind(release).rows(rows);
    transaction.execute(query).await?;
    Ok(())
}

/// Forgets what has been done, so that workers look at every room again. One that is fine costs
/// them one read.
pub(super) async fn restart(transaction: &mut Transaction, release: &str) -> Result<()> {
    transaction.interrupt(&job_name(release)).await?;

    let forget = sql("DELETE FROM roomlog_release_rooms WHERE release = $1");
    transaction.execute(forget.bind(release)).await?;
    Ok(())
}

pub(super) async fn retry_failures(transaction: &mut Transaction, release: &str) -> Result<()> {
    let forget = sql("DELETE FROM roomlog_release_rooms WHERE release = $1 AND cause <> ''");
    let forgotten = transaction.execute(forget.bind(release)).await?;
    if forgotten > 0 {
        transaction.interrupt(&job_name(release)).await?;
    }
    Ok(())
}

/// The name of the release's leases.
pub(crate) fn job_name(release: &str) -> String {
    format!("release {release}")
}
