//! The target of a take-back.

use serde::{Deserialize, Serialize};

/// A point in a room's past, for the rules to take play back to.
///
/// Keep it in an event and in the state. It counts hidden events, so no declared view can show it.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    rkyv::Archive,
    rkyv::Serialize,
    rkyv::Deserialize,
    roomlog_schemas::Shape,
)]
pub struct Savepoint(u64);

impl Savepoint {
    /// The one after this many events of the lineage.
    #[doc(hidden)]
    pub fn at_seq(seq: u64) -> Self {
        Self(seq)
    }

    #[doc(hidden)]
    pub fn seq(self) -> u64 {
        self.0
    }
}
