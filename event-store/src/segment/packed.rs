//! Making segments of records.

use roomlog_core::{Hash, Record, Result, Room};

use super::summary::Description;
use super::unpacked::Extent;
use super::{Flaw, envelopes, payloads};

/// Payloads and entity names in a segment, unless one record has more.
const SEGMENT_BYTES: usize = 1 << 20;

/// A segment on its way to the table.
#[derive(Debug)]
pub(crate) struct PackedSegment {
    pub extent: Extent,
    pub description: Description,
    pub payloads: Vec<u8>,
    pub envelopes: Vec<u8>,
}

/// Segments of up to `most` records each. The records' hashes must be one chain from `previous`,
/// since most of them are not kept.
pub(crate) fn pack(
    room: &Room,
    mut previous: Hash,
    mut records: &[Record],
    most: u64,
) -> Result<Vec<PackedSegment>> {
    let mut segments = Vec::new();
    while !records.is_empty() {
        let (own, rest) = records.split_at(fitting(records, most));
        let segment =
            pack_one(room, previous, own).map_err(|flaw| room.damaged(own[0].position, flaw))?;
        segments.push(segment);
        previous = own[own.len() - 1].hash;
        records = rest;
    }
    Ok(segments)
}

/// How many of the first records make a segment.
fn fitting(records: &[Record], most: u64) -> usize {
    let mut bytes = 0;
    let within_size = records.iter().take(most as usize).take_while(|record| {
        bytes += record.weight();
        bytes <= SEGMENT_BYTES
    });
    within_size.count().max(1)
}

fn pack_one(room: &Room, previous: Hash, records: &[Record]) -> Result<PackedSegment, Flaw> {
    let extent = Extent {
        room: room.key.id,
        first: records[0].position,
        last: records[records.len() - 1].position,
    };
    Ok(PackedSegment {
        extent,
        description: Description::of(records),
        payloads: payloads::pack(extent, records)?,
        envelopes: envelopes::pack(extent, previous, records)?,
    })
}
