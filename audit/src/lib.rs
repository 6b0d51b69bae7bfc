//! History queries, verification, anchors, archives and erasure.
//!
//! It knows nothing of hosting, and trusts no snapshot.

pub mod archive;
pub mod history;
mod new_file;
mod order;
pub mod privacy;
pub mod proof;
