//! A room as one compressed, self-describing file. `docs/formats.md` describes it.

mod checks;
mod create;
mod file;
mod restore;

pub use create::{Created, create};
pub use file::Manifest;
pub(crate) use file::{MANIFEST_BYTES, hash_at};
pub use restore::{OpenArchive, Restored, open, restore};
