//! Where a room's commits begin and end, since rows must not reflect a part of one.

use std::ops::Range;

use roomlog_core::{Error, Result};
use roomlog_event_store::Store;

use super::task::RoomTask;

/// The count at the end of the last commit before the record with this count, but no less than is
/// done.
pub(super) async fn commit_before(store: &Store, task: &RoomTask, count: u64) -> Result<u64> {
    // The record before, because this one may be missing.
    let previous = count.saturating_sub(1);
    if previous <= task.done {
        return Ok(task.done);
    }

    match commit_around(store, task, previous).await? {
        Some(commit) if commit.end == previous => Ok(previous),
        Some(commit) => Ok(commit.start.max(task.done)),
        None => Ok(task.done),
    }
}

/// The counts before and after the commit that holds the record with this count; none if the record
/// is damaged.
pub(super) async fn commit_around(
    store: &Store,
    task: &RoomTask,
    count: u64,
) -> Result<Option<Range<u64>>> {
    let position = task.position(count);
    let record = match store.journal().record(&task.head.room, position).await {
        Ok(record) => record,
        Err(Error::Unreadable { .. }) => return Ok(None),
        Err(error) => return Err(error),
    };

    let earlier = u64::from(record.commit_index);
    let later = u64::from(record.commit_size).saturating_sub(earlier + 1);
    let start = (count - 1).saturating_sub(earlier);
    Ok(Some(start..count + later))
}
