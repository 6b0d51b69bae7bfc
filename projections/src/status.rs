//! How each build stands: its lag, its workers, and the rooms that it has parked or lacks.

use std::collections::BTreeMap;

use roomlog_core::{Result, Time};
use roomlog_event_store::Store;
use roomlog_event_store::db::{Db, sql};
use roomlog_event_store::joins::{partitions, rooms};

use crate::across::queue;
use crate::across::state::{self, Phase};
use crate::builds::catalog::{self, Build, BuildState, Shape};
use crate::definition::Definition;
use crate::definitions::Definitions;
use crate::trimming::FEED_KEPT;
use crate::{cursors, kept};

/// Parked rooms that a status lists, and lacking ones.
const LISTED: usize = 100;

/// No stored build has this id.
const UNREGISTERED: i64 = 0;

/// How one build of a projection, or a subscription, stands.
#[derive(Clone, Debug, PartialEq, serde::Serialize, schemars::JsonSchema)]
pub struct Status {
    /// Its name.
    pub name: String,
    /// Its version; 0 for a subscription.
    pub version: u32,
    /// Whether it is in use.
    pub state: BuildState,
    /// Records that it does not reflect yet, those of parked rooms included. Across rooms, each
    /// changed row that is still to be counted adds one.
    pub lag: u64,
    /// The age of the oldest append that it has not looked at.
    pub lag_seconds: f64,
    /// Rooms that it has failed on.
    pub parked: u64,
    /// The number of partitions that each worker holds.
    pub holders: BTreeMap<String, u32>,
    /// The first of the parked rooms.
    pub parked_rooms: Vec<ParkedRoom>,
    /// Archived rooms whose rows it lacks, in whole or in part.
    pub lacking: u64,
    /// The names of the first of those.
    pub lacking_rooms: Vec<String>,
    /// Whether it keeps the feed from being trimmed: no worker runs it, this binary does not have
    /// it, and it has not read the feed to its end.
    pub holds_back_feed: bool,
}

/// A room that a projection or subscription has failed on.
#[derive(Clone, Debug, PartialEq, serde::Serialize, schemars::JsonSchema)]
pub struct ParkedRoom {
    /// Its name; empty for an ordered fold that has stopped with no one room to blame.
    pub room: String,
    /// The address of the record that failed.
    pub place: String,
    /// Why.
    pub cause: String,
    /// Failures in a row.
    pub attempts: u32,
    /// How long until the next try.
    pub retry_in_seconds: f64,
}

pub(crate) async fn all(store: &Store, definitions: &Definitions) -> Result<Vec<Status>> {
    let mut builds = catalog::all(store.db()).await?;
    for definition in definitions.iter() {
        if !builds.iter().any(|build| build.is_of(definition)) {
            builds.push(unregistered_build(definition, store.now()));
        }
    }
    builds.sort_by(|one, other| one.name.cmp(&other.name));

    let mut statuses = Vec::new();
    for build in builds {
        let is_own = definitions.has(&build.name, build.version);
        statuses.push(status_of(store, build, is_own).await?);
    }
    Ok(statuses)
}

/// Stands in for a definition that no worker has started on. It has no checkpoints, and so lags by
/// every record.
fn unregistered_build(definition: &Definition, now: Time) -> Build {
    Build {
        id: UNREGISTERED,
        name: definition.name.into(),
        version: definition.version,
        state: BuildState::Building,
        successor: false,
        shape: Shape::of(definition, now),
    }
}

async fn status_of(store: &Store, build: Build, is_own: bool) -> Result<Status> {
    let db = store.db();
    let lag = lag(db, &build).await?;
    let (parked, parked_rooms) = parked_rooms(db, &build).await?;
    let oldest_unseen = oldest_unseen_append(db, &build).await?;

    let mut holders = BTreeMap::new();
    for holder in store.leases().holders(&build.job()).await?.into_values() {
        *holders.entry(holder).or_default() += 1;
    }
    // A live build's worker may only be restarting, or asleep, so it is given time.
    let has_waited = oldest_unseen.is_some_and(|age| seconds(age) > FEED_KEPT.as_secs_f64());
    let is_abandoned = !is_own && holders.is_empty() && (has_waited || !build.is_live());

    let mut status = Status {
        name: build.name.clone(),
        version: build.version,
        state: build.state,
        lag,
        lag_seconds: oldest_unseen.filter(|_| lag > 0).map_or(0.0, seconds),
        parked,
        holders,
        parked_rooms,
        lacking: 0,
        lacking_rooms: Vec::new(),
        holds_back_feed: is_abandoned && is_behind_in_feed(store, &build).await?,
    };
    if build.id == UNREGISTERED {
        // A subscription that starts from now will leave out all that is stored.
        if build.shape.since.is_some() {
            status.lag = 0;
            status.lag_seconds = 0.0;
        }
    } else if build.is_across_rooms() {
        add_combiner(db, &build, &mut status).await?;
    }
    if !build.is_subscription() {
        (status.lacking, status.lacking_rooms) = kept::lacked_by(db, &build, LISTED).await?;
    }
    Ok(status)
}

