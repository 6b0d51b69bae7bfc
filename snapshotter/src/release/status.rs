//! A release's progress, from live data.

use std::collections::BTreeSet;

use roomlog_core::Result;
use roomlog_event_store::Store;
use roomlog_event_store::db::{Db, sql};
use roomlog_event_store::joins::rooms;
use schemars::JsonSchema;
use serde::Serialize;

use super::backlog::{self, last_outcome};
use super::declaration::Release;
use super::last_verdict::LastVerdict;
use crate::compare::Comparison;
use crate::problem::{MAX_PROBLEMS, RoomProblem};

/// Speed is measured over the rooms finished in this many seconds.
const RECENT_SECONDS: i64 = 60;

/// How far a release has come.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct ReleaseStatus {
    /// The declaration.
    #[serde(flatten)]
    pub release: Release,
    /// The sum over all partitions.
    #[serde(flatten)]
    pub total: Counts,
    /// Workers that hold a partition.
    pub workers: usize,
    /// Events folded a second of late; none before there is anything to go by.
    pub events_a_second: Option<f64>,
    /// At that speed, or else at the release's rate.
    pub seconds_left: Option<f64>,
    /// The first of the rooms that failed.
    pub failures: Vec<RoomProblem>,
    /// The last comparison of each of its versions with a lower one.
    pub comparisons: Vec<Comparison>,
    /// What the gate of its own binary last said.
    pub verdict: Option<LastVerdict>,
    /// Each partition.
    pub partitions: Vec<PartitionProgress>,
}

/// Rooms in a release's scope. Each is done, failed or pending.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Counts {
    /// All of them.
    pub rooms: u64,
    /// Those with a snapshot at their head.
    pub done: u64,
    /// Those that could not be folded.
    pub failed: u64,
    /// Those not yet reached, or changed since.
    pub pending: u64,
    /// Roughly, the events that the pending ones need folded.
    pub events_left: u64,
}

/// One partition of a release.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct PartitionProgress {
    /// Its number.
    pub partition: i64,
    /// The worker that holds it.
    pub holder: Option<String>,
    /// Its rooms.
    #[serde(flatten)]
    pub counts: Counts,
}

impl ReleaseStatus {
    pub(super) async fn read(store: &Store, release: Release) -> Result<Self> {
        let db = store.db();
        let job = backlog::job_name(&release.name);
        let mut holders = store.leases().holders(&job).await?;
        let workers = holders.values().collect::<BTreeSet<_>>().len();

        let mut total = Counts::default();
        let mut partitions = Vec::new();
        let mut failures = Vec::new();
        for partition in 0..store.partitions().into() {
            let counts = count_rooms(db, &release, partition).await?;
            if counts.failed > 0 && failures.len() < MAX_PROBLEMS {
                let limit = MAX_PROBLEMS - failures.len();
                failures.extend(failed_rooms(db, &release, partition, limit).await?);
            }
            total.add(counts);
            partitions.push(PartitionProgress {
                partition,
                holder: holders.remove(&partition),
                counts,
            });
        }
        failures.sort();

        let events_a_second = if workers > 0 {
            recent_speed(db, &release.name).await?
        } else {
            None
        };

        let mut comparisons = Vec::new();
        for (cartridge, target) in &release.targets {
            let last = Comparison::stored(db, cartridge, target.version).await?;
            comparisons.extend(last.filter(|last| last.fingerprint == target.fingerprint));
        }
        Ok(Self {
            comparisons,
            verdict: LastVerdict::of(db, &release).await?,
            seconds_left: seconds_left(&release, total, events_a_second),
            release,
            total,
            workers,
            events_a_second,
            failures,
            partitions,
        })
    }
}

impl Counts {
    fn add(&mut self, other: Self) {
        self.rooms += other.rooms;
        self.done += other.done;
        self.failed += other.failed;
        self.pending += other.pending;
        self.events_left += other.events_left;
    }
}

