//! What a build does about rooms that are archived, or gone.

use roomlog_core::{Head, Result, RoomKey};

use super::context::BuildContext;
use super::update::{self, RoomUpdate};
use crate::across::parts::PartChange;
use crate::checkpoint::{self, Checkpoint, NewCheckpoint};
use crate::row_table::{RowTable, StoredRows};
use crate::undo::{STRETCH, UndoUpdate};

/// Rooms that have no head, each with its checkpoint if it has one.
type Absent = Vec<(RoomKey, Option<Checkpoint>)>;

pub(super) async fn updates(
    context: &BuildContext,
    part: i64,
    rooms: Absent,
) -> Result<Vec<RoomUpdate>> {
    if rooms.is_empty() {
        return Ok(Vec::new());
    }
    if context.definition.across.is_some() {
        return take_kept_rows(context, part, rooms).await;
    }

    let mut updates = Vec::new();
    for (room, checkpoint) in rooms {
        if !context.definition.is_subscription() {
            // Even with no checkpoint: 0.1.0 deletes that, and leaves what undoes the rows.
            updates.push(forgetting(room.id, &StoredRows::none()));
        } else if let Some(checkpoint) = checkpoint {
            updates.extend(subscriptions_update(context, room, &checkpoint).await?);
        }
    }
    Ok(updates)
}

/// Forgets rooms, and takes them out of the results across rooms.
pub(super) async fn forget(
    context: &BuildContext,
    part: i64,
    rooms: &[i64],
) -> Result<Vec<RoomUpdate>> {
    let mut stored: Vec<_> = rooms.iter().map(|_| StoredRows::none()).collect();
    if context.definition.across.is_some() {
        stored = context
            .table(part)
            .read_rooms(context.store.db(), rooms)
            .await?;
    }
    let rooms = rooms.iter().zip(&stored);
    Ok(rooms
        .map(|(room, stored)| forgetting(*room, stored))
        .collect())
}

/// `counted` are the room's rows that have parts.
fn forgetting(room: i64, counted: &StoredRows) -> RoomUpdate {
    let removal = |(key, _): (&str, _)| PartChange::removal(room, key.into());
    RoomUpdate {
        room,
        parts: counted.iter().map(removal).collect(),
        ..RoomUpdate::default()
    }
}

async fn subscriptions_update(
    context: &BuildContext,
    room: RoomKey,
    checkpoint: &Checkpoint,
) -> Result<Option<RoomUpdate>> {
    if checkpoint.retry_in.is_some() {
        return unpark(context, room, checkpoint).await;
    }
    // A delivery that was under way stores its checkpoint after the deletion has removed the rest.
    let is_deleted = context.store.rooms().is_deleted(room).await?;
    Ok(is_deleted.then(|| forgetting(room.id, &StoredRows::none())))
}

/// A subscription keeps its place in an archived room, or a restore would deliver it all again.
async fn unpark(
    context: &BuildContext,
    room: RoomKey,
    parked: &Checkpoint,
) -> Result<Option<RoomUpdate>> {
    let rooms = context.store.rooms();
    if let Some(marker) = rooms.marker(room).await? {
        let done = parked.done.min(marker.position);
        let behind = marker.position - done;
        let checkpoint = NewCheckpoint::without_undo(marker, done, behind);
        return Ok(Some(RoomUpdate::of_checkpoint(checkpoint)));
    }
    let has_been_restored = !rooms.heads([room]).await?.is_empty();
    Ok((!has_been_restored).then(|| forgetting(room.id, &StoredRows::none())))
}

/// An archived room's part in a build across rooms is that of its kept rows, and none if it has
/// none. A rebuild could find no more.
async fn take_kept_rows(
    context: &BuildContext,
    part: i64,
    rooms: Absent,
) -> Result<Vec<RoomUpdate>> {
    let store = &context.store;
    let keys: Vec<_> = rooms.iter().map(|(key, _)| *key).collect();
    let mut markers = store.rooms().markers_of(keys.iter().copied()).await?;
    let kept = checkpoint::load(store, context.kept_rows, part, &keys).await?;
    markers.retain(|marker| {
        let kept = kept.get(&marker.room.key.id);
        kept.is_some_and(|kept| kept.hash == marker.hash)
    });

    let ids: Vec<_> = markers.iter().map(|marker| marker.room.key.id).collect();
    let mut lacking = Vec::new();
    for (room, checkpoint) in &rooms {
        if checkpoint.is_some() && !ids.contains(&room.id) {
            lacking.push(room.id);
        }
    }
    let mut updates = forget(context, part, &lacking).await?;

    let set = context.kept_rows;
    let kept_rows = RowTable { set, part }.read_rooms(store.db(), &ids).await?;
    let own_rows = context.table(part).read_rooms(store.db(), &ids).await?;
    for ((marker, kept_rows), own_rows) in markers.into_iter().zip(kept_rows).zip(own_rows) {
        let checkpoint = &kept[&marker.room.key.id];
        updates.push(replacing(
            context, marker, checkpoint, &kept_rows, &own_rows,
        ));
    }
    Ok(updates)
}

/// Replaces the build's own copy of an archived room's rows with the kept ones.
fn replacing(
    context: &BuildContext,
    marker: Head,
    kept: &Checkpoint,
    kept_rows: &StoredRows,
    own_rows: &StoredRows,
) -> RoomUpdate {
    let copy = |(key, data)| update::unindexed(key, Some(data));
    let mut changes: Vec<_> = kept_rows.iter().map(copy).collect();
    update::remove_the_rest(&mut changes, own_rows);
    own_rows.keep_differences(&mut changes);

    let parts = update::parts_of(context, &marker.room, &mut changes);
    let mut checkpoint = NewCheckpoint::without_undo(marker, kept.done, kept.behind);
    let parts = match parts {
        Ok(parts) => parts,
        Err(cause) => {
            // The room is parked with no rows, so that a restore starts it from its first record.
            changes.clear();
            update::remove_the_rest(&mut changes, own_rows);
            checkpoint = checkpoint.parked_at_start(&cause.message);
            forgetting(checkpoint.head.room.key.id, own_rows).parts
        }
    };
    RoomUpdate {
        changes,
        parts,
        undo: UndoUpdate {
            stale_after: (kept.position > STRETCH).then_some(0),
            rows: Vec::new(),
        },
        ..RoomUpdate::of_checkpoint(checkpoint)
    }
}
