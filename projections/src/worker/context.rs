//! What every stage of the work on one build needs.

use roomlog_core::{Cartridges, Error, Result, Time};
use roomlog_event_store::Store;
use tokio::sync::Semaphore;

use crate::builds::catalog::Build;
use crate::commit_signals::CommitSignals;
use crate::definition::Definition;
use crate::row_table::RowTable;
use crate::upcasting::Upcasting;

/// Rooms that one build folds again at once, in the background. Each holds its rows in memory.
const REFOLDS_AT_ONCE: usize = 2;

/// Rooms that one subscription is handed records of at once.
const DELIVERIES_AT_ONCE: usize = 64;

#[derive(Debug)]
pub(super) struct BuildContext {
    pub store: Store,
    pub commits: CommitSignals,
    pub definition: Definition,
    pub upcasting: Upcasting,
    /// The build's id.
    pub build: i64,
    /// Its sets: see [`Build::room_rows`] and [`Build::kept_rows`].
    pub room_rows: i64,
    pub kept_rows: i64,
    /// For a subscription that started from now: when that was.
    pub since: Option<Time>,
    /// For refolds in the background, or for deliveries.
    pub permits: Semaphore,
}

impl BuildContext {
    pub fn new(
        store: &Store,
        commits: &CommitSignals,
        cartridges: &Cartridges,
        definition: &Definition,
        build: &Build,
    ) -> Result<Self> {
        if !build.has_source_of(definition) {
            return Err(Error::invalid(format_args!(
                "version {} of {} is stored as made of another read model: raise its VERSION",
                build.version, build.name
            )));
        }
        let permits = if definition.is_subscription() {
            DELIVERIES_AT_ONCE
        } else {
            REFOLDS_AT_ONCE
        };
        Ok(Self {
            store: store.clone(),
            commits: commits.clone(),
            definition: definition.clone(),
            upcasting: definition.upcasting(cartridges)?,
            build: build.id,
            room_rows: build.room_rows(),
            kept_rows: build.kept_rows(),
            since: build.shape.since,
            permits: Semaphore::new(permits),
        })
    }

    pub fn table(&self, part: i64) -> RowTable {
        RowTable {
            set: self.room_rows,
            part,
        }
    }
}