fn seconds_left(release: &Release, total: Counts, measured_speed: Option<f64>) -> Option<f64> {
    if total.pending == 0 {
        return Some(0.0);
    }

    let rate = release.rate.map(|rate| f64::from(rate.get()));
    let speed = match (measured_speed, rate) {
        (Some(measured), Some(rate)) => measured.min(rate),
        (Some(speed), None) | (None, Some(speed)) => speed,
        (None, None) => return None,
    };
    Some(total.events_left as f64 / speed)
}

#[derive(Default, sqlx::FromRow)]
struct CountsRow {
    rooms: i64,
    pending: i64,
    failed: i64,
    events_left: i64,
}

async fn count_rooms(db: &Db, release: &Release, part: i64) -> Result<Counts> {
    // An intermediate snapshot, or a host's own, is progress too.
    let reached = format!(
        "coalesce((SELECT max(seq)
            FROM roomlog_snapshots s {{by_key roomlog_snapshots}}
            WHERE s.part = $1 AND s.room = {room_id} AND s.seq <= {head_seq}
                AND s.version = (SELECT version FROM targets WHERE name = {cartridge})), 0)",
        room_id = rooms::ID,
        head_seq = rooms::SEQ,
        cartridge = rooms::CARTRIDGE,
    );
    let select = format!(
        "count(*) AS rooms,
         count(CASE WHEN {is_pending} THEN 1 END) AS pending,
         count(CASE WHEN {cause} <> '' AND NOT ({is_pending}) THEN 1 END) AS failed,
         CAST(coalesce(sum(CASE WHEN {is_pending} THEN {head_seq} - {reached} END), 0) AS BIGINT)
            AS events_left",
        is_pending = backlog::is_pending(),
        cause = last_outcome("cause"),
        head_seq = rooms::SEQ,
    );
    let query = backlog::in_scope(release, part, &select, "");
    let row: CountsRow = db.read_first(query).await?.unwrap_or_default();

    Ok(Counts {
        rooms: row.rooms as u64,
        done: (row.rooms - row.pending - row.failed) as u64,
        failed: row.failed as u64,
        pending: row.pending as u64,
        events_left: row.events_left as u64,
    })
}

#[derive(sqlx::FromRow)]
struct FailureRow {
    room_name: String,
    place: String,
    cause: String,
}

async fn failed_rooms(
    db: &Db,
    release: &Release,
    part: i64,
    limit: usize,
) -> Result<Vec<RoomProblem>> {
    let cause = last_outcome("cause");
    let select = format!(
        "{name} AS room_name, {place} AS place, {cause} AS cause",
        name = rooms::NAME,
        place = last_outcome("place"),
    );
    let rest = format!(
        "AND {done_hash} = {head_hash} AND {cause} <> ''
         LIMIT $4",
        done_hash = last_outcome("hash"),
        head_hash = rooms::HASH,
    );
    let query = backlog::in_scope(release, part, &select, &rest).bind(limit);
    let rows: Vec<FailureRow> = db.read(query).await?;

    let problems = rows.into_iter().map(|row| RoomProblem {
        room: row.room_name,
        place: row.place,
        cause: row.cause,
    });
    Ok(problems.collect())
}

/// In events a second.
async fn recent_speed(db: &Db, release: &str) -> Result<Option<f64>> {
    // The first rooms to finish mark the start of the stretch, so their events are not in it.
    let query = sql("WITH recent AS (
            SELECT folded, finished
            FROM roomlog_release_rooms WHERE release = $1 AND finished > {now} - $2
         )
         SELECT CAST(sum(folded) AS BIGINT), {now} - (SELECT min(finished) FROM recent)
         FROM recent
         WHERE finished > (SELECT min(finished) FROM recent)");
    let query = query.bind(release).bind(RECENT_SECONDS * 1_000_000);
    let row: Option<(Option<i64>, Option<i64>)> = db.read_first(query).await?;

    match row {
        Some((Some(events), Some(micros))) if events > 0 && micros > 0 => {
            Ok(Some(events as f64 * 1e6 / micros as f64))
        }
        _ => Ok(None),
    }
}
