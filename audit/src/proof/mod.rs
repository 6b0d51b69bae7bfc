//! Showing that a journal is unaltered.

mod anchor;
mod anchor_file;
mod archives;
mod chain;
mod erasures;
mod keys;
mod partition;
mod prefix;
mod report;
mod room;
mod row;
mod strays;
mod texts;
mod timers;
mod verify;

pub use anchor::{AnchorOptions, Anchored, Anchoring, anchor};
pub use archives::archives_in;
pub use keys::{PublicKey, SigningKey};
pub use report::{AnchorUsed, Problem, Verification};
pub use verify::{VerifyOptions, verify, verify_archives};
