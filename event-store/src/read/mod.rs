//! The one read path to records.

mod journal;
mod lines;
mod lookups;
mod pages;

pub use journal::{Journal, Progress};
pub use lines::{Detail, Page};
pub use lookups::RecordMark;
pub use pages::Pages;
