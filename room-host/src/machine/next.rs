//! What a part asks of the machine, when something concerns the whole room.

use std::time::Duration;

use super::io::Loaded;
use super::note::LivenessReason;
use crate::messages::Rejection;

#[must_use]
pub(super) enum Next {
    Continue,
    /// A load has succeeded.
    Serve {
        loaded: Box<Loaded>,
        took: Duration,
    },
    /// Drop the state and load it again, under a new epoch. Requests and clients wait.
    Reload(String),
    /// An outage has lasted too long for requests to go on waiting.
    PutOffRequests,
    /// The database may be back at any moment.
    AbandonForNow(LivenessReason),
    /// Another try would fail in the same way, perhaps after a long replay.
    AbandonForGood(Rejection),
    /// Let the room go, with this for whoever is still there.
    Deactivate(LivenessReason, Rejection),
}

impl Next {
    pub fn reload_after_takeover() -> Self {
        Self::Reload(
            "another writer has taken the room, or `privacy erase` has erased texts in it".into(),
        )
    }
}
