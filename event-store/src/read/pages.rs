use std::collections::VecDeque;

use tokio::sync::mpsc;

use super::lines::Piece;
use super::{Detail, Page};
use crate::db::{Db, Rows, sql};
use roomlog_core::{Error, Result, Span};

/// Records in a page: enough to hide the round trip, few enough that folding one does not hold up a thread.
const PAGE_RECORDS: u64 = 2048;

/// Records in one text value. PostgreSQL gives a much larger one fresh memory from the system each time, which halves
/// its speed.
const PIECE_RECORDS: u64 = 256;

/// Bytes of payload in a page.
const PAGE_BYTES: u64 = 8 << 20;

/// A stream of pages. The next two are fetched while the caller works on this one, and no lock is held between them.
#[derive(Debug)]
pub struct Pages {
    source: Option<Source>,
    ahead: Option<mpsc::Receiver<Result<Option<Page>>>>,
}

#[derive(Debug)]
struct Source {
    db: Db,
    detail: Detail,
    unread: VecDeque<Span>,
}

impl Pages {
    pub(super) fn new(db: &Db, spans: Vec<Span>, detail: Detail) -> Self {
        let unread: VecDeque<_> = spans.into_iter().filter(|span| span.count() > 0).collect();
        let source = (!unread.is_empty()).then(|| Source {
            db: db.clone(),
            detail,
            unread,
        });
        Self {
            source,
            ahead: None,
        }
    }

    /// The next page, or none after the last.
    pub async fn next(&mut self) -> Result<Option<Page>> {
        if let Some(ahead) = &mut self.ahead {
            let page = ahead
                .recv()
                .await
                .unwrap_or_else(|| Err(Error::Unavailable("the read was cut short".into())));
            self.ahead.take_if(|_| !matches!(page, Ok(Some(_))));
            // Taking a page woke the reader, which waits for this thread likewise.
            tokio::task::yield_now().await;
            return page;
        }
        let Some(mut source) = self.source.take() else {
            return Ok(None);
        };
        let page = source.advance().await?;
        if !source.unread.is_empty() {
            let (sender, receiver) = mpsc::channel(1);
            self.ahead = Some(receiver);
            tokio::spawn(async move {
                let mut more = true;
                while more {
                    let page = source.advance().await;
                    more = matches!(page, Ok(Some(_))) & sender.send(page).await.is_ok();
                }
            });
            // A task that was just spawned waits for this thread, unless this thread yields to it.
            tokio::task::yield_now().await;
        }
        Ok(page)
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
    async fn advance(&mut self) -> Result<Option<Page>> {
        if self.unread.is_empty() {
            return Ok(None);
        }
        let page = self.fetch_page().await?;
        let mut read = page.count();
        while let Some(span) = self.unread.front_mut().filter(|_| read > 0) {
            let taken = span.count().min(read);
            (span.first, read) = (span.first + taken, read - taken);
            if span.count() == 0 {
                self.unread.pop_front();
            }
        }
        Ok(Some(page))
    }

    /// Sizes are not known beforehand, so each try allows each record only its share of [`PAGE_BYTES`].
    async fn fetch_page(&self) -> Result<Page> {
        let (mut spans, mut allowed) = (self.first_records(PAGE_RECORDS), 0);
        loop {
            let wanted: u64 = spans.iter().map(Span::count).sum();
            allowed = allowed.max(PAGE_BYTES / wanted);
            let found = self.fetch(&spans, allowed).await?;
            if found.records != wanted && wanted == 1 {
                return Err(spans[0]
                    .room
                    .damaged(spans[0].first, "the record is missing"));
            } else if found.records != wanted {
                // Deliver what comes before the gap, then name it.
                spans = self.first_records(wanted / 2);
            } else if found.largest <= allowed {
                match found.pieces {
                    pieces if pieces.len() == spans.len() => return Ok(Page { pieces }),
                    _ if wanted == 1 => {
                        return Err(spans[0]
                            .room
                            .damaged(spans[0].first, "the record is malformed"));
                    }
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
        let pieces = self.unread.iter().flat_map(|span| {
            let piece = |first: u64| Span {
                first,
                last: span.last.min(first + PIECE_RECORDS - 1),
                ..span.clone()
            };
            (span.first..=span.last)
                .step_by(PIECE_RECORDS as usize)
                .map(piece)
        });
        let clipped = pieces.map_while(|span| {
            let taken = span.count().min(count);
            count -= taken;
            (taken > 0).then(|| Span {
                last: span.first + taken - 1,
                ..span
            })
        });
        clipped.collect()
    }

    async fn fetch(&self, spans: &[Span], allowed: u64) -> Result<Found> {
        let envelope = self.detail.envelope();
        let payload = self.detail.payload();
        let size = self.detail.size();
        let versions = self.detail.versions();
        // The limit changes no result. It keeps the planner's estimate low, so that it does not compile the query.
        let query = sql(format!(
            "SELECT span.nth, (
                SELECT concat_ws(' ', count(*), sum({size}), max({size}), {versions})
                    || '\n' || string_agg({envelope}, '\n')
                    || '\n' || coalesce(string_agg(CASE WHEN {size} <= $2 THEN {payload} END, '\n'), '')
                FROM {{postgres: (SELECT * FROM}} roomlog_records
                WHERE part = $1 AND room = span.room AND position BETWEEN span.first AND span.last
                {{postgres: ORDER BY position LIMIT {PIECE_RECORDS}) AS ordered}}
             ) FROM {{rows}} AS span"
        ));
        let wanted = Rows::default()
            .integer("nth", 0..spans.len())
            .integer("room", spans.iter().map(|span| span.room.key.id))
            .integer("first", spans.iter().map(|span| span.first))
            .integer("last", spans.iter().map(|span| span.last));
        let query = query
            .bind(spans[0].room.key.part)
            .bind(allowed)
            .rows(wanted);
        let (mut texts, mut found) = (
            self.db.read::<(i64, Option<TextBytes>)>(query).await?,
            Found::default(),
        );
        texts.sort_by_key(|(nth, _)| *nth);
        for (span, (_, text)) in spans.iter().zip(texts) {
            let TextBytes(text) = text.unwrap_or_default();
            let mut heading = text
                .split(u8::is_ascii_whitespace)
                .map(|number| str::from_utf8(number).ok()?.parse().ok());
            let [records, bytes, largest] =
                [(); 3].map(|()| heading.next().flatten().unwrap_or(0_u64));
            (found.records, found.bytes) = (found.records + records, found.bytes + bytes);
            found.largest = found.largest.max(largest);
            found.pieces.extend(Piece::new(span.clone(), text));
        }
        Ok(found)
    }
}
