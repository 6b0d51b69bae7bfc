//! How each build stands.

use std::collections::BTreeMap;

use roomlog_core::Result;
use roomlog_event_store::Store;
use roomlog_event_store::db::{Db, sql};
use roomlog_event_store::joins::{partitions, rooms};

use crate::builds::catalog::{self, Build, BuildState};
use crate::definition::Definition;
use crate::definitions::Definitions;

/// Parked rooms that a status lists.
const LISTED: usize = 100;

/// How one build of a projection, or a subscription, stands.
#[derive(Clone, Debug, PartialEq, serde::Serialize, schemars::JsonSchema)]
pub struct Status {
    /// Its name.
    pub name: String,
    /// Its version; 0 for a subscription.
    pub version: u32,
    /// Whether it is in use.
    pub state: BuildState,
    /// Records that it does not reflect yet, those of parked rooms included.
    pub lag: u64,
    /// The age of the oldest append that it has not looked at.
    pub lag_seconds: f64,
    /// Rooms that it has failed on.
    pub parked: u64,
    /// The number of partitions that each worker holds.
    pub holders: BTreeMap<String, u32>,
    /// The first of the parked rooms.
    pub parked_rooms: Vec<ParkedRoom>,
}

/// A room that a projection or subscription has failed on.
#[derive(Clone, Debug, PartialEq, serde::Serialize, schemars::JsonSchema)]
pub struct ParkedRoom {
    /// Its name.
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
            builds.push(unregistered_build(definition));
        }
    }
    builds.sort_by(|one, other| one.name.cmp(&other.name));

    let mut statuses = Vec::new();
    for build in builds {
        statuses.push(status_of(store, build).await?);
    }
    Ok(statuses)
}

/// No stored build has its id, so it has no checkpoints and lags by every record.
fn unregistered_build(definition: &Definition) -> Build {
    Build {
        id: -1,
        name: definition.name.into(),
        version: definition.version,
        state: BuildState::Building,
        successor: false,
        schema: definition.schema.clone(),
    }
}

async fn status_of(store: &Store, build: Build) -> Result<Status> {
    let db = store.db();
    let totals = totals(db, &build).await?;
    let lag_seconds = match oldest_unseen_append(db, &build).await? {
        Some(age) if totals.lag > 0 => seconds(age),
        _ => 0.0,
    };
    let parked_rooms = parked_rooms(db, &build).await?;

    let mut holders = BTreeMap::new();
    for holder in store.leases().holders(&build.job()).await?.into_values() {
        *holders.entry(holder).or_default() += 1;
    }

    Ok(Status {
        name: build.name,
        version: build.version,
        state: build.state,
        lag: totals.lag as u64,
        lag_seconds,
        parked: totals.parked as u64,
        holders,
        parked_rooms,
    })
}

#[derive(Default, sqlx::FromRow)]
struct TotalsRow {
    lag: i64,
    parked: i64,
}

async fn totals(db: &Db, build: &Build) -> Result<TotalsRow> {
    let query = sql(format!(
        "SELECT CAST(coalesce(sum(CASE
                WHEN (c.position < {head_position} AND octet_length(c.hash) > 0)
                    OR c.hash = {head_hash}
                THEN {head_position} - c.position + c.behind
                ELSE {head_position} END), 0) AS BIGINT) AS lag,
            count(CASE WHEN c.attempts > 0 THEN 1 END) AS parked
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
    .bind(build.id)
    .bind(build.schema.cartridge.as_deref());
    Ok(db.read_first(query).await?.unwrap_or_default())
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
    let ages: Vec<(Option<i64>,)> = db.read(query.bind(build.id)).await?;
    Ok(ages.into_iter().filter_map(|(age,)| age).max())
}

#[derive(sqlx::FromRow)]
struct ParkedRow {
    room_name: String,
    place: String,
    cause: String,
    attempts: i64,
    retry_in: i64,
}

async fn parked_rooms(db: &Db, build: &Build) -> Result<Vec<ParkedRoom>> {
    // The `+ 0` leaves only the index of parked rooms to search by.
    let query = sql(format!(
        "SELECT {room_name} AS room_name, c.place, c.cause, c.attempts,
            c.retry_at - {{now}} AS retry_in
         FROM roomlog_checkpoints c {{sqlite: INDEXED BY roomlog_parked}}
         {join_rooms}
         WHERE c.build + 0 = $1 AND c.retry_at IS NOT NULL AND c.attempts > 0
         ORDER BY {room_name} LIMIT $2",
        room_name = rooms::NAME,
        join_rooms = rooms::lookup_join("c"),
    ));
    let rows: Vec<ParkedRow> = db.read(query.bind(build.id).bind(LISTED)).await?;

    let parked = rows.into_iter().map(|row| ParkedRoom {
        room: row.room_name,
        place: row.place,
        cause: row.cause,
        attempts: row.attempts as u32,
        retry_in_seconds: seconds(row.retry_in),
    });
    Ok(parked.collect())
}

fn seconds(micros: i64) -> f64 {
    micros.max(0) as f64 / 1e6
}
