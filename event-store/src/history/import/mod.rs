//! Storing a history file.
//!
//! The `importer` takes the input a chunk at a time. Each line goes to its `room`, which gathers
//! lines into a commit. A commit that is `closed` goes to the `sender`, which stores one chunk
//! while the next is folded.
//!
//! A line that names a `cartridge_version` is a copy, and is stored as it is. Any other is written
//! under this binary's rules, as a host's command is.

mod closed;
mod commit_lines;
mod importer;
mod known;
mod new_commit;
mod rewind;
mod room;
mod rooms;
mod sender;
mod state;

pub use closed::Imported;
pub use importer::{import, import_as_rows};
