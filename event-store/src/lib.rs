//! The journal: branches, upcasters, replay, feeds, leases, import and export, on SQLite and PostgreSQL.
//!
//! Knows nothing of snapshots, hosting or any game.

mod attachments;
pub mod db;
mod diagnostics;
mod diff;
mod erasure;
mod error;
mod history;
mod hosting;
mod journal;
pub mod limits;
mod read;
mod rooms;
mod rules;
mod store;
pub mod text;
mod time;
mod work;
mod write;

pub use attachments::{ARTEFACT, Blob};
pub use diagnostics::{DIAGNOSTICS_KEPT, Diagnostic};
pub use diff::{Change, diff};
pub use erasure::{ErasedTexts, RecordedErasure, TextPage};
pub use error::{Error, Refusal, Result};
pub use history::{
    Imported, LineFormat, export, export_as, exported_record, fold_history, has_personal_text,
    history_line, import,
};
pub use hosting::Claimed;
pub use journal::{
    Append, At, Branch, CHECKOUT, Checkout, Commit, Hash, Head, Origin, Record, RequestDigest,
    Room, RoomKey, STRETCH, Salt, Signposts, StoredTypes, Tree, check_name, check_payload,
    check_reachable,
};
pub use limits::Limits;
pub use read::{Detail, Entry, Follow, Page, Pages, Point, Progress, Span};
pub use rooms::by_partition;
pub use rules::{
    Cartridge, Cartridges, ENGINE_PREFIX, Engine, EngineEvent, Entities, EntityValues, Fold, Named,
    Part, Personal, PersonalText, Reads, RoomState, Sensitive, Singleton, Texts, Timer, Upcasters,
    commitments, redacting, variant, withholding_panics,
};
pub use store::{Store, StoreOptions};
pub use time::Time;
pub use work::{Changes, Crew, Cursor, Lease, Listening, Step, Until, Worker, WorkerOptions};
pub use write::{Appended, Receipt, Writer};
