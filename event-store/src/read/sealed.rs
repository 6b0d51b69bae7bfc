//! Statements on what a room has sealed, for readers and writers alike.

use roomlog_core::{Hash, RoomKey};

use crate::db::{Statement, TableParameter, sql};
use crate::segment::{Bucket, Fingerprint};

/// A room's last sealed record. Its segments hold every record up to that, and its rows the rest.
#[derive(Clone, Debug, Default, PartialEq, Eq, sqlx::FromRow)]
pub(crate) struct SealedEnd {
    /// The first position of the room's last segment. The other fields are of that segment too.
    first: i64,
    last: i64,
    hash: Vec<u8>,
    size: i64,
}

impl SealedEnd {
    /// The query gives no row if nothing is sealed. Use the default then.
    pub fn query(room: RoomKey) -> Statement<'static> {
        Self::query_before(room, i64::MAX)
    }

    /// The end as it would be without the last segment.
    pub fn query_previous(&self, room: RoomKey) -> Statement<'static> {
        Self::query_before(room, self.first)
    }

    fn query_before(room: RoomKey, position: i64) -> Statement<'static> {
        let query = sql("SELECT first, last, hash,
                CAST(octet_length(payloads) + octet_length(envelopes) AS BIGINT) AS size
             FROM roomlog_segments WHERE part = $1 AND room = $2 AND last < $3
             ORDER BY last DESC LIMIT 1");
        query.bind(room.part).bind(room.id).bind(position)
    }

    /// How many records the last segment has.
    pub fn last_count(&self) -> u64 {
        let first = self.first.try_into().unwrap_or(0).max(1);
        (self.position() + 1).saturating_sub(first)
    }

    /// Its packed bytes.
    pub fn last_size(&self) -> i64 {
        self.size
    }

    pub fn position(&self) -> u64 {
        self.last.try_into().unwrap_or(0)
    }

    pub fn hash(&self) -> Hash {
        Hash::from_stored(&self.hash)
    }
}

#[derive(sqlx::FromRow)]
pub(crate) struct BucketRow {
    /// The place of the fingerprint that it was found for.
    pub nth: i64,
    #[sqlx(flatten)]
    pub bucket: Bucket,
}

/// Gives a [`BucketRow`] for each fingerprint, unless its room has sealed nothing.
pub(crate) fn buckets_of(part: i64, fingerprints: &[(RoomKey, Fingerprint)]) -> Statement<'_> {
    let query = sql("SELECT wanted.nth, b.low, b.entries
         FROM {rows} AS wanted
         {each roomlog_sealed_commands b ON b.part = $1 AND b.room = wanted.room AND b.low = (
            SELECT max(l.low) FROM roomlog_sealed_commands l
            WHERE l.part = $1 AND l.room = wanted.room AND l.low <= wanted.number)}");
    let each = || fingerprints.iter();
    let wanted = TableParameter::default()
        .integer("nth", 0..fingerprints.len())
        .integer("room", each().map(|(room, _)| room.id))
        .integer("number", each().map(|(_, print)| print.number()));
    query.bind(part).rows(wanted)
}
