//! The one read path to records.

mod filter;
mod inspector;
mod joined_mark;
mod journal;
mod lines;
mod lookups;
mod orphans;
mod pages;
mod room_records;
mod search;
mod subjects;

pub use filter::{FieldNeedles, RecordFilter};
pub use inspector::{Inspector, RawRoom, RawText};
pub use joined_mark::JoinedMark;
pub use journal::{Journal, Progress};
pub use lines::{Detail, Page};
pub use lookups::{RecordMark, StoredCommand};
pub use orphans::StrayRoom;
pub use pages::Pages;
pub use room_records::RoomRecords;
pub use search::{MatchCount, RecordSearch};
pub use subjects::{SubjectText, Subjects, TextCount};
