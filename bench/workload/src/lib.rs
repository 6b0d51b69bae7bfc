//! The work that the benchmark gives to every store: its events, their fold, and the loop that
//! times appends.
#![expect(missing_docs, reason = "fields are named for what they hold")]

mod events;
mod history;
mod job;

pub use events::{Action, Board, Event, Piece, event};
pub use history::{History, history};
pub use job::{Appender, Appends, Job, Store};
