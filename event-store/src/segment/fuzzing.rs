//! What `ci/fuzz-targets` needs of this module's private parsers.

use std::ops::Range;

use roomlog_core::{Hash, Record, Result, Room};

use super::{Bucket, Envelopes, Extent, Payloads, SEGMENT_RECORDS, Segment, Summary};

/// The payloads and the envelopes of a segment that holds a room's first records.
pub fn pack_segment(room: &Room, records: &[Record]) -> Result<(Vec<u8>, Vec<u8>)> {
    let segment = super::pack(room, Hash::default(), records, SEGMENT_RECORDS)?.remove(0);
    Ok((segment.payloads, segment.envelopes))
}

/// The `wanted` records of such a segment, which should hold `count`.
pub fn unpack_segment(
    room: &Room,
    count: usize,
    payloads: &[u8],
    envelopes: &[u8],
    wanted: Range<usize>,
) -> Result<Vec<Record>> {
    let extent = Extent {
        room: room.key.id,
        first: 1,
        last: count as u64,
    };
    let damaged = |flaw| extent.damaged(room, 1, flaw);
    let payloads = Payloads::unpack(extent, payloads).map_err(damaged)?;
    let envelopes = Envelopes::unpack(extent, envelopes).map_err(damaged)?;

    // A read model takes entries, which no hash has vouched for.
    for index in 0..count {
        envelopes.entry(&payloads, index);
    }
    let segment = Segment {
        extent,
        payloads: Some(payloads),
        envelopes: Some(envelopes),
        description: None,
    };
    segment.records(room, wanted).into_iter().collect()
}

/// A segment's summary, read and written again.
pub fn rewrite_summary(json: &[u8]) -> Option<Vec<u8>> {
    let summary: Summary = serde_json::from_slice(json).ok()?;
    serde_json::to_vec(&summary).ok()
}

/// The entries of the buckets that take the place of one.
pub fn rewrite_bucket(entries: &[u8]) -> Vec<Vec<u8>> {
    let bucket = Bucket {
        low: 0,
        entries: entries.into(),
    };
    let buckets = bucket.with(&[]);
    buckets.into_iter().map(|bucket| bucket.entries).collect()
}
