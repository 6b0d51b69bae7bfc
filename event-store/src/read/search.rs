//! Finding the records that may match a search, without reading them.

use roomlog_core::{Result, RoomKey, STRETCH, Span};

use super::filter::{OUTDATED, RecordFilter};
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
        let query = sql(text).bind(actor).bind(after).bind(limit);
        let ids: Vec<(i64,)> = self.db.read(query).await?;

        let keys = ids.into_iter().map(|(id,)| RoomKey {
            part: id % i64::from(self.partitions),
            id,
        });
        Ok(keys.collect())
    }

    /// The numbers of the stretches of a room's journal in which an actor has records, in order.
    /// Each has [`STRETCH`] positions.
    pub async fn stretches_of_actor(&self, room: RoomKey, actor: &str) -> Result<Vec<u64>> {
        let query = sql("SELECT DISTINCT position / $4
             FROM roomlog_records {sqlite: INDEXED BY roomlog_actors}
             WHERE signpost = 1 AND part = $1 AND room = $2 AND actor = $3
             ORDER BY 1")
        .bind(room.part)
        .bind(room.id)
        .bind(actor)
        .bind(STRETCH);
        let rows: Vec<(i64,)> = self.db.read(query).await?;
        Ok(rows.into_iter().map(|(stretch,)| stretch as u64).collect())
    }

    /// The positions in these spans of the filter's room that may match, in order.
    pub async fn candidates(&self, filter: &RecordFilter<'_>, spans: &[Span]) -> Result<Vec<u64>> {
        let mut conditions = filter.envelope_conditions(self.db.dialect());
        let content = filter.content_conditions(self.db.dialect());
        if content.is_empty() || filter.outdated.is_empty() {
            conditions.extend(content);
        } else {
            conditions.push(format!("({} OR {OUTDATED})", content.join(" AND ")));
        }
        self.positions(filter, spans, &conditions).await
    }

    /// Counts the matches in these spans of the filter's room.
    pub async fn count(&self, filter: &RecordFilter<'_>, spans: &[Span]) -> Result<MatchCount> {
        if !filter.is_exact() {
            let unsure = self.candidates(filter, spans).await?;
            return Ok(MatchCount { sure: 0, unsure });
        }

        let envelope = filter.envelope_conditions(self.db.dialect());
        let mut surely_matches = envelope.clone();
        surely_matches.extend(filter.content_conditions(self.db.dialect()));

        let mut unsure = Vec::new();
        if !filter.outdated.is_empty() {
            surely_matches.push(format!("NOT {OUTDATED}"));
            let mut may_match = envelope;
            may_match.push(OUTDATED.into());
            unsure = self.positions(filter, spans, &may_match).await?;
        }

        let sure = if surely_matches.is_empty() {
            spans.iter().map(Span::count).sum()
        } else {
            let query = filter.query("count(*)", spans, &surely_matches);
            let (count,): (i64,) = self.db.read_first(query).await?.unwrap_or_default();
            count as u64
        };
        Ok(MatchCount { sure, unsure })
    }

    async fn positions(
        &self,
        filter: &RecordFilter<'_>,
        spans: &[Span],
        conditions: &[String],
    ) -> Result<Vec<u64>> {
        if conditions.is_empty() {
            let all = spans.iter().flat_map(|span| span.first..=span.last);
            return Ok(all.collect());
        }

        // One text is several times faster than a row for each.
        let joined = "string_agg(CAST(r.position AS TEXT), ' ')";
        let query = filter.query(joined, spans, conditions);
        let (text,): (Option<String>,) = self.db.read_first(query).await?.unwrap_or_default();

        let text = text.unwrap_or_default();
        let mut positions: Vec<u64> = text.split(' ').flat_map(str::parse).collect();
        positions.sort_unstable();
        Ok(positions)
    }
}
