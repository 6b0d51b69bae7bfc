//! Searching and explaining what happened. Nothing here writes, or reads a snapshot.

mod branches;
mod causes;
mod commits;
mod cursor;
mod explain;
mod field;
mod filter;
mod found;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod lineage;
mod matcher;
mod query;
mod room_events;
mod rooms;
mod search;
mod spans;
mod states;

pub use branches::{BranchInfo, branches};
pub use causes::CauseStep;
pub use commits::{CommitStep, StoredRecord, commit, record};
pub use explain::{Explanation, Transition, explain};
pub use found::Match;
pub use query::{MOST_MATCHES, Matches, Search, UnreadableRoom};
pub use search::search;
pub use states::{Stops, diff, replay, state};
