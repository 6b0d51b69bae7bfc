use std::collections::VecDeque;
use std::sync::Arc;

use tokio::task::JoinHandle;

use super::{Detail, Page};
use crate::db::{Db, Rows, sql};
use crate::{Error, Result, Room, Store};

/// Records in a page: enough to hide the round trip, few enough that folding one does not hold up a thread.
const PAGE_RECORDS: u64 = 4096;

/// Bytes of payload in a page.
const PAGE_BYTES: u64 = 8 << 20;

/// Journal positions `first` to `last` of a room.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    /// The room.
    pub room: Arc<Room>,
    /// The first position.
    pub first: u64,
    /// The last position; below `first` in an empty span.
    pub last: u64,
}

impl Span {
    /// The number of records.
    pub fn count(&self) -> u64 {
        (self.last + 1).saturating_sub(self.first)
    }
}

/// A stream of pages. The next is fetched while the caller works on this one, and no lock is held between them.
#[derive(Debug)]
pub struct Pages {
    source: Option<Source>,
    ahead: Option<JoinHandle<(Source, Result<Page>)>>,
}

#[derive(Debug)]
struct Source {
    db: Db,
    detail: Detail,
    unread: VecDeque<Span>,
}

impl Store {
    /// Reads the spans, which are all of one partition, in order. A missing record is an error.
    pub fn pages(&self, spans: Vec<Span>, detail: Detail) -> Pages {
        let unread: VecDeque<_> = spans.into_iter().filter(|span| span.count() > 0).collect();
        Pages { source: (!unread.is_empty()).then(|| Source { db: self.db().clone(), detail, unread }), ahead: None }
    }
}

impl Pages {
    /// The next page, or none after the last.
    pub async fn next(&mut self) -> Result<Option<Page>> {
        let (source, page) = match (self.ahead.take(), self.source.take()) {
            (Some(ahead), _) => ahead.await.map_err(|stopped| Error::Unavailable(stopped.to_string()))?,
            (None, Some(source)) => source.advance().await,
            (None, None) => return Ok(None),
        };
        if page.is_ok() && !source.unread.is_empty() {
            self.ahead = Some(tokio::spawn(source.advance()));
            // A task that was just spawned waits for this thread, unless this thread yields to it.
            tokio::task::yield_now().await;
        }
        page.map(Some)
    }
}

/// What the database found in some spans.
struct Found {
    records: u64,
    bytes: u64,
    largest: u64,
    /// Leaves out each record larger than was allowed.
    lines: Vec<u8>,
}

/// A text column's bytes, so that one record that is not UTF-8 can be named, and does not fail the whole query.
#[derive(Default)]
struct TextBytes(Vec<u8>);

impl<D: sqlx::Database> sqlx::Type<D> for TextBytes
where
    String: sqlx::Type<D>,
{
    fn type_info() -> D::TypeInfo {
        String::type_info()
    }
}

impl<'r, D: sqlx::Database> sqlx::Decode<'r, D> for TextBytes
where
    Vec<u8>: sqlx::Decode<'r, D>,
{
    fn decode(value: D::ValueRef<'r>) -> Result<Self, sqlx::error::BoxDynError> {
        Vec::decode(value).map(Self)
    }
}

impl Source {
    async fn advance(mut self) -> (Self, Result<Page>) {
        let page = self.fetch_page().await;
        let mut read = page.as_ref().map_or(0, Page::count);
        while let Some(span) = self.unread.front_mut().filter(|_| read > 0) {
            let taken = span.count().min(read);
            (span.first, read) = (span.first + taken, read - taken);
            if span.count() == 0 {
                self.unread.pop_front();
            }
        }
        (self, page)
    }

    /// Sizes are not known beforehand, so each try allows each record only its share of [`PAGE_BYTES`].
    async fn fetch_page(&self) -> Result<Page> {
        let (mut spans, mut allowed) = (self.first_records(PAGE_RECORDS), 0);
        loop {
            let wanted: u64 = spans.iter().map(Span::count).sum();
            allowed = allowed.max(PAGE_BYTES / wanted);
            let found = self.fetch(&spans, allowed).await?;
            if found.records != wanted && wanted == 1 {
                return Err(spans[0].room.damaged(spans[0].first, "the record is missing"));
            } else if found.records != wanted {
                // Deliver what comes before the gap, then name it.
                spans = self.first_records(wanted / 2);
            } else if found.largest <= allowed {
                let line_for_each = memchr::memchr_iter(b'\n', &found.lines).count() as u64 == wanted - 1;
                match String::from_utf8(found.lines) {
                    Ok(text) if line_for_each => return Ok(Page { spans, text }),
                    _ if wanted == 1 => return Err(spans[0].room.damaged(spans[0].first, "the record is malformed")),
                    _ => spans = self.first_records(wanted / 2),
                }
            } else if found.bytes <= PAGE_BYTES || wanted == 1 {
                allowed = found.largest;
            } else {
                spans = self.first_records((wanted * PAGE_BYTES / found.bytes).max(1));
            }
        }
    }

    fn first_records(&self, mut count: u64) -> Vec<Span> {
        let clipped = self.unread.iter().map_while(|span| {
            let taken = span.count().min(count);
            count -= taken;
            (taken > 0).then(|| Span { last: span.first + taken - 1, ..span.clone() })
        });
        clipped.collect()
    }

    async fn fetch(&self, spans: &[Span], allowed: u64) -> Result<Found> {
        let (fields, size) = (self.detail.fields(), self.detail.size());
        let query = sql(format!(
            "SELECT count(*), CAST(sum({size}) AS BIGINT), CAST(max({size}) AS BIGINT),
                string_agg(CASE WHEN {size} <= $2 THEN concat_ws('\x1f', {fields}) END, '\n')
             FROM {{rows}} AS span
             {{each roomlog_records r ON r.part = $1 AND r.room = span.room
                AND r.position BETWEEN span.first AND span.last ORDER BY r.position}}"
        ));
        let wanted = Rows::default()
            .integer("room", spans.iter().map(|span| span.room.key.id))
            .integer("first", spans.iter().map(|span| span.first))
            .integer("last", spans.iter().map(|span| span.last));
        let query = query.bind(spans[0].room.key.part).bind(allowed).rows(wanted);
        let (records, bytes, largest, text): (i64, Option<i64>, Option<i64>, Option<TextBytes>) =
            self.db.read_first(query).await?.unwrap_or_default();
        let (bytes, largest) = (bytes.unwrap_or(0) as u64, largest.unwrap_or(0) as u64);
        Ok(Found { records: records as u64, bytes, largest, lines: text.unwrap_or_default().0 })
    }
}
