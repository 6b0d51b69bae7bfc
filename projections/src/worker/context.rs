//! What every stage of the work on one build needs.

use roomlog_event_store::Store;

use crate::commit_signals::CommitSignals;
use crate::definition::Definition;
use crate::upcasting::Upcasting;

#[derive(Debug)]
pub(super) struct BuildContext {
    pub store: Store,
    pub commits: CommitSignals,
    pub definition: Definition,
    pub upcasting: Upcasting,
    /// The build's id.
    pub build: i64,
}
