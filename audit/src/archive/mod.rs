//! A room as one compressed, self-describing file. `docs/formats.md` describes it.

mod checks;
mod create;
mod describe;
mod erase;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod lines;
mod manifest;
mod open;
mod reader;
mod restore;
mod write;

pub(crate) use create::create_with_partial_folder;
pub use create::{Created, create};
pub use erase::remove_partial_files;
pub(crate) use erase::{erase_texts, find_traces, find_unerased_text};
pub use manifest::ArchiveManifest;
pub use open::{OpenArchive, open};
pub(crate) use reader::hash_at;
pub use reader::{read_manifest_of, read_records};
pub use restore::{Restored, restore};
pub(crate) use write::PARTIAL_FOLDER;
