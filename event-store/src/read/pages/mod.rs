//! Reading spans of records, a page at a time, from rows and segments alike.

mod detail;
#[cfg(feature = "fuzzing")]
pub(super) mod fuzzing;
mod page;
mod row_text;
mod rows;
mod sealed_span;
mod segments;
mod source;
mod stream;
mod version_run;

pub use detail::Detail;
pub(super) use detail::SegmentParts;
pub use page::Page;
pub(super) use segments::{OVERLAPPING, span_rows};
pub use stream::Pages;
pub use version_run::VersionRun;
