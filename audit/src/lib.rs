//! History queries, verification, anchors, archives, deletion and erasure.
//!
//! It knows nothing of hosting, and trusts no snapshot.

pub mod archive;
pub mod deletion;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
pub mod history;
mod in_play;
mod new_file;
mod order;
pub mod privacy;
pub mod proof;
pub mod receipts;
pub mod retention;
