//! Reading.

mod follow;
mod lines;
mod pages;
mod replay;

pub use follow::Follow;
pub use lines::{Detail, Entry, Page};
pub use pages::{Pages, Span};
pub use replay::{Point, Progress};
