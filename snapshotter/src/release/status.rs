use roomlog_core::Result;
use roomlog_event_store::db::sql;
use roomlog_event_store::joins::rooms;

use super::{Release, backlog};
use crate::RoomProblem;
use crate::inspect::LISTED;

/// Speed is measured over the rooms finished in this many seconds.
const RECENT_SECONDS: i64 = 60;

/// How far a release has come.
#[derive(Clone, Debug, PartialEq, serde::Serialize, schemars::JsonSchema)]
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
    /// Each partition.
    pub partitions: Vec<PartitionProgress>,
}

/// Rooms in a release's scope. Each is done, failed or pending.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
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
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
pub struct PartitionProgress {
    /// Its number.
    pub partition: i64,
    /// The worker that holds it.
    pub holder: Option<String>,
    /// Its rooms.
    #[serde(flatten)]
    pub counts: Counts,
}

impl super::Releases {
    /// A release's progress, from live data.
    pub async fn status(&self, name: &str) -> Result<ReleaseStatus> {
        let (release, db) = (self.get(name).await?, self.store.db());
        let mut holders = self.store.leases().holders(&backlog::job(name)).await?;
        let workers = holders
            .values()
            .collect::<std::collections::BTreeSet<_>>()
            .len();
        let (mut total, mut partitions, mut failures) = (Counts::default(), Vec::new(), Vec::new());
        for partition in 0..self.store.partitions().into() {
            let counts = self.counts(&release, partition).await?;
            if counts.failed > 0 && failures.len() < LISTED {
                let select = format!("{}, {{done place}}, {{done cause}}", rooms::NAME);
                let failed = format!(
                    "AND {{done hash}} = {} AND {{done cause}} <> '' LIMIT $4",
                    rooms::HASH
                );
                let query = backlog::in_scope(&release, partition, &select, &failed);
                let rows = db.read(query.bind(LISTED - failures.len())).await?;
                failures.extend(rows.into_iter().map(|(room, place, cause)| RoomProblem {
                    room,
                    place,
                    cause,
                }));
            }
            total = total.plus(counts);
            partitions.push(PartitionProgress {
                partition,
                holder: holders.remove(&partition),
                counts,
            });
        }
        failures.sort();
        let events_a_second = if workers > 0 {
            self.recent_speed(name).await?
        } else {
            None
        };
        let rate = release.rate.map(|rate| f64::from(rate.get()));
        let speed = events_a_second.into_iter().chain(rate).reduce(f64::min);
        let seconds_left = if total.pending == 0 {
            Some(0.0)
        } else {
            speed.map(|speed| total.events_left as f64 / speed)
        };
        Ok(ReleaseStatus {
            release,
            total,
            workers,
            events_a_second,
            seconds_left,
            failures,
            partitions,
        })
    }

    async fn counts(&self, release: &Release, part: i64) -> Result<Counts> {
        // A waypoint, or a host's own snapshot, is progress too.
        let reached = format!(
            "coalesce((SELECT max(seq) FROM roomlog_snapshots s {{by_key roomlog_snapshots}}
                WHERE s.part = $1 AND s.room = {room_id} AND s.seq <= {head_seq}
                AND s.version = (SELECT version FROM targets WHERE name = {cartridge})), 0)",
            room_id = rooms::ID,
            head_seq = rooms::SEQ,
            cartridge = rooms::CARTRIDGE,
        );
        let columns = format!(
            "count(*), count(CASE WHEN {pending} THEN 1 END), count(CASE WHEN {{done cause}} <> '' AND NOT ({pending}) THEN 1 END),
             CAST(coalesce(sum(CASE WHEN {pending} THEN {head_seq} - {reached} END), 0) AS BIGINT)",
            pending = backlog::is_pending(),
            head_seq = rooms::SEQ,
        );
        let row = self
            .store
            .db()
            .read_first::<(i64, i64, i64, i64)>(backlog::in_scope(release, part, &columns, ""))
            .await?;
        let [rooms, pending, failed, events_left] =
            <[i64; 4]>::from(row.unwrap_or_default()).map(i64::cast_unsigned);
        Ok(Counts {
            rooms,
            done: rooms - pending - failed,
            failed,
            pending,
            events_left,
        })
    }

    async fn recent_speed(&self, release: &str) -> Result<Option<f64>> {
        // The first rooms to finish mark the start of the stretch, so their events are not in it.
        let query = sql(
            "WITH recent AS (SELECT folded, finished FROM roomlog_release_rooms WHERE release = $1 AND finished > {now} - $2)
             SELECT CAST(sum(folded) AS BIGINT), {now} - (SELECT min(finished) FROM recent)
             FROM recent WHERE finished > (SELECT min(finished) FROM recent)",
        );
        let row = self
            .store
            .db()
            .read_first::<(Option<i64>, Option<i64>)>(
                query.bind(release).bind(RECENT_SECONDS * 1_000_000),
            )
            .await?;
        let measured = row
            .and_then(|(events, micros)| events.zip(micros))
            .filter(|(events, micros)| *events > 0 && *micros > 0);
        Ok(measured.map(|(events, micros)| events as f64 * 1e6 / micros as f64))
    }
}

impl Counts {
    fn plus(self, other: Self) -> Self {
        Self {
            rooms: self.rooms + other.rooms,
            done: self.done + other.done,
            failed: self.failed + other.failed,
            pending: self.pending + other.pending,
            events_left: self.events_left + other.events_left,
        }
    }
}
