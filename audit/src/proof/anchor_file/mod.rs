//! An anchor is JSON Lines: a header, erasures, rooms by name, and a trailer with a digest of the
//! lines before it.

mod contents;
mod lines;
mod read;
mod write;

pub(super) use contents::AnchorContents;
pub(super) use read::AnchorFile;
pub(super) use write::write_anchor;
