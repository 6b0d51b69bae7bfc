//! Finding the records that may match a search, without reading them.

mod filter;
mod rows;
mod segments;

use roomlog_core::{Head, Result, RoomKey, STRETCH, Span};

use self::filter::Wanted;
pub use self::filter::{FieldNeedles, RecordFilter};
use super::sealed::SealedEnd;
use crate::db::{Db, sql};

/// Each hop is one look into the index, however many records the actor has in a room.
const ACTORS_ROOMS: &str = "WITH RECURSIVE hops (room, hop) AS (
        SELECT CAST($2 AS BIGINT), 0
        UNION ALL
        SELECT (
            SELECT r.room FROM roomlog_records r {sqlite: INDEXED BY roomlog_actors}
            WHERE r.signpost = 1 AND r.actor = $1 AND r.room > hops.room
            ORDER BY r.room LIMIT 1
        ), hop + 1
        FROM hops WHERE hops.room IS NOT NULL AND hop < $3
    )
    SELECT room FROM hops WHERE hop > 0 AND room IS NOT NULL ORDER BY room";

/// Citus cannot recurse across shards, so this reads each of the actor's entries in the index.
const ACTORS_ROOMS_ON_CITUS: &str = "SELECT room
    FROM roomlog_records WHERE signpost = 1 AND actor = $1 AND room > $2
    GROUP BY part, room ORDER BY room LIMIT $3";

/// The last condition always holds. It leads the planner to the index.
const ACTORS_SEALED_ROOMS: &str = "SELECT room
    FROM roomlog_sealed_actors {sqlite: INDEXED BY roomlog_sealed_actors_by_name}
    WHERE actor = $1 AND room > $2 AND room >= 0
    ORDER BY room LIMIT $3";

/// How many of some records match a filter, as far as the database can tell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MatchCount {
    /// Those that are surely one match each.
    pub sure: u64,
    /// The positions of those that must be read to tell, in order.
    pub unsure: Vec<u64>,
}

/// Finds records by actor, time, entity, type and payload.
#[derive(Clone, Debug)]
pub struct RecordSearch {
    db: Db,
    partitions: u16,
}

impl RecordSearch {
    pub(crate) fn new(db: &Db, partitions: u16) -> Self {
        Self {
            db: db.clone(),
            partitions,
        }
    }

    /// Up to `limit` rooms in which an actor has records and whose ids are above `after`, by id.
    pub async fn rooms_of_actor(
        &self,
        actor: &str,
        after: i64,
        limit: usize,
    ) -> Result<Vec<RoomKey>> {
        let text = if self.db.is_distributed() {
            ACTORS_ROOMS_ON_CITUS
        } else {
            ACTORS_ROOMS
        };
        let query = |text| sql(text).bind(actor).bind(after).bind(limit);

        // Rows come first, since a room may be sealed between the two looks.
        let mut ids: Vec<(i64,)> = self.db.read(query(text)).await?;
        if self.db.has_segments().await? {
            ids.extend(self.db.read::<(i64,)>(query(ACTORS_SEALED_ROOMS)).await?);
            ids.sort_unstable();
            ids.dedup();
            ids.truncate(limit);
        }

        let keys = ids.into_iter().map(|(id,)| RoomKey {
            part: id % i64::from(self.partitions),
            id,
        });
        Ok(keys.collect())
    }

    /// The numbers of the stretches of a room's journal in which an actor may have records, in
    /// order. Each has [`STRETCH`] positions.
    pub async fn stretches_of_actor(&self, head: &Head, actor: &str) -> Result<Vec<u64>> {
        let room = head.room.key;
        let query = sql("SELECT DISTINCT position / $4
             FROM roomlog_records {sqlite: INDEXED BY roomlog_actors}
             WHERE signpost = 1 AND part = $1 AND room = $2 AND actor = $3
             ORDER BY 1")
        .bind(room.part)
        .bind(room.id)
        .bind(actor)
        .bind(STRETCH);
        let rows: Vec<(i64,)> = self.db.read(query).await?;
        let mut stretches: Vec<_> = rows.into_iter().map(|(stretch,)| stretch as u64).collect();

        if !self.db.has_segments().await? {
            return Ok(stretches);
        }
        // Every sealed stretch is given: among segments, a search goes by their summaries.
        let sealed: Option<SealedEnd> = self.db.read_first(SealedEnd::query(room)).await?;
        if let Some(end) = sealed {
            stretches.extend(0..=end.position().min(head.position) / STRETCH);
            stretches.sort_unstable();
            stretches.dedup();
        }
        Ok(stretches)
    }

    /// The positions in these spans of the filter's room that may match, in order.
    pub async fn candidates(&self, filter: &RecordFilter<'_>, spans: &[Span]) -> Result<Vec<u64>> {
        self.positions(filter, Wanted::Candidates, spans).await
    }

    /// Counts the matches in these spans of the filter's room.
    pub async fn count(&self, filter: &RecordFilter<'_>, spans: &[Span]) -> Result<MatchCount> {
        if !filter.is_exact() {
            let unsure = self.candidates(filter, spans).await?;
            return Ok(MatchCount { sure: 0, unsure });
        }

        let mut unsure = Vec::new();
        if !filter.outdated.is_empty() {
            unsure = self.positions(filter, Wanted::Outdated, spans).await?;
        }
        let sure = self.positions(filter, Wanted::Current, spans).await?.len() as u64;
        Ok(MatchCount { sure, unsure })
    }

    /// `spans` are in order.
    async fn positions(
        &self,
        filter: &RecordFilter<'_>,
        wanted: Wanted,
        spans: &[Span],
    ) -> Result<Vec<u64>> {
        let in_rows = rows::find(&self.db, filter, wanted, spans).await?;
        let sealed = spans
            .iter()
            .map(|span| Span {
                last: span.last.min(in_rows.sealed),
                ..span.clone()
            })
            .filter(|span| span.count() > 0);

        let mut positions = segments::find(&self.db, filter, wanted, sealed.collect()).await?;
        positions.extend(in_rows.positions);
        Ok(positions)
    }
}
