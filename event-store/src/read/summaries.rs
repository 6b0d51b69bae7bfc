//! Reading what segments' rows say of their records.

use roomlog_core::{Result, Span};

use super::pages::{OVERLAPPING, span_rows};
use crate::db::{Db, TextBytes, sql};
use crate::segment::{Extent, Flaw, Summary};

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

    let mut summaries = Vec::with_capacity(rows.len());
    for row in rows {
        let extent = Extent {
            room: room.key.id,
            first: row.first.cast_unsigned(),
            last: row.last.cast_unsigned(),
        };
        match parse(extent, row.summary) {
            Ok(summary) => summaries.push((extent, summary)),
            Err(flaw) => return Err(extent.damaged(room, extent.first, flaw)),
        }
    }
    Ok(summaries)
}

fn parse(extent: Extent, TextBytes(json): TextBytes) -> Result<Summary, Flaw> {
    // A search would else pass over all that a damaged extent claims.
    extent.count()?;
    serde_json::from_slice(&json).map_err(|_| "its summary is malformed")
}
