//! Which rooms a release still has to do, and the record of those that it has done.

use roomlog_core::{Head, Result, RoomKey, Time};
use roomlog_event_store::db::{Db, Query, Rows, Transaction, sql};
use roomlog_event_store::joins::rooms;

use super::Release;
use crate::table::{self, Taken};

/// A room that a worker has brought up to `head`, or has failed to.
#[derive(Debug)]
pub(super) struct Outcome {
    pub head: Head,
    pub snapshot: Option<Taken>,
    pub folded: u64,
    /// Where and why it could not be folded.
    pub failure: Option<(String, String)>,
}

/// A query over one partition's [`rooms`] in the release's scope. `{done COLUMN}` is the room's
/// last outcome.
pub(super) fn in_scope<'a>(release: &'a Release, part: i64, select: &str, rest: &str) -> Query<'a> {
    let mut text = format!(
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
    for column in ["hash", "finished", "place", "cause"] {
        let lookup = format!(
            "(SELECT {column}
              FROM roomlog_release_rooms WHERE part = $1 AND release = $2 AND room = {room_id})",
            room_id = rooms::ID,
        );
        text = text.replace(&format!("{{done {column}}}"), &lookup);
    }
    let since = release.active_since.map_or(i64::MIN, Time::micros);
    let cartridges = Rows::default()
        .text("name", release.targets.keys().map(String::as_str))
        .integer(
            "version",
            release.targets.values().map(|target| target.version),
        );
    sql(text)
        .bind(part)
        .bind(release.name.as_str())
        .bind(since)
        .rows(cartridges)
}

/// The condition, for [`in_scope`], that a room is not done at its head.
pub(super) fn is_pending() -> String {
    format!("{{done hash}} IS DISTINCT FROM {}", rooms::HASH)
}

/// The most recently active rooms that are not done at their heads, with the times of their last records.
pub(super) async fn pending(
    db: &Db,
    release: &Release,
    part: i64,
    limit: usize,
) -> Result<Vec<(Time, RoomKey)>> {
    let select = format!("{}, {}", rooms::TIME, rooms::ID);
    let rest = format!(
        "AND {} ORDER BY {} DESC LIMIT $4",
        is_pending(),
        rooms::TIME
    );
    let query = in_scope(release, part, &select, &rest);
    let rows = db.read::<(i64, i64)>(query.bind(limit)).await?;
    Ok(rows
        .into_iter()
        .map(|(time, id)| (Time::from_micros(time), RoomKey { part, id }))
        .collect())
}

/// Whether any room is pending that has not been done at all since `since`.
pub(super) async fn any_untouched(
    db: &Db,
    release: &Release,
    part: i64,
    since: Time,
) -> Result<bool> {
    let rest = format!(
        "AND {} AND coalesce({{done finished}}, 0) < $4 LIMIT 1",
        is_pending()
    );
    Ok(db
        .read_first::<(i64,)>(in_scope(release, part, rooms::ID, &rest).bind(since))
        .await?
        .is_some())
}

/// Stores the snapshots and outcomes of rooms of one partition.
pub(super) async fn record(
    transaction: &mut Transaction,
    release: &str,
    part: i64,
    outcomes: &[Outcome],
) -> Result<()> {
    for taken in outcomes
        .iter()
        .filter_map(|outcome| outcome.snapshot.as_ref())
    {
        table::put(transaction, taken).await?;
    }
    let failures = || {
        outcomes.iter().map(|outcome| {
            outcome
                .failure
                .as_ref()
                .map_or(("", ""), |(place, cause)| (place, cause))
        })
    };
    let rows = Rows::default()
        .integer(
            "room",
            outcomes.iter().map(|outcome| outcome.head.room.key.id),
        )
        .blob(
            "hash",
            outcomes.iter().map(|outcome| &outcome.head.hash.0[..]),
        )
        .integer("folded", outcomes.iter().map(|outcome| outcome.folded))
        .text("place", failures().map(|(place, _)| place))
        .text("cause", failures().map(|(_, cause)| cause));
    let query = sql("INSERT INTO roomlog_release_rooms (part, release, room, hash, folded, finished, place, cause)
         SELECT $1, $2, room, hash, folded, {now}, place, cause FROM {rows} AS done WHERE true
         ON CONFLICT (part, release, room) DO UPDATE SET hash = excluded.hash,
            folded = excluded.folded, finished = excluded.finished, place = excluded.place, cause = excluded.cause");
    transaction
        .execute(query.bind(part).bind(release).rows(rows))
        .await
        .map(drop)
}

/// Forgets what has been done, so that workers look at every room again. One that is fine costs them one read.
pub(super) async fn restart(transaction: &mut Transaction, release: &str) -> Result<()> {
    transaction.interrupt(&job(release)).await?;
    transaction
        .execute(sql("DELETE FROM roomlog_release_rooms WHERE release = $1").bind(release))
        .await
        .map(drop)
}

pub(super) async fn retry_failures(transaction: &mut Transaction, release: &str) -> Result<()> {
    let forget =
        sql("DELETE FROM roomlog_release_rooms WHERE release = $1 AND cause <> ''").bind(release);
    if transaction.execute(forget).await? > 0 {
        transaction.interrupt(&job(release)).await
    } else {
        Ok(())
    }
}

/// The name of the release's leases.
pub(super) fn job(release: &str) -> String {
    format!("release {release}")
}
