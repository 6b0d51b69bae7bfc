//! The one read path to records. Start at `journal`.
//!
//! A record is stored as a row at first, and may later be *sealed*: packed into a compressed
//! segment with its neighbours. Readers outside this module need not know which.

#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod inspector;
mod joined_mark;
mod journal;
mod lookups;
mod orphans;
mod pages;
mod receipts;
mod room_records;
mod scattered;
mod sealed;
mod sealed_indexes;
mod search;
mod subjects;
mod summaries;
mod unsealed;

pub use inspector::{Inspector, RawRoom, RawText};
pub use joined_mark::{JoinedMark, RecordMark};
pub use journal::{Journal, Progress};
pub use lookups::FoundMark;
pub use orphans::StrayRoom;
pub use pages::{Detail, Page, Pages, VersionRun};
pub use receipts::StoredCommand;
pub use room_records::RoomRecords;
pub(crate) use sealed::{BucketRow, SealedEnd, buckets_of};
pub use sealed_indexes::SealedIndexes;
pub use search::{FieldNeedles, MatchCount, RecordFilter, RecordSearch};
pub use subjects::{SubjectText, Subjects, TextCount};
pub(crate) use unsealed::{UnsealedRoom, unsealed_rooms};
