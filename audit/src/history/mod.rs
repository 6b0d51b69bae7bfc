//! Searching and explaining what happened. Nothing here writes, or reads a snapshot.

mod branches;
mod explain;
mod field;
mod filter;
mod found;
mod rooms;
mod search;
mod spans;
mod states;

pub use branches::{BranchInfo, branches};
pub use explain::{Cause, Explanation, Transition, explain};
pub use found::Match;
pub use search::{MOST_MATCHES, Matches, Search, search};
pub use states::{diff, state};
