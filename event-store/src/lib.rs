//! The journals of all rooms, on SQLite and PostgreSQL, with their feeds, leases, import and
//! export.
//!
//! It alone reads and writes the tables of rooms and records. It knows nothing of snapshots,
//! hosting or any game.

mod blobs;
mod blocking;
pub mod db;
mod deletions;
mod diagnostics;
mod documents;
mod entities;
mod erasure;
mod follow;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod history;
mod hosting;
pub mod joins;
mod markers;
mod options;
mod read;
mod residue;
mod room_data;
mod room_rows;
mod rooms;
mod sealing;
mod segment;
mod store;
mod texts;
mod work;
mod write;

pub use blobs::{ARTEFACT, Blob, Blobs};
pub use blocking::blocking;
pub use deletions::{Deletion, Deletions, RecordedDeletion};
pub use diagnostics::{DIAGNOSTICS_KEPT, Diagnostic, Diagnostics};
pub use documents::{
    DocumentEnd, DocumentHosts, DocumentLogs, DocumentName, DocumentUpdate, DocumentWrite,
    Documents, StoredDocument,
};
pub use erasure::{ErasedTexts, Erasures, RecordedErasure, TextPage};
pub use follow::Follow;
pub use history::{
    ExportedRecord, Imported, LineFormat, export, export_as, exported_record, fold_history,
    has_personal_text, history_line, import, import_as_rows,
};
pub use hosting::{Claimed, Hosting};
pub use markers::{Attachments, Markers};
pub use options::StoreOptions;
pub use read::{
    Detail, FieldNeedles, FoundMark, Inspector, JoinedMark, Journal, MatchCount, Page, Pages,
    Progress, RawRoom, RawText, RecordFilter, RecordMark, RecordSearch, RoomRecords, SealedIndexes,
    StoredCommand, StrayRoom, SubjectText, Subjects, TextCount, VersionRun,
};
pub use residue::{scrub_deleted_rooms, scrub_erased_texts, shrink};
pub use room_data::{ArchivePolicy, RoomData};
pub use room_rows::{StoreRoomData, clear_for_restore, delete_room_data, purge_rooms};
pub use rooms::{RoomStatus, Rooms, by_partition};
pub use sealing::{Compacted, Sealer, SealingOptions, SealingWorker};
pub use segment::SEGMENT_RECORDS;
pub use store::Store;
pub use texts::PersonalTexts;
pub use work::{
    Changes, Cursor, Feed, Lease, LeaseSet, Leases, Listening, Step, Until, Worker, WorkerOptions,
    run_worker,
};
pub use write::{Appended, Appender};
