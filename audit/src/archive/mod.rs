//! A room as one compressed, self-describing file. `docs/formats.md` describes it.

mod checks;
mod create;
mod describe;
mod lines;
mod manifest;
mod open;
mod reader;
mod restore;
mod write;

pub use create::{Created, create};
pub use manifest::ArchiveManifest;
pub use open::{OpenArchive, open};
pub(crate) use reader::hash_at;
pub use reader::{read_manifest_of, read_records};
pub use restore::{Restored, restore};
