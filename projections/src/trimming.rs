//! Trimming the feed behind its slowest reader.
//!
//! Nothing rests on getting this right: a build whose place is gone looks at every room again.

use std::time::Duration;

use roomlog_core::{Result, Time};
use roomlog_event_store::{Cursor, Store};
use tokio::time::Instant;

use crate::builds::catalog;
use crate::cursors;

/// A worker leaves the feed's latest entries, for builds that are going through the rooms and have no
/// cursor.
pub(crate) const FEED_KEPT: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Trimmed {
    pub entries: u64,
    pub is_finished: bool,
}

/// Keeps the entries since `keep_since`, and stops after about `time`. It does nothing until older
/// binaries have been shut out, since they start each build from the start of the feed.
pub(crate) async fn trim(store: &Store, keep_since: Time, time: Duration) -> Result<Trimmed> {
    let started = Instant::now();
    if !store.db().is_upgrade_finished().await? {
        return Ok(Trimmed {
            entries: 0,
            is_finished: true,
        });
    }

    let mut trimmed = Trimmed::default();
    for (part, keep) in (0..).zip(slowest_cursors(store).await?) {
        loop {
            let entries = store.feed().trim(part, keep, keep_since).await?;
            if entries == 0 {
                break;
            }
            trimmed.entries += entries;
            if started.elapsed() >= time {
                return Ok(trimmed);
            }
        }
    }
    trimmed.is_finished = true;
    Ok(trimmed)
}

/// By partition. A build that has no cursor there yet will start from the rooms.
async fn slowest_cursors(store: &Store) -> Result<Vec<Cursor>> {
    let mut slowest = store.feed().ends().await?;
    for build in catalog::all(store.db()).await? {
        let cursors = cursors::load(store.db(), build.room_rows()).await?;
        for (slowest, cursor) in slowest.iter_mut().zip(cursors) {
            if cursor.feed > 0 && cursor.feed < slowest.feed {
                *slowest = cursor;
            }
        }
    }
    Ok(slowest)
}