/// A partition in which the build has no cursor yet does not count: trimming ignores it too.
async fn is_behind_in_feed(store: &Store, build: &Build) -> Result<bool> {
    let cursors = cursors::load(store.db(), build.room_rows()).await?;
    let ends = store.feed().ends().await?;
    let mut partitions = cursors.iter().zip(ends);
    Ok(partitions.any(|(cursor, end)| (1..end.feed).contains(&cursor.feed)))
}

async fn add_combiner(db: &Db, build: &Build, status: &mut Status) -> Result<()> {
    status.lag += queue::length(db, build.id).await?;
    let phase = state::read(db, build.id).await?.phase;
    if phase != Phase::Settled {
        status.lag += 1;
    }
    if let Phase::Failed(failure) = phase {
        status.parked += 1;
        let parked = ParkedRoom {
            place: if failure.room.is_empty() {
                "its results".into()
            } else {
                format!("the row {:?}", failure.key)
            },
            room: failure.room,
            cause: failure.cause,
            attempts: 1,
            retry_in_seconds: 0.0,
        };
        status.parked_rooms.insert(0, parked);
    }
    Ok(())
}

async fn lag(db: &Db, build: &Build) -> Result<u64> {
    let query = sql(format!(
        "SELECT CAST(coalesce(sum(CASE
                WHEN (c.position < {head_position} AND octet_length(c.hash) > 0)
                    OR c.hash = {head_hash}
                THEN {head_position} - c.position + c.behind
                ELSE {head_position} END), 0) AS BIGINT)
         FROM {all_rooms}
         {{optional roomlog_checkpoints c ON c.part = {room_part} AND c.build = $1
            AND c.room = {room_id}}}
         WHERE {is_live} AND {cartridge} = coalesce($2, {cartridge})",
        all_rooms = rooms::all(),
        room_part = rooms::PART,
        room_id = rooms::ID,
        head_position = rooms::POSITION,
        head_hash = rooms::HASH,
        is_live = rooms::IS_LIVE,
        cartridge = rooms::CARTRIDGE,
    ))
    .bind(build.room_rows())
    .bind(build.shape.schema.cartridge.as_deref());
    let (lag,): (i64,) = db.read_first(query).await?.unwrap_or_default();
    Ok(lag as u64)
}

/// Its age in microseconds; none if the build has looked at every append.
async fn oldest_unseen_append(db: &Db, build: &Build) -> Result<Option<i64>> {
    let query = sql(format!(
        "SELECT {age}
         FROM {all_partitions}
         LEFT JOIN roomlog_cursors u ON u.part = {part} AND u.build = $1",
        age = partitions::age_of_next_append("coalesce(u.feed, 0)"),
        all_partitions = partitions::all(),
        part = partitions::PART,
    ));
    let ages: Vec<(Option<i64>,)> = db.read(query.bind(build.room_rows())).await?;
    Ok(ages.into_iter().filter_map(|(age,)| age).max())
}

#[derive(sqlx::FromRow)]
struct ParkedRow {
    room_name: String,
    place: String,
    cause: String,
    attempts: i64,
    retry_in: i64,
    all_parked: i64,
}

/// How many there are, archived ones too, and the first few.
async fn parked_rooms(db: &Db, build: &Build) -> Result<(u64, Vec<ParkedRoom>)> {
    // The `+ 0` leaves only the index of parked rooms to search by.
    let query = sql(format!(
        "SELECT {room_name} AS room_name, c.place, c.cause, c.attempts,
            c.retry_at - {{now}} AS retry_in, count(*) OVER () AS all_parked
         FROM roomlog_checkpoints c {{sqlite: INDEXED BY roomlog_parked}}
         {join_rooms}
         WHERE c.build + 0 = $1 AND c.retry_at IS NOT NULL AND c.attempts > 0
         ORDER BY {room_name} LIMIT $2",
        room_name = rooms::NAME,
        join_rooms = rooms::lookup_join("c"),
    ));
    let rows: Vec<ParkedRow> = db.read(query.bind(build.room_rows()).bind(LISTED)).await?;

    let count = rows.first().map_or(0, |row| row.all_parked as u64);
    let parked = rows.into_iter().map(|row| ParkedRoom {
        room: row.room_name,
        place: row.place,
        cause: row.cause,
        attempts: row.attempts as u32,
        retry_in_seconds: seconds(row.retry_in),
    });
    Ok((count, parked.collect()))
}

fn seconds(micros: i64) -> f64 {
    micros.max(0) as f64 / 1e6
}
