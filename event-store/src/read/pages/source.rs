//! Fetching one page after another, each within the limits of a page.

use std::collections::VecDeque;

use roomlog_core::{Result, Span};

use super::text_bytes::TextBytes;
use crate::db::{Db, TableParameter, sql};
use crate::read::lines::{Detail, Page, Piece};

/// Records in a page: enough to hide the round trip, few enough that folding one does not hold up a
/// thread.
const PAGE_RECORDS: u64 = 2048;

/// Records in one text value. PostgreSQL gives a much larger one fresh memory from the system each
/// time, which halves its speed.
const PIECE_RECORDS: u64 = 256;

/// Bytes of payload in a page.
const PAGE_BYTES: u64 = 8 << 20;

#[derive(Debug)]
pub(super) struct PageSource {
    db: Db,
    detail: Detail,
    /// None of them is empty.
    unread: VecDeque<Span>,
}

impl PageSource {
    pub fn new(db: &Db, spans: Vec<Span>, detail: Detail) -> Self {
        Self {
            db: db.clone(),
            detail,
            unread: spans.into_iter().filter(|span| span.count() > 0).collect(),
        }
    }

    pub fn has_more(&self) -> bool {
        !self.unread.is_empty()
    }

    pub async fn next_page(&mut self) -> Result<Option<Page>> {
        if !self.has_more() {
            return Ok(None);
        }
        let page = self.fetch_page().await?;
        self.mark_read(page.count());
        Ok(Some(page))
    }

    fn mark_read(&mut self, mut count: u64) {
        while count > 0
            && let Some(span) = self.unread.front_mut()
        {
            let taken = span.count().min(count);
            span.first += taken;
            count -= taken;
            if span.count() == 0 {
                self.unread.pop_front();
            }
        }
    }

    /// Sizes are not known beforehand, so each try allows each record only its share of
    /// [`PAGE_BYTES`].
    async fn fetch_page(&self) -> Result<Page> {
        let mut spans = self.first_records(PAGE_RECORDS);
        let mut allowed = 0;
        loop {
            let wanted: u64 = spans.iter().map(Span::count).sum();
            allowed = allowed.max(PAGE_BYTES / wanted);
            let found = self.fetch(&spans, allowed).await?;

            if found.records != wanted {
                spans = self.narrow_to_damage(wanted, "the record is missing")?;
            } else if found.largest > allowed {
                if found.bytes <= PAGE_BYTES || wanted == 1 {
                    allowed = found.largest;
                } else {
                    let fitting = wanted * PAGE_BYTES / found.bytes;
                    spans = self.first_records(fitting.max(1));
                }
            } else if found.pieces.len() != spans.len() {
                spans = self.narrow_to_damage(wanted, "the record is malformed")?;
            } else {
                return Ok(Page {
                    pieces: found.pieces,
                });
            }
        }
    }

    /// What to try when the first `count` records include a damaged one. Halving delivers what
    /// comes before it, and then names it.
    fn narrow_to_damage(&self, count: u64, cause: &str) -> Result<Vec<Span>> {
        if count == 1 {
            let span = &self.unread[0];
            return Err(span.room.damaged(span.first, cause));
        }
        Ok(self.first_records(count / 2))
    }

    /// Up to `count` of the unread records, in spans of at most [`PIECE_RECORDS`].
    fn first_records(&self, mut count: u64) -> Vec<Span> {
        let mut pieces = Vec::new();
        for span in &self.unread {
            let mut first = span.first;
            while count > 0 && first <= span.last {
                let taken = (span.last - first + 1).min(PIECE_RECORDS).min(count);
                pieces.push(Span {
                    room: span.room.clone(),
                    first,
                    last: first + taken - 1,
                });
                first += taken;
                count -= taken;
            }
            if count == 0 {
                break;
            }
        }
        pieces
    }

    async fn fetch(&self, spans: &[Span], allowed: u64) -> Result<Found> {
        let envelope = self.detail.envelope();
        let size = self.detail.size();
        let versions = self.detail.versions();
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

        let mut texts: Vec<(i64, Option<TextBytes>)> = self.db.read(query).await?;
        texts.sort_by_key(|(nth, _)| *nth);

        let mut found = Found::default();
        for (span, (_, text)) in spans.iter().zip(texts) {
            if let Some(TextBytes(text)) = text {
                found.add(span, text);
            }
        }
        Ok(found)
    }
}

/// What the database found in some spans.
#[derive(Default)]
struct Found {
    records: u64,
    bytes: u64,
    largest: u64,
    /// Those that are whole and sound. A record larger than was allowed is left out of its text.
    pieces: Vec<Piece>,
}

impl Found {
    fn add(&mut self, span: &Span, text: Vec<u8>) {
        let mut heading = text.split(u8::is_ascii_whitespace);
        let mut next_number = || heading.next().and_then(parse_number).unwrap_or(0);
        self.records += next_number();
        self.bytes += next_number();
        self.largest = self.largest.max(next_number());

        if let Some(piece) = Piece::new(span.clone(), text) {
            self.pieces.push(piece);
        }
    }
}

fn parse_number(digits: &[u8]) -> Option<u64> {
    str::from_utf8(digits).ok()?.parse().ok()
}
