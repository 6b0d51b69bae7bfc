//! How each build stands.

use std::collections::BTreeMap;

use roomlog_core::Result;
use roomlog_event_store::db::sql;
use roomlog_event_store::joins::{partitions, rooms};

use crate::builds::{self, Build, BuildState};
use crate::{Definition, Projections};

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

impl Projections {
    /// Every build in the database, and one for each of this binary's definitions that has none yet.
    pub async fn status(&self) -> Result<Vec<Status>> {
        self.check_reach(None)?;
        let mut builds = builds::all(self.store.db()).await?;
        for definition in &*self.definitions {
            if !builds.iter().any(|build| build.is_of(definition)) {
                let Definition {
                    name,
                    version,
                    shape,
                    ..
                } = definition.clone();
                builds.push(Build {
                    id: -1,
                    name: name.into(),
                    version,
                    state: BuildState::Building,
                    successor: false,
                    shape,
                });
            }
        }
        builds.sort_by(|one, other| one.name.cmp(&other.name));
        let mut all = Vec::new();
        for build in builds {
            all.push(self.status_of(build).await?);
        }
        Ok(all)
    }

    async fn status_of(&self, build: Build) -> Result<Status> {
        let db = self.store.db();
        let lag = sql(format!(
            "SELECT CAST(coalesce(sum(CASE
                    WHEN (c.position < {head_position} AND octet_length(c.hash) > 0)
                        OR c.hash = {head_hash}
                    THEN {head_position} - c.position + c.behind
                    ELSE {head_position} END), 0) AS BIGINT),
                count(CASE WHEN c.attempts > 0 THEN 1 END)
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
        ));
        let lag = db
            .read_first::<(i64, i64)>(lag.bind(build.id).bind(build.shape.cartridge.as_deref()))
            .await?;
        let (lag, parked) = lag.unwrap_or_default();
        let ages = sql(format!(
            "SELECT {age}
             FROM {all_partitions}
             LEFT JOIN roomlog_cursors u ON u.part = {part} AND u.build = $1",
            age = partitions::age_of_next_append("coalesce(u.feed, 0)"),
            all_partitions = partitions::all(),
            part = partitions::PART,
        ));
        let micros = db
            .read::<(Option<i64>,)>(ages.bind(build.id))
            .await?
            .into_iter()
            .filter_map(|(age,)| age)
            .max();
        // The `+ 0` leaves only the index of parked rooms to search by.
        let listed = sql(format!(
            "SELECT {room_name}, c.place, c.cause, c.attempts, c.retry_at - {{now}}
             FROM roomlog_checkpoints c {{sqlite: INDEXED BY roomlog_parked}}
             {join_rooms}
             WHERE c.build + 0 = $1 AND c.retry_at IS NOT NULL AND c.attempts > 0
             ORDER BY {room_name} LIMIT $2",
            room_name = rooms::NAME,
            join_rooms = rooms::lookup_join("c"),
        ));
        let seconds = |micros: i64| micros.max(0) as f64 / 1e6;
        let parked_rooms = db
            .read::<(_, _, _, i64, _)>(listed.bind(build.id).bind(LISTED))
            .await?
            .into_iter()
            .map(|(room, place, cause, attempts, wait)| ParkedRoom {
                room,
                place,
                cause,
                attempts: attempts as u32,
                retry_in_seconds: seconds(wait),
            });
        let mut holders = BTreeMap::new();
        for holder in self
            .store
            .leases()
            .holders(&build.job())
            .await?
            .into_values()
        {
            *holders.entry(holder).or_default() += 1;
        }
        let (
            Build {
                name,
                version,
                state,
                ..
            },
            lag_seconds,
        ) = (build, micros.filter(|_| lag > 0).map_or(0.0, seconds));
        Ok(Status {
            name,
            version,
            state,
            lag: lag as u64,
            lag_seconds,
            parked: parked as u64,
            holders,
            parked_rooms: parked_rooms.collect(),
        })
    }
}
