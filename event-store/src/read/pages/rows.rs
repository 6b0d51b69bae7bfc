//! Fetching records that are rows.

use roomlog_core::{Result, Span};

use super::detail::Detail;
use super::row_text::RowText;
use crate::db::{Db, TableParameter, TextBytes, sql};

/// Records in one text value. PostgreSQL gives a much larger one fresh memory from the system each
/// time, which halves its speed.
pub(super) const PIECE_RECORDS: u64 = 256;

/// The rows in spans of one partition. No span is longer than [`PIECE_RECORDS`]. A record of more
/// than `allowed` bytes is measured, but not sent.
pub(super) async fn fetch(db: &Db, spans: &[Span], detail: Detail, allowed: u64) -> Result<Found> {
    let envelope = detail.envelope();
    let size = detail.size();
    let versions = detail.versions();
    // The limit changes no result. It keeps the planner's estimate low, so that it does not
    // compile the query.
    let query = sql(format!(
        "SELECT span.nth, (
            SELECT concat_ws(' ', count(*), sum({size}), max({size}), {versions})
                || '\n' || string_agg({envelope}, '\n')
                || '\n'
                || coalesce(string_agg(CASE WHEN {size} <= $2 THEN data END, '\n'), '')
            FROM {{postgres: (SELECT * FROM}} roomlog_records
            WHERE part = $1 AND room = span.room AND position BETWEEN span.first AND span.last
            {{postgres: ORDER BY position LIMIT {PIECE_RECORDS}) AS ordered}}
         )
         FROM {{rows}} AS span"
    ));
    let part = spans[0].room.key.part;
    let wanted = TableParameter::default()
        .integer("nth", 0..spans.len())
        .integer("room", spans.iter().map(|span| span.room.key.id))
        .integer("first", spans.iter().map(|span| span.first))
        .integer("last", spans.iter().map(|span| span.last));
    let query = query.bind(part).bind(allowed).rows(wanted);

    let mut texts: Vec<(i64, Option<TextBytes>)> = db.read(query).await?;
    texts.sort_by_key(|(nth, _)| *nth);

    let mut found = Found::default();
    for (span, (_, text)) in spans.iter().zip(texts) {
        if let Some(TextBytes(text)) = text {
            found.add(span, detail, text);
        }
    }
    Ok(found)
}

/// What the database found in some spans.
#[derive(Default)]
pub(super) struct Found {
    pub records: u64,
    pub bytes: u64,
    pub largest: u64,
    /// Those that are whole and sound. A record larger than was allowed is left out of its text.
    pub pieces: Vec<RowText>,
}

impl Found {
    pub fn add(&mut self, span: &Span, detail: Detail, text: Vec<u8>) {
        let mut heading = text.split(u8::is_ascii_whitespace);
        let mut next_number = || heading.next().and_then(parse_number).unwrap_or(0);
        self.records += next_number();
        self.bytes += next_number();
        self.largest = self.largest.max(next_number());

        if let Some(piece) = RowText::new(span.clone(), detail, text) {
            self.pieces.push(piece);
        }
    }
}

fn parse_number(digits: &[u8]) -> Option<u64> {
    str::from_utf8(digits).ok()?.parse().ok()
}
