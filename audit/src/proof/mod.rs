//! Showing that a journal is unaltered. Start at `verifier`.
//!
//! Each record's hash covers the one before, but whoever can write the database can work them all
//! out again. So an *anchor*, a file that is kept elsewhere, notes each room's last hash. To *hold*
//! one thing to another is to check that they agree, and to report a problem if they do not.

mod anchor;
mod anchor_file;
mod archive_folder;
mod archives;
mod caveat;
mod chain;
mod database;
mod deletions;
mod erasures;
mod findings;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod journals;
mod keys;
mod options;
mod partition;
mod prefix;
mod report;
mod room_checker;
mod row;
mod stored_text;
mod text_records;
mod texts;
mod timers;
mod verifier;
mod verify;

pub use anchor::{AnchorOptions, Anchored, Anchoring, anchor};
pub use archive_folder::archives_in;
pub use keys::{PublicKey, SigningKey};
pub use options::VerifyOptions;
pub use report::{AnchorUsed, FoundDeletion, Problem, Verification};
pub use verify::{verify, verify_archives};
