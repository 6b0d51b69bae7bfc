//! Fetching the segments that some spans lie in.

use std::collections::BTreeMap;
use std::sync::Arc;

use roomlog_core::{Result, Span};

use super::detail::SegmentParts;
use crate::db::{Db, TableParameter, TextBytes, sql};
use crate::segment::{
    Description, Envelopes, Extent, FORMAT, Flaw, MOST_PACKED_BYTES, Payloads, Segment,
};

/// Joins [`span_rows`], as `span`, with each segment that they lie in, once, as `s`. The
/// statement's first parameter is the partition.
pub(in crate::read) const OVERLAPPING: &str = "{each roomlog_segments s ON s.part = $1
    AND s.room = span.room AND s.first <= span.last AND s.first > span.after
    AND s.last BETWEEN span.first AND coalesce(
        (SELECT min(e.last) FROM roomlog_segments e
            WHERE e.part = $1 AND e.room = span.room AND e.last >= span.last),
        span.last)}";

pub(in crate::read) fn span_rows(spans: &[Span]) -> TableParameter<'static> {
    // A segment that begins by the end of the span before has been found for that one.
    let mut after = vec![0; spans.len()];
    for index in 1..spans.len() {
        let previous = &spans[index - 1];
        let span = &spans[index];
        if previous.room.key == span.room.key && previous.last < span.first {
            after[index] = previous.last;
        }
    }

    TableParameter::default()
        .integer("nth", 0..spans.len())
        .integer("room", spans.iter().map(|span| span.room.key.id))
        .integer("first", spans.iter().map(|span| span.first))
        .integer("last", spans.iter().map(|span| span.last))
        .integer("after", after)
}

const DESCRIPTION: &str = "s.branch, s.seq, s.hash, s.cartridge_version, s.summary, s.checkouts";

/// The same without the summary and the checkouts, which may be long.
const SHORT_DESCRIPTION: &str =
    "s.branch, s.seq, s.hash, s.cartridge_version, '' AS summary, '' AS checkouts";

/// A [`Description`], whose texts may be damaged.
#[derive(Debug, sqlx::FromRow)]
struct DescriptionRow {
    branch: i64,
    seq: i64,
    hash: Vec<u8>,
    cartridge_version: TextBytes,
    summary: TextBytes,
    checkouts: TextBytes,
}

impl DescriptionRow {
    fn parse(self) -> Result<Description, Flaw> {
        let text = |TextBytes(bytes)| String::from_utf8(bytes).map_err(|_| "its row is not text");
        Ok(Description {
            branch: self.branch,
            seq: self.seq,
            hash: self.hash,
            cartridge_version: text(self.cartridge_version)?,
            summary: text(self.summary)?,
            checkouts: text(self.checkouts)?,
        })
    }
}

#[derive(Debug, sqlx::FromRow)]
struct SegmentRow {
    room: i64,
    first: i64,
    last: i64,
    format: i64,
    /// The size of the parts that were asked for. They are sent only if this is within the limit.
    size: i64,
    /// The size of the segments before it. Past the budget, its parts are not sent either.
    size_before: i64,
    payloads: Option<Vec<u8>>,
    envelopes: Option<Vec<u8>>,
    #[sqlx(flatten)]
    description: DescriptionRow,
}

impl SegmentRow {
    fn extent(&self) -> Extent {
        Extent {
            room: self.room,
            first: self.first.cast_unsigned(),
            last: self.last.cast_unsigned(),
        }
    }

    fn unpack(self, parts: SegmentParts) -> Result<Segment, Flaw> {
        if self.format != FORMAT {
            return Err("its format is not one that this binary knows");
        }
        if self.size > MOST_PACKED_BYTES as i64 {
            return Err("it is too large");
        }
        let extent = self.extent();
        let payloads = self.payloads.map(|bytes| Payloads::unpack(extent, &bytes));
        let envelopes = self
            .envelopes
            .map(|bytes| Envelopes::unpack(extent, &bytes));
        let description = parts.description.then(|| self.description.parse());
        Ok(Segment {
            extent,
            payloads: payloads.transpose()?,
            envelopes: envelopes.transpose()?,
            description: description.transpose()?,
        })
    }
}

