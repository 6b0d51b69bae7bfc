//! The bytes of a sealed segment, and of what leads to its records. No I/O. `docs/formats.md`
//! describes them.

mod columns;
mod commands;
mod envelopes;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod packed;
mod payloads;
mod summary;
mod unpacked;

pub(crate) use commands::{Bucket, CommandEntry, Fingerprint};
pub(crate) use envelopes::Envelopes;
pub(crate) use packed::{PackedSegment, pack};
pub(crate) use payloads::Payloads;
pub(crate) use summary::{Description, Summary};
pub(crate) use unpacked::{Extent, Segment};

/// The version of the layout.
pub(crate) const FORMAT: i64 = 1;

/// Records in a segment. More would compress little better, and reading one record unpacks all.
pub const SEGMENT_RECORDS: u64 = 1024;

/// No sound segment is larger: what cannot be compressed grows by less than a hundredth.
pub(crate) const MOST_PACKED_BYTES: usize =
    (payloads::LAYOUT.most_bytes + envelopes::LAYOUT.most_bytes) / 100 * 101;

/// What is wrong with a segment.
pub(crate) type Flaw = &'static str;
