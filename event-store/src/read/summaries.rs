//! Reading what segments' rows say of their records.

use roomlog_core::{Result, Span};

use super::pages::{OVERLAPPING, span_rows};
use crate::db::{Db, TextBytes, sql};
use crate::segment::{Extent, Summary};

#[derive(sqlx::FromRow)]
struct SummaryRow {
    first: i64,
    last: i64,
    summary: TextBytes,
}

/// Of the segments that these spans of one room lie in, in order.
pub(super) async fn summaries(db: &Db, spans: &[Span]) -> Result<Vec<(Extent, Summary)>> {
    let Some(Span { room, .. }) = spans.first() else {
        return Ok(Vec::new());
    };
    let query = sql(format!(
        "SELECT s.first, s.last, s.summary FROM {{rows}} AS span {OVERLAPPING}"
    ));
    let query = query.bind(room.key.part).rows(span_rows(spans));
    let mut rows: Vec<SummaryRow> = db.read(query).await?;
    rows.sort_by_key(|row| row.last);

    let summaries = rows.into_iter().map(|row| {
        let extent = Extent {
            room: room.key.id,
            first: row.first.cast_unsigned(),
            last: row.last.cast_unsigned(),
        };
        let TextBytes(json) = row.summary;
        let parse = |_| serde_json::from_slice(&json).map_err(|_| "its summary is malformed");
        match extent.count().and_then(parse) {
            Ok(summary) => Ok((extent, summary)),
            Err(flaw) => Err(extent.damaged(room, extent.first, flaw)),
        }
    });
    summaries.collect()
}