/// What came of a segment.
#[derive(Debug)]
pub(super) enum Fetched {
    Sound(Arc<Segment>),
    Damaged(Flaw),
    /// Those before it took all the bytes that were allowed.
    Withheld,
}

/// Segments by their rooms' ids and their last positions.
#[derive(Debug, Default)]
pub(super) struct Segments(BTreeMap<(i64, u64), (Extent, Fetched)>);

impl Segments {
    /// The spans are of one partition. It stops unpacking at about `budget` bytes.
    pub async fn fetch(db: &Db, spans: &[Span], parts: SegmentParts, budget: u64) -> Result<Self> {
        if !db.has_segments().await? {
            return Ok(Self::default());
        }
        let mut rows = read_rows(db, spans, parts, budget).await?;
        rows.sort_by_key(|row| row.size_before);

        let mut segments = BTreeMap::new();
        let mut unpacked = 0;
        for row in rows {
            let extent = row.extent();
            let was_not_sent = row.size_before.cast_unsigned() >= budget;
            let fetched = if was_not_sent || unpacked >= budget {
                Fetched::Withheld
            } else {
                match row.unpack(parts) {
                    Ok(segment) => {
                        unpacked += segment.size() as u64;
                        Fetched::Sound(Arc::new(segment))
                    }
                    Err(flaw) => {
                        // A page ends there anyway.
                        unpacked = budget;
                        Fetched::Damaged(flaw)
                    }
                }
            };
            let key = (extent.room, extent.last);
            segments.entry(key).or_insert((extent, fetched));
        }
        Ok(Self(segments))
    }

    /// The one that holds a room's position.
    pub fn at(&self, room: i64, position: u64) -> Option<&(Extent, Fetched)> {
        let (_, found) = self.0.range((room, position)..=(room, u64::MAX)).next()?;
        let (extent, _) = found;
        (extent.first <= position).then_some(found)
    }
}

async fn read_rows(
    db: &Db,
    spans: &[Span],
    parts: SegmentParts,
    budget: u64,
) -> Result<Vec<SegmentRow>> {
    let part = |name: &str, is_wanted: bool| {
        if is_wanted {
            format!("s.{name}")
        } else {
            "CAST(NULL AS {blob})".into()
        }
    };
    let payloads = part("payloads", parts.payloads);
    let envelopes = part("envelopes", parts.envelopes);
    let size =
        format!("coalesce(octet_length({payloads}), 0) + coalesce(octet_length({envelopes}), 0)");
    let is_sent = format!("found.size_before < $2 AND found.size <= {MOST_PACKED_BYTES}");
    let description = if parts.description {
        DESCRIPTION
    } else {
        SHORT_DESCRIPTION
    };

    // The sizes are summed apart from the bytes, which SQLite would else copy in order to sort.
    let query = sql(format!(
        "SELECT s.room, s.first, s.last, s.format, CAST(found.size AS BIGINT) AS size,
            found.size_before, {description},
            CASE WHEN {is_sent} THEN {payloads} END AS payloads,
            CASE WHEN {is_sent} THEN {envelopes} END AS envelopes
         FROM (
            SELECT s.room, s.last, {size} AS size,
                sum({size}) OVER (ORDER BY span.nth, s.last) - ({size}) AS size_before
            FROM {{rows}} AS span {OVERLAPPING}
         ) AS found
         {{each roomlog_segments s ON s.part = $1 AND s.room = found.room
            AND s.last = found.last}}"
    ));
    let query = query.bind(spans[0].room.key.part).bind(budget);
    db.read(query.rows(span_rows(spans))).await
}
